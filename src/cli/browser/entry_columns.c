/* Fits a listing's columns to the width of the screen, and draws them. */
#include "cli/browser/page.h"

#include "base/percent.h"

enum {
    MEASURED_ENTRIES = 2000,
    GAP = 2,
    NARROWEST_COLUMN = 7,
    NARROWEST_FUNCTION = 24,
};

static size_t count_of(const struct entry_columns *columns)
{
    return columns->listing->layout.shown.count;
}

static const struct column *column_of(const struct entry_columns *columns, size_t index)
{
    return columns->listing->layout.shown.items[index];
}

static bool shows_function(const struct column *column)
{
    return starts_with(column->name, "symbol") && strcmp(column->name, "symbol_size") != 0;
}

static int gap_before(const struct column *column)
{
    return column->is_number ? 0 : GAP;
}

static const char *cell_of(const struct entry_columns *columns, size_t index,
                           const struct entry *entry, struct text *cell)
{
    cell->size = 0;
    table_add_cell(&columns->listing->table, index, entry, cell);
    return text_string(cell);
}

/* A rare long name far down the list must not take room from all the others. */
void entry_columns_measure(struct entry_columns *columns, const struct listing *listing)
{
    AUTO_TEXT struct text cell = {0};

    columns->listing = listing;
    for (size_t i = 0; i < count_of(columns); i++) {
        int widest = string_width(listing->table.titles[i]);

        for (size_t j = 0; j < MIN(listing->entries.count, MEASURED_ENTRIES); j++) {
            int width = string_width(cell_of(columns, i, listing->entries.items[j], &cell));
            widest = MAX(widest, width);
        }
        /* That empty column is there only for the scripts that read perf's text. */
        columns->natural[i] = strcmp(column_of(columns, i)->name, "ipc_null") ? widest : 0;
    }
}

/* Takes from the widest text. A function's name counts as a third of its width. */
static bool narrow_one(struct entry_columns *columns)
{
    int *widest = NULL;
    int greatest = 0;

    for (size_t i = 0; i < count_of(columns); i++) {
        bool is_function = shows_function(column_of(columns, i));
        int *width = &columns->widths[i];
        int claim = is_function ? *width : 3 * *width;

        if (!column_of(columns, i)->is_number && claim > greatest &&
            *width > (is_function ? NARROWEST_FUNCTION : NARROWEST_COLUMN)) {
            widest = width;
            greatest = claim;
        }
    }
    if (widest)
        --*widest;
    return widest;
}

/* On a narrow screen, the function counts for more than its thread and binary. */
static void hide_context(struct entry_columns *columns, int excess)
{
    size_t last = count_of(columns) - 1;

    while (last && !columns->widths[last])
        last--;
    if (!shows_function(column_of(columns, last)))
        return;
    for (size_t i = last; excess > 0 && i--;) {
        if (columns->widths[i] && !column_of(columns, i)->is_number) {
            excess -= GAP + columns->widths[i];
            columns->widths[i] = 0;
        }
    }
    columns->widths[last] -= MIN(excess, 0);
}

void entry_columns_fit(struct entry_columns *columns, int room)
{
    size_t to_pass = columns->passed;
    int excess = -room;

    for (size_t i = 0; i < count_of(columns); i++) {
        int *width = &columns->widths[i];

        *width = MIN(columns->natural[i], MAX(room, 0));
        if (*width && !column_of(columns, i)->is_number && to_pass) {
            *width = 0;
            to_pass--;
        }
        excess += *width ? gap_before(column_of(columns, i)) + *width : 0;
    }
    while (excess > 0 && narrow_one(columns))
        excess--;
    if (excess > 0)
        hide_context(columns, excess);
}

void entry_columns_scroll(struct entry_columns *columns)
{
    size_t texts = 0;

    for (size_t i = 0; i < count_of(columns); i++)
        texts += !column_of(columns, i)->is_number && columns->natural[i];
    columns->passed += columns->passed + 1 < texts;
}

void entry_columns_draw_titles(const struct entry_columns *columns, struct pen *pen, bool by_self)
{
    const struct listing *listing = columns->listing;
    const struct column *ordering = by_self ? overhead_column : listing->layout.order.items[0];

    for (size_t i = 0; i < count_of(columns); i++) {
        const struct column *column = column_of(columns, i);
        enum style style = column == ordering ? STYLE_STRONG : STYLE_ACCENT;
        if (!columns->widths[i])
            continue;
        pen->column += gap_before(column);
        if (column->is_number)
            pen_printf(pen, style, "%*s", columns->widths[i], listing->table.titles[i]);
        else
            pen_write_cell(pen, style, listing->table.titles[i], columns->widths[i]);
    }
}

static void draw_function(struct pen *pen, const char *cell, int width)
{
    if (strlen(cell) > LEVEL_WIDTH && cell[0] == '[' && cell[2] == ']') {
        pen_printf(pen, cell[1] == 'k' ? STYLE_ACCENT : STYLE_FAINT, "%.*s", LEVEL_WIDTH, cell);
        cell += LEVEL_WIDTH;
        width -= LEVEL_WIDTH;
    }
    pen_write_name(pen, STYLE_PLAIN, cell, width);
}

void entry_columns_draw(const struct entry_columns *columns, struct pen *pen,
                        const struct entry *entry, size_t member)
{
    uint64_t whole = columns->listing->section->events.items[member].total.period;
    AUTO_TEXT struct text text = {0};

    for (size_t i = 0; i < count_of(columns); i++) {
        const struct column *column = column_of(columns, i);
        int width = columns->widths[i];
        if (!width)
            continue;

        const char *cell = cell_of(columns, i, entry, &text);
        pen->column += gap_before(column);
        if (column->is_number) {
            double share = percent_of(column_number(column, &entry->sums[member]), whole);
            pen_printf(pen, column->is_percentage ? style_of_share(share) : STYLE_PLAIN, "%*s",
                       width, cell);
        } else if (shows_function(column)) {
            draw_function(pen, cell, width);
        } else {
            pen_write_cell(pen, STYLE_PLAIN, cell, width);
        }
    }
}

bool entry_columns_shorten(const struct entry_columns *columns, const struct entry *entry)
{
    AUTO_TEXT struct text cell = {0};

    for (size_t i = 0; i < count_of(columns); i++)
        if (strcmp(column_of(columns, i)->name, "symbol") == 0)
            return string_width(cell_of(columns, i, entry, &cell)) > columns->widths[i];
    return false;
}
