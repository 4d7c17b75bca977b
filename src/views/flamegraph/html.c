/* The page: its files, with the graphs as JSON. stacks.js and cells.js describe that data. */
#include "views/flamegraph/drawing.h"
#include "views/flamegraph/json.h"

#include <inttypes.h>

static const char page_markup[] = {
#include "embedded/page.html.inc"
};
static const char page_style[] = {
#include "embedded/page.css.inc"
};
/* The first turns on strict mode, and the last uses all the others. */
static const char page_script[] = {
#include "embedded/common.js.inc"

#include "embedded/address.js.inc"
#include "embedded/canvas.js.inc"
#include "embedded/cells.js.inc"
#include "embedded/change.js.inc"
#include "embedded/details.js.inc"
#include "embedded/doubts.js.inc"
#include "embedded/flags.js.inc"
#include "embedded/functions.js.inc"
#include "embedded/keys.js.inc"
#include "embedded/lanes.js.inc"
#include "embedded/layout.js.inc"
#include "embedded/lines.js.inc"
#include "embedded/scene.js.inc"
#include "embedded/stacks.js.inc"
#include "embedded/strip.js.inc"
#include "embedded/table.js.inc"
#include "embedded/threads.js.inc"
#include "embedded/tooltip.js.inc"

#include "embedded/page.js.inc"
};

static void add_labels(struct text *out, const struct flame_graph *graph)
{
    vec_each(label, &graph->labels) {
        text_add(out, label == graph->labels.items ? "[" : ",[");
        page_add_string(out, label->name);
        text_add_char(out, ',');
        page_add_string(out, label->binary);
        text_printf(out, ",%d,\"#%06x\"]", label->kind, label->colour);
    }
}

static int add_stacks(struct text *out, const struct flame_graph *graph, const struct sink *sink)
{
    const struct flame_stack *previous = &(struct flame_stack){0};

    vec_each(stack, &graph->stacks) {
        uint32_t shared = flame_stacks_shared_depth(previous, stack);
        page_add_packed(out, stack->depth);
        page_add_packed(out, shared);
        for (uint32_t row = shared; row < stack->depth; row++)
            page_add_packed(out, stack->labels[row]);
        previous = stack;
        TRY(sink_flush_if_large(sink, out));
    }
    return 0;
}

static int add_cells(struct text *out, const struct flame_graph *graph, const struct sink *sink)
{
    struct flame_cell previous = {.stack = UINT32_MAX};
    /* The period of a sample, if most have the same one. */
    const struct flame_cell *middle =
        graph->cells.count ? &graph->cells.items[graph->cells.count / 2] : NULL;
    uint64_t usual = middle && middle->samples ? middle->period / middle->samples : 0;

    page_add_packed(out, usual);
    vec_each(cell, &graph->cells) {
        bool starts_stack = cell->stack != previous.stack;
        bool starts_thread = starts_stack || cell->thread != previous.thread;
        bool has_period = cell->period != cell->samples * usual;

        page_add_packed(out, (uint64_t)cell->samples << 3 | (uint64_t)has_period << 2 |
                                 (uint64_t)starts_thread << 1 | starts_stack);
        if (starts_thread)
            page_add_packed(out, cell->thread - (starts_stack ? 0 : previous.thread));
        page_add_packed(out, (uint64_t)cell->slice - (starts_thread ? 0U : previous.slice));
        if (has_period)
            page_add_packed(out, cell->period);
        previous = *cell;
        TRY(sink_flush_if_large(sink, out));
    }
    return 0;
}

static const char *json_bool(bool value)
{
    return value ? "true" : "false";
}

static bool is_wall_time(struct flame_content content)
{
    return content.adds_waits || strcmp(content.event->name, WALL_TIME_EVENT_NAME) == 0;
}

static int add_graph(struct text *out, const struct flame_source *source,
                     struct flame_content content, page_files *files, const struct sink *sink)
{
    CLEANUP(flame_graph_release) struct flame_graph graph = {0};
    size_t entry_count = 0;

    TRY(flame_graph_build(source, content, &graph));
    vec_each(stack, &graph.stacks)
        entry_count += stack->depth;

    text_add(out, "{\"event\":");
    page_add_string(out, graph.event_name);
    text_printf(out, ",\"countsNanoseconds\":%s,\"hasCallers\":%s",
                json_bool(graph.counts_nanoseconds), json_bool(graph.has_callers));
    text_printf(out, ",\"isWallTime\":%s,\"hidesIdle\":%s", json_bool(is_wall_time(content)),
                json_bool(content.hides_idle));
    text_printf(out, ",\"stackCount\":%zu,\"entryCount\":%zu,\"cellCount\":%zu,\n\"labels\":[",
                graph.stacks.count, entry_count, graph.cells.count);
    add_labels(out, &graph);
    text_add(out, "],\n\"stacks\":\"");
    TRY(add_stacks(out, &graph, sink));
    text_add(out, "\",\n\"cells\":\"");
    TRY(add_cells(out, &graph, sink));
    text_add(out, "\",\n");
    TRY(page_add_lines(out, source, content, &graph, files));
    text_add_char(out, '}');
    return 0;
}

static void add_recordings(struct text *out, const struct flame_source *source)
{
    vec_each(recording, &source->recordings) {
        uint64_t first = recording->span.first >> source->doublings;
        uint64_t last = recording->span.last >> source->doublings;

        text_add(out, recording == source->recordings.items ? "{\"name\":" : ",{\"name\":");
        page_add_string(out, recording->name);
        text_printf(out, ",\"kept\":%" PRIu64 ",\"lost\":%" PRIu64, recording->kept_samples,
                    recording->lost_samples);
        text_printf(out, ",\"isOld\":%s,\"start\":\"%" PRIu64 "\",\"sliceCount\":%" PRIu64 "}",
                    json_bool(recording->is_old), (first << source->doublings) * SHORTEST_SLICE_NS,
                    recording->span.last ? last - first + 1 : 0);
    }
}

static void add_threads(struct text *out, const struct flame_source *source)
{
    vec_each(thread, &source->threads) {
        text_add(out, thread == source->threads.items ? "[" : ",[");
        page_add_string(out, flame_source_thread_name(source, thread->name));
        text_printf(out, ",%d,%d,%u,", thread->tid, thread->pid, thread->recording);
        page_add_string(out, thread->process);
        text_add_char(out, ']');
    }
}

static void add_selection(struct text *out, const struct flame_drawing *drawing)
{
    const struct selection_options *selection = &drawing->selection;
    const struct {
        const char *flag;
        const char *value;
    } flags[] = {
        {"--comms", selection->comms},     {"--pid", selection->pids},
        {"--tid", selection->tids},        {"--cpu", selection->cpus},
        {"--dsos", selection->binaries},   {"--symbols", selection->symbols},
        {"--weigh-by", selection->weight},
    };
    const char *separator = "";
    size_t sampled_events = 0;

    vec_each(event, &drawing->source.sums->events)
        sampled_events += event->samples > 0;
    text_printf(out, ",\"hasSeveralEvents\":%s", json_bool(sampled_events > 1));
    text_printf(out, ",\"hidesFlags\":%s,\"flags\":{", json_bool(drawing->hides_flags));
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (!flags[i].value || drawing->hides_flags)
            continue;
        text_printf(out, "%s\"%s\":", separator, flags[i].flag);
        page_add_string(out, flags[i].value);
        separator = ",";
    }
    text_add(out, "},\"times\":[");
    vec_each(range, &drawing->times)
        text_printf(out, "%s[\"%" PRIu64 "\",\"%" PRIu64 "\"]",
                    range == drawing->times.items ? "" : ",", range->first, range->last);
    text_add_char(out, ']');
}

static void add_doubts(struct text *out, const struct flame_doubts *doubts)
{
    text_add(out, ",\"doubts\":[");
    vec_each(doubt, &doubts->list) {
        text_add(out, doubt == doubts->list.items ? "" : ",");
        page_add_string(out, doubt->text);
    }
    text_add_char(out, ']');
}

static int add_data(struct text *out, struct flame_drawing *drawing, const struct sink *sink)
{
    const struct flame_source *source = &drawing->source;
    struct flame_content content = drawing->content;
    enum label_kind count = label_kind_count(source);
    AUTO_VEC page_files files = {0};

    text_add(out, "{\"title\":");
    page_add_string(out, text_string(&drawing->title));
    if (drawing->weight) {
        text_add(out, ",\"weight\":");
        page_add_string(out, drawing->weight);
    }
    text_printf(out, ",\"hasCode\":%s", json_bool(drawing->code));
    add_selection(out, drawing);
    add_doubts(out, &drawing->doubts);
    text_add(out, ",\"kinds\":[");
    for (enum label_kind kind = 0; kind < count; kind++)
        text_printf(out, "%s[\"%s\",\"#%06x\"]", kind ? "," : "", label_kind_name(kind),
                    label_kind_colour(kind));
    text_add(out, "],\"changes\":[");
    for (enum change_kind kind = 0; source->is_diff && kind < CHANGE_KIND_COUNT; kind++)
        text_printf(out, "%s[\"%s\",%u,%u]", kind ? "," : "", change_styles[kind].name,
                    change_styles[kind].slight, change_styles[kind].complete);
    text_printf(out, "],\"sliceNanoseconds\":%" PRIu64 ",\"recordings\":[",
                (uint64_t)SHORTEST_SLICE_NS << source->doublings);
    add_recordings(out, source);
    text_add(out, "],\n\"threads\":[");
    add_threads(out, source);
    text_add(out, "],\n\"graphs\":[\n");
    TRY(add_graph(out, source, content, &files, sink));
    if (is_wall_time(content) && flame_source_has_state(source, WALL_IDLE)) {
        text_add(out, ",\n");
        TRY(add_graph(out, source,
                      (struct flame_content){content.event, content.adds_waits, .hides_idle = true},
                      &files, sink));
    }
    vec_each(event, &source->sums->events) {
        if (drawing->event_name || !flame_source_can_draw(source, event) ||
            (event == content.event && !content.adds_waits))
            continue;
        text_add(out, ",\n");
        TRY(add_graph(out, source, (struct flame_content){event}, &files, sink));
    }
    text_add(out, "],\n");
    TRY(page_add_files(out, source, &files));
    text_add_char(out, '}');
    return 0;
}

int flamegraph_write_html(struct flame_drawing *drawing, const struct sink *sink)
{
    AUTO_TEXT struct text out = {0};

    text_add_bytes(&out, page_markup, sizeof(page_markup));
    text_add(&out, "<style>\n");
    text_add_bytes(&out, page_style, sizeof(page_style));
    text_add(&out, "</style>\n<script id=\"data\" type=\"application/json\">");
    TRY(add_data(&out, drawing, sink));
    text_add(&out, "</script>\n<script>\n");
    text_add_bytes(&out, page_script, sizeof(page_script));
    text_add(&out, "</script>\n</body>\n</html>\n");
    return sink_flush(sink, &out);
}
