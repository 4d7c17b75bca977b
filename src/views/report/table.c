#include "views/report/table.h"

#include "base/percent.h"
#include "base/pool.h"
#include "views/colours.h"

enum {
    PERCENTAGE_WIDTH = 8,
    COUNT_WIDTH = 12,
    LEAST_ENTRIES_IN_PART = 4096,
};

static unsigned number_width(const struct column *column)
{
    if (column->has_children && column->traits & TRAIT_PARALLELISM)
        return PERCENTAGE_WIDTH - 1; /* as in perf */
    return column->is_percentage || column->is_mean ? PERCENTAGE_WIDTH : COUNT_WIDTH;
}

/* As in perf, a field has room for any value of its size, in hex or, if it is text, as it is. */
static size_t room_for(const struct trace_field *field)
{
    return field->kind == FIELD_KIND_TEXT ? field->size : 2 + 2 * (size_t)field->size;
}

/* The width before any entry is looked at. */
static size_t least_width(const struct table *table, size_t index, size_t room)
{
    const struct column *column = table->layout->shown.items[index];
    size_t chosen = table->layout->chosen_widths[index];
    size_t width = MAX(strlen(table->titles[index]), room);
    size_t events = table->section->events.count;

    if (column->shares)
        return width;
    if (column->is_number)
        return MAX(width,
                   chosen && events == 1 ? chosen : MAX(chosen, number_width(column) * events));
    return chosen ?: MAX(width, column->least_width);
}

static bool fits_entries(const struct table *table, size_t index)
{
    const struct column *column = table->layout->shown.items[index];

    return table->widths[index] && !table->layout->chosen_widths[index] &&
           (column->describe || column->measure) &&
           !(column->overflows && index + 1 == table->layout->shown.count);
}

static const struct label *label_of(const struct table *table, size_t index,
                                    const struct entry *entry)
{
    return entry->key.task->labels[table->labels[index]];
}

static size_t width_needed(const struct table *table, size_t index, const struct entry *entry)
{
    const struct layout *layout = table->layout;
    const struct column *column = layout->shown.items[index];

    if (column->describe)
        return label_of(table, index, entry)->width;

    bool widens = column == binary_column && !layout->options->widths &&
                  !layout->options->separator && entry->key.site->first_was_unnamed;
    return MAX(column->measure(&entry->key), widens ? BINARY_WIDTH_BESIDE_ADDRESSES : 0);
}

static void widen_for(const struct table *table, struct entry *const *entries, size_t count,
                      unsigned *widths)
{
    prefetch_entries(table->layout, entries, count);
    for (size_t i = 0; i < table->end; i++) {
        if (!fits_entries(table, i))
            continue;
        for (size_t j = 0; j < count; j++)
            widths[i] = MAX(widths[i], (unsigned)width_needed(table, i, entries[j]));
    }
}

struct measuring {
    const struct table *table;
    unsigned (*widths)[COLUMN_LIMIT]; /* for each part */
    size_t part_count;
};

static int measure_part(void *context, size_t part, unsigned worker)
{
    const struct measuring *measuring = context;
    const struct section *section = measuring->table->section;
    size_t end = section->entries.count * (part + 1) / measuring->part_count;

    (void)worker;
    for (size_t i = section->entries.count * part / measuring->part_count; i < end; i += GROUP_SIZE)
        widen_for(measuring->table, section->entries.items + i, MIN(end - i, GROUP_SIZE),
                  measuring->widths[part]);
    return 0;
}

int table_measure(const struct layout *layout, const struct section *section, unsigned workers,
                  struct table *table)
{
    size_t parts = MIN(workers, 1 + section->entries.count / LEAST_ENTRIES_IN_PART);
    AUTO_FREE unsigned(*widths)[COLUMN_LIMIT] = TRY_MEMORY(mem_zeroed(parts, sizeof(*widths)));

    *table = (struct table){.layout = layout, .section = section};
    for (size_t i = 0; i < layout->shown.count; i++) {
        const struct trace_field *field;

        table->titles[i] = layout_title(layout, layout->shown.items[i], section, &field) ?: "";
        if (!*table->titles[i])
            continue;
        table->widths[i] = (unsigned)least_width(table, i, field ? room_for(field) : 0);
        table->labels[i] = layout_label_index(layout, layout->shown.items[i]);
        table->end = i + 1;
    }
    TRY(parallel_for(workers, parts, measure_part, &(struct measuring){table, widths, parts}));
    for (size_t part = 0; part < parts; part++)
        for (size_t i = 0; i < table->end; i++)
            table->widths[i] = MAX(table->widths[i], widths[part][i]);
    return 0;
}

void table_add_title(const struct table *table, size_t index, bool is_banner, struct text *text)
{
    const struct column *column = table->layout->shown.items[index];
    int width = (int)table->widths[index];

    if (is_banner && column->shares)
        text_add_share_banner(text, column->title, table->widths[index]);
    else
        text_printf(text, "%*.*s", column->is_number || column_is_field(column) ? width : -width,
                    width, is_banner ? "" : table->titles[index]);
}

static void add_title_line(const struct table *table, bool is_banner, struct text *text)
{
    for (size_t i = 0, done = 0; i < table->end; i++) {
        if (!table->widths[i])
            continue;
        text_add(text, done++ == 0 ? "# " : table->layout->options->separator ?: "  ");
        table_add_title(table, i, is_banner, text);
    }
    text_add_char(text, '\n');
}

void table_add_titles(const struct table *table, struct text *text)
{
    if (table->layout->has_shares)
        add_title_line(table, true, text);
    add_title_line(table, false, text);
    if (table->layout->options->separator)
        return;
    for (size_t i = 0, done = 0; i < table->end; i++) {
        text_add(text, !table->widths[i] ? "" : done++ == 0 ? "# " : "  ");
        text_add_repeated(text, '.', table->widths[i]);
    }
    text_add(text, "\n#\n");
}

static void add_numbers(const struct table *table, size_t index, const struct entry *entry,
                        struct text *text)
{
    const struct layout *layout = table->layout;
    const struct column *column = layout->shown.items[index];
    unsigned chosen = layout->chosen_widths[index];
    unsigned width = chosen ? chosen : number_width(column);

    if (column->shares) {
        text_add_shares(text, column->shares, entry_shares(table->section, entry),
                        &table->section->shares, layout->options->has_colours);
        return;
    }
    if (column->has_children && !layout->options->children) {
        text_printf(text, " %*s", (int)width - 1, "N/A");
        return;
    }
    if (layout->options->separator)
        width = 1;
    for (size_t i = 0; i < table->section->events.count; i++) {
        uint64_t number = column_number(column, &entry->sums[i]);
        double percent = percent_of(number, column_whole(column, &table->section->events.items[i]));
        bool has_colour = layout->options->has_colours && column->is_percentage;
        const char *colour_end = has_colour ? text_start_colour(text, percent) : "";

        text_add_char(text, ' ');
        if (column->is_percentage) {
            text_add_fixed(text, percent, MAX(width, 2) - 2, 2);
            text_add_char(text, '%');
            text_add(text, colour_end);
        } else if (column->is_mean) {
            text_add_fixed(text, (double)number / (double)MAX(entry->sums[i].self.samples, 1),
                           width - 1, 1);
        } else if (column->is_seconds) {
            text_add_fixed(text, (double)number / (double)NS_PER_SECOND, width - 1, 6);
        } else {
            text_add_unsigned(text, number, width - 1);
        }
    }
}

static void add_text(const struct table *table, size_t index, const struct entry *entry,
                     struct text *text)
{
    const struct layout *layout = table->layout;
    const char *separator = layout->options->separator;
    const struct column *column = layout->shown.items[index];
    struct cell cell = {text, table->widths[index], layout->chosen_widths[index] != 0};
    const struct label *label = column->describe ? label_of(table, index, entry) : NULL;
    size_t start = text->size;

    if (label && column->is_summed)
        text_add_unsigned(text, ~label->rank * entry->sums->self.samples, 0);
    else if (label && label->plain_size && !cell.cut)
        text_add_bytes(text, label->text, label->plain_size);
    else if (label)
        cell_write_name(&cell, 0, label->text);
    else
        column->write(&cell, &entry->key);
    for (size_t i = start; separator && i < text->size; i++)
        if (text->bytes[i] == separator[0])
            text->bytes[i] = '.';
}

void table_add_cell(const struct table *table, size_t index, const struct entry *entry,
                    struct text *text)
{
    (table->layout->shown.items[index]->is_number ? add_numbers : add_text)(table, index, entry,
                                                                            text);
}

void table_add_column(const struct table *table, size_t index, const struct entry *entry,
                      bool is_first, struct text *text)
{
    const struct column *column = table->layout->shown.items[index];
    const char *separator = table->layout->options->separator;
    unsigned width = table->widths[index];

    text_add(text, !separator ? "  " : is_first ? "" : separator);

    size_t end = text->size + width;
    if (column_is_field(column))
        text_add_repeated(text, ' ', width - MIN(width, label_of(table, index, entry)->width));
    table_add_cell(table, index, entry, text);
    bool padded = index + 1 < table->end || !(column->is_number || column->ragged);
    if (padded && text->size < end)
        text_add_repeated(text, ' ', end - text->size);
}

void table_add_entry(const struct table *table, const struct entry *entry, struct text *text)
{
    for (size_t i = 0, done = 0; i < table->end; i++)
        if (table->widths[i])
            table_add_column(table, i, entry, !done++, text);
    text_add_char(text, '\n');
}
