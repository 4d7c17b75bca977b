/* Prints a section: its heading, then its entries and their graphs, which workers format. */
#include "base/percent.h"
#include "base/pool.h"
#include "views/report/graph.h"
#include "views/report/hierarchy.h"

#include <inttypes.h>

enum {
    BATCH_SIZE = 1024,
    PLAIN_ENTRIES_PER_TEXT = 512,
    PLAIN_TEXTS_PER_WORKER = 16,
    BATCH_DEPTH_PER_WORKER = 8192,
    FLUSH_SIZE = 1 << 16,
};

struct report_printer {
    struct table table;
    const struct frame_table *frames;
    struct entry *const *batch;
    size_t batch_size;
    size_t entries_per_text;
    struct text texts[BATCH_SIZE];
    struct graph_builder *builders[POOL_MAX_WORKERS];
};

static void report_printer_free(struct report_printer *printer)
{
    for (size_t i = 0; i < BATCH_SIZE; i++)
        text_release(&printer->texts[i]);
    for (size_t i = 0; i < POOL_MAX_WORKERS; i++)
        if (printer->builders[i])
            graph_builder_free(printer->builders[i]);
    free(printer);
}
DEFINE_AUTO(report_printer)

void text_add_rounded_count(struct text *text, uint64_t count)
{
    const char *unit = " KMG";
    double value = (double)count;

    for (; value > 1000 && unit[1]; unit++)
        value /= 1000;
    text_printf(text, "%" PRIu64 "%c", (uint64_t)value, *unit);
}

static void add_wall_time(struct text *text, const struct section *section)
{
    uint64_t by_state[WALL_STATE_COUNT] = {0};
    uint64_t total = 0;

    vec_each(row, &section->rows) {
        by_state[(*row)->state] += (*row)->period;
        total += (*row)->period;
    }
    text_add(text, "'\n# Wall time: ");
    text_add_fixed(text, (double)total / (double)NS_PER_SECOND, 0, 3);
    for (enum wall_state state = 0; state < WALL_STATE_COUNT; state++) {
        if (state > WALL_BLOCKED && !by_state[state])
            continue;
        text_add(text, state ? ", " : " s, of which ");
        text_add_fixed(text, (double)by_state[state] / (double)NS_PER_SECOND, 0, 3);
        text_printf(text, " s %s", wall_state_name(state));
    }
    text_add(text, "\n#\n");
}

void section_add_heading(struct text *text, const struct section *section,
                         const struct session *session, const struct report_options *options)
{
    const char *weight = session_options(session)->selection.weight;
    struct weight total = {0};

    vec_each(member, &section->events)
        weight_add(&total, member->total);
    text_add(text, "# Samples: ");
    text_add_rounded_count(text, total.samples);
    text_add(text, section->events.count > 1 ? " of events '" : " of event '");
    section_add_name(section, session_header(session), text);
    if (options->shows_wall_time) {
        add_wall_time(text, section);
        return;
    }
    if (!options->by_memory) {
        text_printf(text, "'\n# %s%s: %" PRIu64 "\n#\n", weight ? "Total of " : "",
                    weight ?: "Event count (approx.)", total.period);
        return;
    }
    text_printf(text, "'\n# Total weight : %" PRIu64 "\n", total.period);
    text_add_sort_order(text, options);
    text_add(text, "#\n");
}

static void prefetch_texts(const struct layout *layout, struct entry *const *entries, size_t count)
{
    prefetch_entries(layout, entries, count);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < layout->labelled.count; j++)
            prefetch_range(entries[i]->key.task->labels[j]->text, CACHE_LINE_SIZE + 1);
}

static uint64_t period_of(const struct report_options *options, const struct entry *entry)
{
    return options->children ? entry->sums->with_children : entry->sums->self.period;
}

static bool is_shown(const struct table *table, const struct entry *entry)
{
    const struct report_options *options = table->layout->options;
    double percent =
        percent_of(period_of(options, entry), table->section->events.items->total.period);

    /* In single precision, as perf compares them. */
    return (float)percent >= (float)options->percent_limit &&
           entry->sums->self.samples >= options->least_samples;
}

/* For an entry of a hierarchy, whose parts follow it. */
static bool has_shown_part(const struct table *table, struct entry *const *entry)
{
    struct entry *const *last = vec_last(&table->section->entries);

    for (struct entry *const *part = entry + 1; part <= last && (*part)->height < (*entry)->height;
         part++)
        if (is_shown(table, *part))
            return true;
    return false;
}

static int format_entry(struct report_printer *printer, size_t index, unsigned worker)
{
    const struct report_options *options = printer->table.layout->options;
    const struct entry *entry = printer->batch[index];

    if (index % GROUP_SIZE == 0)
        prefetch_texts(printer->table.layout, printer->batch + index,
                       MIN(printer->batch_size - index, GROUP_SIZE));

    struct drawing drawing = {
        .text = &printer->texts[index / printer->entries_per_text],
        .options = &options->graph,
        .separator = options->separator ? options->separator : ";",
        .omit_first = !options->fields && options->sort && starts_with(options->sort, "sym"),
        .event_period = printer->table.section->events.items[0].total.period,
        .entry_period = period_of(options, entry),
    };

    if (!is_shown(&printer->table, entry))
        return 0;
    (options->is_hierarchy ? hierarchy_add_entry : table_add_entry)(&printer->table, entry,
                                                                    drawing.text);
    if (options->is_hierarchy && entry->height) {
        if (options->percent_limit > 0 && !has_shown_part(&printer->table, &printer->batch[index]))
            hierarchy_add_gap(&printer->table, entry, drawing.text);
        return 0;
    }

    uint64_t least_period = graph_least_period(&options->graph, drawing.event_period);
    if (options->graph.shape == GRAPH_NONE ||
        (options->graph.shape != GRAPH_FRACTAL && drawing.entry_period < least_period))
        return 0;

    struct graph_node root;
    TRY(graph_build(&printer->builders[worker], printer->frames, entry, least_period, &root));
    return draw_graph(&drawing, &root);
}

static int format_text(void *context, size_t index, unsigned worker)
{
    struct report_printer *printer = context;
    size_t start = index * printer->entries_per_text;

    for (size_t i = start; i < MIN(start + printer->entries_per_text, printer->batch_size); i++)
        TRY(format_entry(printer, i, worker));
    return 0;
}

/* A large text goes out without a copy. */
static int pass_on(struct text *text, struct text *output, const struct sink *sink)
{
    bool is_large = sink && text->size >= FLUSH_SIZE;

    TRY(text_status(text));
    if (!is_large)
        text_add_bytes(output, text->bytes, text->size);
    if (is_large ? output->size : sink && output->size >= FLUSH_SIZE)
        TRY(sink_flush(sink, output));
    if (is_large)
        TRY(sink_flush(sink, text));
    text->size = 0;
    return 0;
}

/* A batch's text is held whole, and the graph of one deep entry can take megabytes. */
static size_t batch_size_from(const struct section *section, size_t first,
                              const struct report_options *options, unsigned workers)
{
    size_t left = section->entries.count - first;
    size_t limit = MIN(left, BATCH_SIZE);
    size_t count = 0;

    if (options->graph.shape == GRAPH_NONE)
        return MIN(left,
                   MIN(PLAIN_TEXTS_PER_WORKER * workers, BATCH_SIZE) * PLAIN_ENTRIES_PER_TEXT);
    for (size_t depth = 0; count < limit && depth / workers < BATCH_DEPTH_PER_WORKER; count++)
        depth += section->entries.items[first + count]->graph_depth;
    return count;
}

int print_section(const struct section *section, const struct layout *layout,
                  const struct frame_table *frames, struct text *output, const struct sink *sink)
{
    AUTO(report_printer)
    struct report_printer *printer = TRY_MEMORY(mem_new(struct report_printer));
    unsigned workers = session_workers(frames->session);

    TRY(table_measure(layout, section, workers, &printer->table));
    printer->frames = frames;
    printer->entries_per_text =
        layout->options->graph.shape == GRAPH_NONE ? PLAIN_ENTRIES_PER_TEXT : 1;

    if (!layout->options->quiet) {
        section_add_heading(output, section, frames->session, layout->options);
        (layout->options->is_hierarchy ? hierarchy_add_titles : table_add_titles)(&printer->table,
                                                                                  output);
    }
    for (size_t done = 0, count; done < section->entries.count; done += count) {
        count = batch_size_from(section, done, layout->options, workers);
        printer->batch_size = count;
        printer->batch = section->entries.items + done;

        size_t text_count = (count + printer->entries_per_text - 1) / printer->entries_per_text;
        TRY(parallel_for(workers, text_count, format_text, printer));
        for (size_t i = 0; i < text_count; i++)
            TRY(pass_on(&printer->texts[i], output, sink));
    }
    text_add(output, "\n\n");
    return 0;
}
