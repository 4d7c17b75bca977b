#include "views/report/hierarchy.h"

enum {
    LEVEL_INDENT = 3
};

struct arranger {
    const struct layout *layout;
    struct section *section;
    struct layout by_keys;
    VEC(struct entry *) lines;
};

/* The levels below that of a shown key. */
static unsigned height_of(const struct layout *layout, size_t index)
{
    unsigned height = 0;

    for (size_t i = index + 1; i < layout->shown.count; i++)
        height += layout_starts_level(layout, layout->shown.items[i]);
    return height;
}

static bool is_key_at(const struct layout *layout, size_t index, unsigned height)
{
    return !layout->shown.items[index]->is_number && height_of(layout, index) == height;
}

static unsigned top_height(const struct layout *layout)
{
    for (size_t i = 0; i < layout->shown.count; i++)
        if (!layout->shown.items[i]->is_number)
            return height_of(layout, i);
    return 0;
}

static int sort(const struct arranger *arranger, const struct layout *layout,
                struct entry **entries, size_t count)
{
    struct section part = {.events = arranger->section->events};

    part.entries.items = entries;
    part.entries.count = count;
    return order_entries(layout, &part, NULL, 1);
}

static bool are_alike(const struct layout *layout, unsigned height, const struct entry *a,
                      const struct entry *b)
{
    for (size_t i = 0; i < layout->shown.count; i++)
        if (is_key_at(layout, i, height) && order_by_key(layout, layout->shown.items[i], a, b))
            return false;
    return true;
}

static void add_sums(struct entry_sums *sums, const struct entry_sums *more)
{
    weight_add(&sums->self, more->self);
    sums->with_children += more->with_children;
    sums->in_kernel += more->in_kernel;
    sums->in_user += more->in_user;
    sums->latency += more->latency;
    sums->latency_with_children += more->latency_with_children;
    for (size_t i = 0; i < WEIGHT_PARTS; i++)
        sums->weights[i] += more->weights[i];
}

/* It has the key of its first part. */
struct summing_entry {
    struct entry entry;
    struct entry **parts;
    size_t part_count;
    struct entry_sums sums[];
};

/* `entries` are in the order of their keys. */
static int add_level(struct arranger *arranger, struct entry **entries, size_t count,
                     unsigned height)
{
    const struct section *section = arranger->section;
    bool has_shares = arranger->layout->has_shares;
    AUTO_VEC VEC(struct entry *) level = {0};
    struct summing_entry *sum = NULL;

    for (size_t i = 0; i < count && !height; i++)
        TRY(vec_push(&level, entries[i]));
    for (size_t i = 0; i < count && height; i++) {
        if (!sum || !are_alike(arranger->layout, height, &sum->entry, entries[i])) {
            sum = TRY_MEMORY(arena_alloc(&section->parts.items->entries,
                                         sizeof(*sum) + entry_sums_size(section, has_shares)));
            sum->entry = (struct entry){sum->sums, .key = entries[i]->key, .height = height};
            sum->parts = &entries[i];
            TRY(vec_push(&level, &sum->entry));
        }
        sum->part_count++;
        for (size_t event = 0; event < section->events.count; event++)
            add_sums(&sum->sums[event], &entries[i]->sums[event]);
        if (has_shares)
            source_shares_add(entry_shares(section, &sum->entry),
                              entry_shares(section, entries[i]));
    }
    TRY(sort(arranger, arranger->layout, level.items, level.count));
    vec_each(entry, &level) {
        TRY(vec_push(&arranger->lines, *entry));
        if (height) {
            sum = CONTAINER_OF(*entry, struct summing_entry, entry);
            TRY(add_level(arranger, sum->parts, sum->part_count, height - 1));
        }
    }
    return 0;
}

int hierarchy_arrange(const struct layout *layout, struct section *section)
{
    struct arranger arranger = {layout, section, *layout};

    arranger.by_keys.order.count = 0;
    for (size_t i = 0; i < layout->shown.count; i++)
        if (!layout->shown.items[i]->is_number)
            arranger.by_keys.order.items[arranger.by_keys.order.count++] = layout->shown.items[i];
    vec_each(entry, &section->entries)
        (*entry)->height = 0;
    if (!arranger.by_keys.order.count)
        return 0;
    TRY(sort(&arranger, &arranger.by_keys, section->entries.items, section->entries.count));

    int result =
        add_level(&arranger, section->entries.items, section->entries.count, top_height(layout));
    vec_release(&section->entries);
    section->entries.items = arranger.lines.items;
    section->entries.count = arranger.lines.count;
    section->entries.capacity = arranger.lines.capacity;
    return result;
}

/* With the spaces between them. */
static size_t width_of(const struct table *table, bool of_numbers, unsigned height)
{
    size_t width = 0;

    for (size_t i = 0; i < table->end; i++)
        if (table->widths[i] && (of_numbers ? table->layout->shown.items[i]->is_number
                                            : is_key_at(table->layout, i, height)))
            width += table->widths[i] + (width ? 2 : 0);
    return width;
}

static void add_number_titles(const struct table *table, size_t indent, bool is_banner,
                              struct text *text)
{
    text_add(text, "# ");
    text_add_repeated(text, ' ', indent);
    for (size_t i = 0; i < table->end; i++) {
        if (!table->widths[i] || !table->layout->shown.items[i]->is_number)
            continue;
        table_add_title(table, i, is_banner, text);
        text_add(text, table->layout->options->separator ?: "  ");
    }
}

void hierarchy_add_titles(const struct table *table, struct text *text)
{
    const struct layout *layout = table->layout;
    const char *separator = layout->options->separator ?: "  ";
    unsigned top = top_height(layout);
    size_t indent = layout->options->separator ? 0 : (size_t)top * LEVEL_INDENT;
    size_t keys_width = 0;

    if (layout->has_shares) {
        add_number_titles(table, indent, true, text);
        text_add_char(text, '\n');
    }
    add_number_titles(table, indent, false, text);
    for (size_t i = 0, done = 0; i < table->end; i++) {
        const struct column *column = layout->shown.items[i];
        if (!table->widths[i] || column->is_number)
            continue;
        text_add(text, !done++ ? "" : layout_starts_level(layout, column) ? " / " : "+");
        text_add(text, table->titles[i] + strspn(table->titles[i], " "));
    }
    for (unsigned height = 0; height <= top; height++)
        keys_width =
            MAX(keys_width, (size_t)(top - height) * LEVEL_INDENT + width_of(table, false, height));
    text_add(text, "\n# ");
    text_add_repeated(text, '.', indent + width_of(table, true, 0));
    text_add(text, separator);
    text_add_repeated(text, '.', keys_width);
    text_add(text, "\n#\n");
}

/* Numbers such as a pid start at the left, or they would hide the level. */
static void add_key(const struct table *table, size_t index, const struct entry *entry,
                    bool is_first, struct text *text)
{
    const char *separator = table->layout->options->separator;
    size_t start = text->size + (!separator ? 2 : is_first ? 0 : strlen(separator));

    table_add_column(table, index, entry, is_first, text);
    while (start < text->size && text->bytes[start] == ' ')
        memmove(text->bytes + start, text->bytes + start + 1, --text->size - start);
}

void hierarchy_add_entry(const struct table *table, const struct entry *entry, struct text *text)
{
    const struct layout *layout = table->layout;
    const char *separator = layout->options->separator;
    unsigned top = top_height(layout);
    size_t done = 0;

    text_add_repeated(text, ' ', (size_t)(top - entry->height) * LEVEL_INDENT);
    for (size_t i = 0; i < table->end; i++)
        if (table->widths[i] && layout->shown.items[i]->is_number)
            table_add_column(table, i, entry, !done++, text);
    text_add_repeated(text, ' ', separator ? 0 : (size_t)top * LEVEL_INDENT);
    for (size_t i = 0; i < table->end; i++)
        if (table->widths[i] && is_key_at(layout, i, entry->height))
            add_key(table, i, entry, !done++, text);
    text_add_char(text, '\n');
}

void hierarchy_add_gap(const struct table *table, const struct entry *entry, struct text *text)
{
    size_t levels = 2 * (size_t)top_height(table->layout) + 1 - entry->height;

    text_add_repeated(text, ' ', levels * LEVEL_INDENT + width_of(table, true, 0) + 4);
    text_add(text, "no entry >= ");
    text_add_fixed(text, table->layout->options->percent_limit, 0, 2);
    text_add(text, "%\n");
}
