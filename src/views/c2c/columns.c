#include "views/c2c/columns.h"

#include "base/percent.h"

#include <inttypes.h>

enum {
    UNNAMED_BINARY_WIDTH = 16,
    TID_WIDTH = 7,
    ABSENT_NODE_WIDTH = 21,
};

enum c2c_condition {
    IF_TOTAL = 1 << 0, /* these four as in enum c2c_display */
    IF_LOCAL = 1 << 1,
    IF_REMOTE = 1 << 2,
    IF_PEER = 1 << 3,
    IF_HITM = IF_TOTAL | IF_LOCAL | IF_REMOTE,
    IF_SINGLE = 1 << 4,
    IF_DOUBLE = 1 << 5,
    IF_PID = 1 << 6,
    IF_TID = 1 << 7,
    IF_IADDR = 1 << 8,
    IF_DSO = 1 << 9,
    IF_SOURCE = 1 << 10,
    IF_NODES = 1 << 11,
    IF_HITM_SHARES = 1 << 12,
    IF_PEER_SHARES = 1 << 13,
    IF_CPUS = 1 << 14,
};

unsigned c2c_conditions(const struct c2c_options *options)
{
    const bool *has = options->coalescing.has;
    const unsigned by_node_info[] = {
        [NODES_NAMED] = IF_NODES,
        [NODES_WITH_SHARES] = options->display == DISPLAY_PEER ? IF_PEER_SHARES : IF_HITM_SHARES,
        [NODES_WITH_CPUS] = IF_CPUS,
    };
    unsigned met = (unsigned)IF_TOTAL << (options->display - DISPLAY_TOTAL);

    met |= by_node_info[options->node_info];
    met |= options->double_lines ? IF_DOUBLE : IF_SINGLE;
    met |= has[COALESCE_PID] ? IF_PID : 0;
    met |= has[COALESCE_TID] ? IF_TID : 0;
    met |= has[COALESCE_IADDR] ? IF_IADDR : 0;
    met |= has[COALESCE_DSO] ? IF_DSO : 0;
    met |= has[COALESCE_IADDR] && !options->hides_source ? IF_SOURCE : 0;
    return met;
}

int c2c_names_init(struct c2c_names *names, const struct session *session)
{
    static const struct report_options usual;
    return frame_table_init(&names->frames, session, DETAIL_LINE, &usual);
}

void c2c_names_release(struct c2c_names *names)
{
    frame_table_release(&names->frames);
    map_release(&names->lines);
}

/* Moves what was added from `start` on to the right of the cell. */
static int align_right(const struct c2c_cell *cell, size_t start)
{
    struct text *text = cell->text;
    size_t size = text->size - start;
    size_t spaces = cell->width - MIN(cell->width, size);

    text_add_repeated(text, ' ', spaces);
    TRY(text_status(text));
    memmove(text->bytes + start + spaces, text->bytes + start, size);
    memset(text->bytes + start, ' ', spaces);
    return 0;
}

static int add_number(const struct c2c_cell *cell, uint64_t number)
{
    text_add_unsigned(cell->text, number, cell->width);
    return 0;
}

static int add_address(const struct c2c_cell *cell, uint64_t address)
{
    size_t start = cell->text->size;

    text_add(cell->text, "0x");
    text_add_hex(cell->text, address, 0);
    return align_right(cell, start);
}

static int add_percentage(const struct c2c_cell *cell, double percentage)
{
    text_add_fixed(cell->text, percentage, cell->width - 1, 2);
    text_add_char(cell->text, '%');
    return 0;
}

static int write_nothing(const struct c2c_cell *cell)
{
    text_add_repeated(cell->text, ' ', cell->width);
    return 0;
}

static int write_index(const struct c2c_cell *cell)
{
    return add_number(cell, cell->index);
}

static int write_address(const struct c2c_cell *cell)
{
    return add_address(cell, cell->row ? c2c_row_offset(cell->row) : cell->line->address);
}

static int write_code_address(const struct c2c_cell *cell)
{
    return add_address(cell, cell->row->key.ip);
}

static int write_figure(const struct c2c_cell *cell)
{
    return add_number(cell, figure_of(cell->counts, cell->argument));
}

static int write_physical_changes(const struct c2c_cell *cell)
{
    return add_number(cell, cell->backing->changes);
}

/* perf divides first here, and last in the next, which can round the other way. */
static int write_share_of_all(const struct c2c_cell *cell)
{
    uint64_t part = figure_of(cell->counts, cell->argument);
    uint64_t whole = figure_of(cell->report->totals, cell->argument);

    return add_percentage(cell, whole ? (double)part / (double)whole * 100 : 0);
}

static int write_share_of_line(const struct c2c_cell *cell)
{
    uint64_t part = figure_of(cell->counts, cell->argument);
    uint64_t whole = figure_of(cell->line->counts, cell->argument);

    return add_percentage(cell, percent_of(part, whole));
}

static int write_mean(const struct c2c_cell *cell)
{
    text_add_fixed(cell->text, cell->row->mean_costs[cell->argument], cell->width, 0);
    return 0;
}

static int write_pid(const struct c2c_cell *cell)
{
    text_add_signed(cell->text, cell->row->key.pid, cell->width);
    return 0;
}

static int write_thread(const struct c2c_cell *cell)
{
    text_add_signed(cell->text, cell->row->key.tid, TID_WIDTH);
    text_add_char(cell->text, ':');
    text_add_name(cell->text, cell->row->thread->comm);
    return 0;
}

static int write_symbol(const struct c2c_cell *cell)
{
    const struct symbol *symbol;

    TRY(location_symbol(cell->row->location, &symbol));
    text_printf(cell->text, "[%c] ", location_level(cell->row->location));
    if (symbol)
        text_add_name(cell->text, symbol->name);
    else
        text_printf(cell->text, "%#.16" PRIx64, cell->row->location->key.offset);
    return symbol ? 0 : (int)strlen("[.] 0x0123456789abcdef");
}

static int write_binary(const struct c2c_cell *cell)
{
    const struct binary_spec *binary = binary_spec(cell->row->location->key.binary);
    bool is_verbose = session_options(cell->report->lines.session)->symbols.show_parameters;
    const struct symbol *symbol;

    TRY(location_symbol(cell->row->location, &symbol));
    text_add_name(cell->text, is_verbose ? binary->path : binary->short_name);
    return symbol ? 0 : UNNAMED_BINARY_WIDTH;
}

static int write_source(const struct c2c_cell *cell)
{
    struct location *location = cell->row->location;
    const char *line = map_get_pointer(&cell->names->lines, location_id(location));

    if (!line) {
        TRY(frame_table_line(&cell->names->frames, location, &line));
        TRY(map_put_pointer(&cell->names->lines, location_id(location), line));
    }
    text_add(cell->text, line);
    return 0;
}

/* Whether a bit is set, and its CPU is in that node. NO_NODE stands for any bit. */
static bool is_member(const struct c2c_cell *cell, const uint64_t *bits, size_t index, int node)
{
    return bitmap_has(bits, index) &&
           (node == NO_NODE || cell->report->lines.topology.node_of_cpu.items[index] == node);
}

/* As in 0-3,8. */
static void add_members(const struct c2c_cell *cell, const uint64_t *bits, size_t limit, int node)
{
    const char *separator = "";

    for (size_t first = 0, end; first < limit; first = end + 1) {
        for (end = first; end < limit && is_member(cell, bits, end, node);)
            end++;
        if (end == first)
            continue;
        text_printf(cell->text, end - first > 1 ? "%s%zu-%zu" : "%s%zu", separator, first, end - 1);
        separator = ",";
    }
}

static int write_memory_nodes(const struct c2c_cell *cell)
{
    size_t start = cell->text->size;

    add_members(cell, cell->backing->nodes, cell->report->lines.topology.node_limit, NO_NODE);
    if (cell->text->size == start)
        text_add(cell->text, "N/A");
    return align_right(cell, start);
}

static unsigned count_cpus(const struct c2c_cell *cell, int node)
{
    unsigned count = 0;

    for (size_t cpu = 0; cpu < cell->report->lines.topology.node_of_cpu.count; cpu++)
        count += is_member(cell, cell->row->cpus, cpu, node);
    return count;
}

static int write_cpu_count(const struct c2c_cell *cell)
{
    return add_number(cell, count_cpus(cell, NO_NODE));
}

static void add_share_of_node(const struct c2c_cell *cell, uint64_t part, unsigned figure)
{
    uint64_t whole = figure_of(cell->counts, figure);

    if (whole)
        text_add_fixed(cell->text, percent_of(part, whole), 5, 1);
    text_add(cell->text, whole ? "%" : "   n/a");
}

static void add_cpu_node(const struct c2c_cell *cell, int node, unsigned cpus)
{
    const struct c2c_lines *lines = &cell->report->lines;

    text_add_signed(cell->text, node, 2);
    if (lines->options->node_info == NODES_NAMED)
        return;
    text_add_char(cell->text, '{');
    if (cell->row->shares) {
        text_printf(cell->text, "%2u ", cpus);
        add_share_of_node(cell, cell->row->shares[node].snoops, lines->snoops);
        text_add_char(cell->text, ' ');
        add_share_of_node(cell, cell->row->shares[node].stores, FIGURE(STORES));
    } else {
        add_members(cell, cell->row->cpus, lines->topology.node_of_cpu.count, node);
    }
    text_add_char(cell->text, '}');
}

static int write_cpu_nodes(const struct c2c_cell *cell)
{
    const char *separator = "";

    vec_each(node, &cell->report->lines.topology.nodes) {
        unsigned cpus = count_cpus(cell, *node);
        if (cpus) {
            text_add(cell->text, separator);
            add_cpu_node(cell, *node, cpus);
            separator = " ";
        } else if (cell->row->shares) {
            text_add_repeated(cell->text, ' ', ABSENT_NODE_WIDTH);
        }
    }
    return 0;
}

#define COUNTED(count) write_figure, FIGURE(count)
#define SHARE(count) write_share_of_line, FIGURE(count)

const struct c2c_column c2c_line_columns[] = {
    {"", "Index", 5, write_index},
    {"Cacheline", "Address", 18, write_address, 0, IF_SINGLE, .span = 2, .is_ruled = true},
    {"Double-Cacheline", "Address", 18, write_address, 0, IF_DOUBLE, .span = 2, .is_ruled = true},
    {"", "Node", 4, write_memory_nodes},
    {"", "PA cnt", 6, write_physical_changes},
    {"Tot", "Hitm", 7, write_share_of_all, FIGURE_HITM, IF_TOTAL},
    {"Lcl", "Hitm", 7, write_share_of_all, FIGURE(LOCAL_HITM), IF_LOCAL},
    {"Rmt", "Hitm", 7, write_share_of_all, FIGURE(REMOTE_HITM), IF_REMOTE},
    {"Peer", "Snoop", 7, write_share_of_all, FIGURE_PEER, IF_PEER},
    {"------- Load Hitm -------", "Total", 7, write_figure, FIGURE_HITM, IF_HITM, .span = 2},
    {"", "LclHitm", 7, COUNTED(LOCAL_HITM), IF_HITM},
    {"", "RmtHitm", 7, COUNTED(REMOTE_HITM), IF_HITM},
    {"------- Load Peer -------", "Total", 7, write_figure, FIGURE_PEER, IF_PEER, .span = 2},
    {"", "Local", 7, COUNTED(LOCAL_PEER), IF_PEER},
    {"", "Remote", 7, COUNTED(REMOTE_PEER), IF_PEER},
    {"Total", "records", 7, COUNTED(RECORDS)},
    {"Total", "Loads", 7, write_figure, FIGURE_PLACED_LOADS},
    {"Total", "Stores", 7, COUNTED(STORES)},
    {"--------- Stores --------", "L1Hit", 7, COUNTED(STORE_HIT), .span = 2},
    {"", "L1Miss", 7, COUNTED(STORE_MISS)},
    {"", "N/A", 7, COUNTED(STORE_UNKNOWN)},
    {"----- Core Load Hit -----", "FB", 7, COUNTED(FILL_BUFFER), .span = 2},
    {"", "L1", 7, COUNTED(L1)},
    {"", "L2", 7, COUNTED(L2)},
    {"- LLC Load Hit --", "LclHit", 8, COUNTED(LLC), .span = 1},
    {"", "LclHitm", 7, COUNTED(LOCAL_HITM)},
    {"- RMT Load Hit --", "RmtHit", 8, COUNTED(REMOTE_HIT), .span = 1},
    {"", "RmtHitm", 7, COUNTED(REMOTE_HITM)},
    {"--- Load Dram ----", "Lcl", 8, COUNTED(LOCAL_DRAM), .span = 1},
    {"", "Rmt", 8, COUNTED(REMOTE_DRAM)},
    {0},
};

const struct c2c_column c2c_heading_columns[] = {
    {.width = 5, write_index},
    {.width = 7, COUNTED(REMOTE_HITM), IF_HITM},
    {.width = 7, COUNTED(LOCAL_HITM), IF_HITM},
    {.width = 7, COUNTED(REMOTE_PEER), IF_PEER},
    {.width = 7, COUNTED(LOCAL_PEER), IF_PEER},
    {.width = 7, COUNTED(STORE_HIT)},
    {.width = 7, COUNTED(STORE_MISS)},
    {.width = 7, COUNTED(STORE_UNKNOWN)},
    {.width = 18, write_address},
    {0},
};

const struct c2c_column c2c_row_columns[] = {
    {"", "Num", 5, write_nothing},
    {"----- HITM -----", "RmtHitm", 7, SHARE(REMOTE_HITM), IF_HITM, .span = 1},
    {"", "LclHitm", 7, SHARE(LOCAL_HITM), IF_HITM},
    {"-- Peer Snoop --", "Rmt", 7, SHARE(REMOTE_PEER), IF_PEER, .span = 1},
    {"", "Lcl", 7, SHARE(LOCAL_PEER), IF_PEER},
    {"------- Store Refs ------", "L1 Hit", 7, SHARE(STORE_HIT), .span = 2},
    {"", "L1 Miss", 7, SHARE(STORE_MISS)},
    {"", "N/A", 7, SHARE(STORE_UNKNOWN)},
    {"Data address", "Offset", 18, write_address, .span = 2, .is_ruled = true},
    {"", "Node", 4, write_memory_nodes, .fit = FIT_NODES},
    {"", "PA cnt", 6, write_physical_changes},
    {"", "Pid", 7, write_pid, 0, IF_PID},
    {"", "Tid", 0, write_thread, 0, IF_TID, .fit = FIT_NAME},
    {"", "Code address", 18, write_code_address, 0, IF_IADDR},
    {"---------- cycles ----------", "rmt hitm", 8, write_mean, COST_REMOTE, IF_HITM, .span = 2},
    {"", "lcl hitm", 8, write_mean, COST_LOCAL, IF_HITM},
    {"---------- cycles ----------", "rmt peer", 8, write_mean, COST_REMOTE, IF_PEER, .span = 2},
    {"", "lcl peer", 8, write_mean, COST_LOCAL, IF_PEER},
    {"", "load", 8, write_mean, COST_LOAD},
    {"Total", "records", 7, COUNTED(RECORDS)},
    {"cpu", "cnt", 8, write_cpu_count},
    {"", "Symbol", 0, write_symbol, 0, IF_IADDR, .fit = FIT_LONG_NAME},
    {"Shared", "Object", 0, write_binary, 0, IF_IADDR | IF_DSO, .fit = FIT_NAME},
    {"", "Source:Line", 11, write_source, 0, IF_SOURCE, .fit = FIT_LONG_NAME},
    {"", "Node", 4, write_cpu_nodes, 0, IF_NODES},
    {"", "Node{cpus %hitms %stores}", 4, write_cpu_nodes, 0, IF_HITM_SHARES},
    {"", "Node{cpus %peers %stores}", 4, write_cpu_nodes, 0, IF_PEER_SHARES},
    {"", "Node{cpu list}", 4, write_cpu_nodes, 0, IF_CPUS},
    {0},
};
