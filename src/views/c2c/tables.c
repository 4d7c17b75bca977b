/* The table of lines, and the Pareto table of their rows. Both are lists of columns. */
#include "views/c2c/columns.h"
#include "views/columns.h"

#include <limits.h>

enum {
    MOST_COLUMNS = 32,
    WIDEST_NAME = 30,
    RULE_WIDTH = 70,
};

struct c2c_table {
    const struct c2c_column *columns[MOST_COLUMNS];
    unsigned widths[MOST_COLUMNS];
    size_t count;
};

struct c2c_printer {
    struct c2c_report *report;
    struct c2c_names names;
    struct c2c_graphs *graphs; /* NULL without stacks */
    unsigned nodes_width;      /* of the longest list of nodes whose memory a row was in */
    VEC(const struct c2c_row *) rows;
    struct text scratch;
};

static void c2c_printer_release(struct c2c_printer *printer)
{
    c2c_names_release(&printer->names);
    if (printer->graphs)
        c2c_graphs_free(printer->graphs);
    vec_release(&printer->rows);
    text_release(&printer->scratch);
}

static struct c2c_table table_of(const struct c2c_printer *printer, const struct c2c_column *column)
{
    unsigned met = c2c_conditions(printer->report->lines.options);
    struct c2c_table table = {0};

    for (; column->write; column++) {
        if (column->condition && !(column->condition & met))
            continue;
        table.columns[table.count] = column;
        table.widths[table.count++] =
            column->fit == FIT_NODES ? printer->nodes_width : column->width;
    }
    return table;
}

static struct c2c_cell cell_of_line(struct c2c_printer *printer, size_t index)
{
    const struct c2c_line *line = printer->report->shown.items[index];
    return (struct c2c_cell){printer->report, &printer->names, index, line, NULL,
                             line->counts,    &line->backing};
}

static struct c2c_cell cell_of_row(struct c2c_printer *printer, const struct c2c_row *row)
{
    return (struct c2c_cell){printer->report, &printer->names, 0, row->line, row,
                             row->counts,     &row->backing};
}

/* Leaves the cell's text in the scratch. Returns the width that it asks for. */
static int measure(struct c2c_printer *printer, const struct c2c_column *column,
                   struct c2c_cell cell)
{
    printer->scratch.size = 0;
    cell.text = &printer->scratch;
    cell.argument = column->argument;

    int least = column->write(&cell);
    TRY(least);
    TRY(text_status(cell.text));
    return (int)MAX((size_t)least, MIN(cell.text->size, INT_MAX));
}

/* As in perf, one width serves the rows of all lines, and only names have a width for each. */
static int measure_nodes(struct c2c_printer *printer)
{
    const struct c2c_column *column = c2c_row_columns;

    while (column->fit != FIT_NODES)
        column++;
    printer->nodes_width = column->width;
    for (size_t i = 0; i < printer->report->shown.count; i++) {
        struct c2c_cell cell = cell_of_line(printer, i);
        for (const struct c2c_row *next = cell.line->first_row;; next = next->next) {
            int width = measure(printer, column, cell);
            TRY(width);
            printer->nodes_width = MAX(printer->nodes_width, (unsigned)width);
            if (!next)
                break;
            cell = cell_of_row(printer, next);
        }
    }
    return 0;
}

static int measure_names(struct c2c_printer *printer, const struct c2c_line *line,
                         struct c2c_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct c2c_column *column = table->columns[i];
        if (column->fit < FIT_NAME)
            continue;
        for (const struct c2c_row *row = line->first_row; row; row = row->next) {
            int width = measure(printer, column, cell_of_row(printer, row));
            TRY(width);
            table->widths[i] = MAX(table->widths[i], (unsigned)width);
        }
        if (column->fit == FIT_LONG_NAME && !printer->report->lines.options->full_symbols)
            table->widths[i] = MIN(table->widths[i], WIDEST_NAME);
    }
    return 0;
}

/* A title between dashes, over the columns that it spans. */
static void add_ruled_title(struct text *output, const char *title, const unsigned *widths,
                            unsigned span)
{
    size_t width = widths[0];

    for (unsigned i = 1; i <= span; i++)
        width += strlen("  ") + widths[i];

    size_t before = width / 2 - strlen(title) / 2 - 1;
    text_add_repeated(output, '-', before);
    text_printf(output, " %s ", title);
    text_add_repeated(output, '-', width - before - strlen(title) - 2);
}

static void add_titles(struct text *output, const struct c2c_table *table)
{
    text_add(output, "#\n#");
    for (size_t i = 0; i < table->count; i += 1 + table->columns[i]->span) {
        const struct c2c_column *column = table->columns[i];

        text_add(output, i ? "  " : " ");
        if (column->is_ruled)
            add_ruled_title(output, column->upper, &table->widths[i], column->span);
        else
            text_printf(output, "%*s", table->widths[i], column->upper);
    }
    text_add(output, "\n#");
    for (size_t i = 0; i < table->count; i++)
        text_printf(output, "%s%*s", i ? "  " : " ", table->widths[i], table->columns[i]->lower);
    text_add(output, "\n#");
    for (size_t i = 0; i < table->count; i++) {
        text_add(output, i ? "  " : " ");
        text_add_repeated(output, '.', table->widths[i]);
    }
    text_add(output, "\n#\n");
}

static int add_cells(struct text *output, const struct c2c_table *table, struct c2c_cell cell)
{
    cell.text = output;
    for (size_t i = 0; i < table->count; i++) {
        text_add(output, "  ");

        size_t start = output->size;
        cell.argument = table->columns[i]->argument;
        cell.width = table->widths[i];
        TRY(table->columns[i]->write(&cell));
        if (table->columns[i]->fit >= FIT_NAME) {
            column_cut(output, start, cell.width);
            column_pad(output, start, cell.width);
        }
    }
    text_add_char(output, '\n');
    return 0;
}

static int compare_field(enum c2c_field field, const struct c2c_row *a, const struct c2c_row *b)
{
    switch (field) {
    case COALESCE_PID:
        return COMPARE(b->key.pid, a->key.pid);
    case COALESCE_TID:
        return COMPARE(a->key.tid, b->key.tid);
    case COALESCE_IADDR:
        return COMPARE(a->key.ip, b->key.ip);
    case COALESCE_DSO:
        return COMPARE(location_is_unmapped(a->location), location_is_unmapped(b->location))
                   ?: strcmp(binary_spec(a->location->key.binary)->short_name,
                             binary_spec(b->location->key.binary)->short_name);
    default:
        return 0;
    }
}

/* Among equal HITMs of one kind, those of the other decide. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct c2c_lines *lines = context;
    const struct c2c_coalescing *coalescing = &lines->options->coalescing;
    const struct c2c_row *a = *(const struct c2c_row *const *)left;
    const struct c2c_row *b = *(const struct c2c_row *const *)right;
    const unsigned figures[] = {lines->snoops, lines->snoops & FIGURE_HITM ? FIGURE_HITM : 0};
    int order = COMPARE(c2c_row_offset(a), c2c_row_offset(b));

    for (size_t i = 0; !order && i < COUNT_OF(figures); i++) {
        uint64_t in_a = figure_of(a->counts, figures[i]);
        uint64_t in_b = figure_of(b->counts, figures[i]);
        order = COMPARE(in_b, in_a);
    }
    for (size_t i = 0; !order && i < coalescing->count; i++)
        order = compare_field(coalescing->order[i], a, b);
    return order ?: COMPARE(a->number, b->number);
}

/* A row is listed if it has a store, or a snoop of the displayed kind. */
static int list_rows(struct c2c_printer *printer, const struct c2c_line *line)
{
    struct c2c_lines *lines = &printer->report->lines;

    printer->rows.count = 0;
    for (const struct c2c_row *row = line->first_row; row; row = row->next)
        if (figure_of(row->counts, lines->snoops | FIGURE(STORES)))
            TRY(vec_push(&printer->rows, row));
    if (printer->rows.count)
        qsort_r(printer->rows.items, printer->rows.count, sizeof(void *), compare_rows, lines);
    return 0;
}

static void add_rule(struct text *output)
{
    text_add(output, "  ");
    text_add_repeated(output, '-', RULE_WIDTH);
    text_add_char(output, '\n');
}

static int add_pareto(struct c2c_printer *printer, size_t index)
{
    struct c2c_report *report = printer->report;
    struct text *output = &report->output;
    const struct c2c_table heading = table_of(printer, c2c_heading_columns);
    struct c2c_table table = table_of(printer, c2c_row_columns);

    TRY(measure_names(printer, report->shown.items[index], &table));
    if (index == 0)
        add_titles(output, &table);
    else
        text_add_char(output, '\n');
    add_rule(output);
    TRY(add_cells(output, &heading, cell_of_line(printer, index)));
    add_rule(output);

    TRY(list_rows(printer, report->shown.items[index]));
    vec_each(row, &printer->rows) {
        TRY(add_cells(output, &table, cell_of_row(printer, *row)));
        if (printer->graphs)
            TRY(c2c_graphs_draw(printer->graphs, *row, output));
        TRY(sink_flush_if_large(report->sink, output));
    }
    return sink_flush_if_large(report->sink, output);
}

int c2c_add_tables(struct c2c_report *report)
{
    CLEANUP(c2c_printer_release) struct c2c_printer printer = {report};
    const struct c2c_table table = table_of(&printer, c2c_line_columns);
    struct text *output = &report->output;

    text_add_char(output, '\n');
    c2c_add_banner(output, "           Shared Data Cache Line Table");
    add_titles(output, &table);
    for (size_t i = 0; i < report->shown.count; i++) {
        TRY(add_cells(output, &table, cell_of_line(&printer, i)));
        TRY(sink_flush_if_large(report->sink, output));
    }

    text_add_char(output, '\n');
    c2c_add_banner(output, "      Shared Cache Line Distribution Pareto");
    if (!report->shown.count) {
        text_add(output, "#\n");
        return 0;
    }
    TRY(c2c_names_init(&printer.names, report->lines.session));
    TRY(measure_nodes(&printer));
    if (report->lines.stacks)
        TRY(c2c_graphs_new(&report->lines, &printer.graphs));
    for (size_t i = 0; i < report->shown.count; i++)
        TRY(add_pareto(&printer, i));
    return 0;
}
