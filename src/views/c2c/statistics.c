/* The three lists at the top of the report. Programs parse them, so the labels are perf's. */
#include "views/c2c/tables.h"

enum {
    BANNER_WIDTH = 49,
    VALUE_WIDTH = 10,
};

/* A list of these ends with one that has no label. */
struct c2c_statistic {
    const char *label;
    unsigned figure;
    unsigned whole; /* unless 0, it is shown as a percentage of this figure */
};

static const struct c2c_statistic of_recording[] = {
    {"Total records", FIGURE(SAMPLES)},
    {"Locked Load/Store Operations", FIGURE(LOCKED)},
    {"Load Operations", FIGURE(LOADS)},
    {"Loads - uncacheable", FIGURE(LOAD_UNCACHED)},
    {"Loads - IO", FIGURE(LOAD_IO)},
    {"Loads - Miss", FIGURE(LOAD_MISS)},
    {"Loads - no mapping", FIGURE(LOAD_NO_ADDRESS)},
    {"Load Fill Buffer Hit", FIGURE(FILL_BUFFER)},
    {"Load L1D hit", FIGURE(L1)},
    {"Load L2D hit", FIGURE(L2)},
    {"Load LLC hit", FIGURE_LLC_HITS},
    {"Load Local HITM", FIGURE(LOCAL_HITM)},
    {"Load Remote HITM", FIGURE(REMOTE_HITM)},
    {"Load Remote HIT", FIGURE(REMOTE_HIT)},
    {"Load Local DRAM", FIGURE(LOCAL_DRAM)},
    {"Load Remote DRAM", FIGURE(REMOTE_DRAM)},
    {"Load MESI State Exclusive", FIGURE(EXCLUSIVE)},
    {"Load MESI State Shared", FIGURE(SHARED)},
    {"Load LLC Misses", FIGURE_LLC_MISSES},
    {"Load access blocked by data", FIGURE(BLOCKED_BY_DATA)},
    {"Load access blocked by address", FIGURE(BLOCKED_BY_ADDRESS)},
    {"Load HIT Local Peer", FIGURE(LOCAL_PEER)},
    {"Load HIT Remote Peer", FIGURE(REMOTE_PEER)},
    {"LLC Misses to Local DRAM", FIGURE(LOCAL_DRAM), FIGURE_LLC_MISSES},
    {"LLC Misses to Remote DRAM", FIGURE(REMOTE_DRAM), FIGURE_LLC_MISSES},
    {"LLC Misses to Remote cache (HIT)", FIGURE(REMOTE_HIT), FIGURE_LLC_MISSES},
    {"LLC Misses to Remote cache (HITM)", FIGURE(REMOTE_HITM), FIGURE_LLC_MISSES},
    {"Store Operations", FIGURE(STORES)},
    {"Store - uncacheable", FIGURE(STORE_UNCACHED)},
    {"Store - no mapping", FIGURE(STORE_NO_ADDRESS)},
    {"Store L1D Hit", FIGURE(STORE_HIT)},
    {"Store L1D Miss", FIGURE(STORE_MISS)},
    {"Store No available memory level", FIGURE(STORE_UNKNOWN)},
    {"No Page Map Rejects", FIGURE(UNMAPPED)},
    {"Unable to parse data source", FIGURE(UNPARSED)},
    {0},
};

static const struct c2c_statistic of_shared_lines[] = {
    {"Load HITs on shared lines", FIGURE(LOADS)},
    {"Fill Buffer Hits on shared lines", FIGURE(FILL_BUFFER)},
    {"L1D hits on shared lines", FIGURE(L1)},
    {"L2D hits on shared lines", FIGURE(L2)},
    {"LLC hits on shared lines", FIGURE_LLC_HITS},
    {"Load hits on peer cache or nodes", FIGURE_PEER},
    {"Locked Access on shared lines", FIGURE(LOCKED)},
    {"Blocked Access on shared lines", FIGURE(BLOCKED_BY_DATA) | FIGURE(BLOCKED_BY_ADDRESS)},
    {"Store HITs on shared lines", FIGURE(STORES)},
    {"Store L1D hits on shared lines", FIGURE(STORE_HIT)},
    {"Store No available memory level", FIGURE(STORE_UNKNOWN)},
    {"Total Merged records", FIGURE_HITM | FIGURE(STORES)},
    {0},
};

void c2c_add_banner(struct text *output, const char *title)
{
    text_add_repeated(output, '=', BANNER_WIDTH);
    text_printf(output, "\n%-*s\n", BANNER_WIDTH, title);
    text_add_repeated(output, '=', BANNER_WIDTH);
    text_add_char(output, '\n');
}

static void start_line(struct text *output, const char *label)
{
    text_printf(output, "  %-34s: ", label);
}

static void add_list(struct text *output, const struct c2c_statistic *list, const uint64_t *counts)
{
    for (; list->label; list++) {
        uint64_t value = figure_of(counts, list->figure);
        uint64_t whole = figure_of(counts, list->whole);

        start_line(output, list->label);
        if (!list->whole)
            text_add_unsigned(output, value, VALUE_WIDTH);
        else if (whole)
            text_add_fixed(output, (double)value / (double)whole * 100, VALUE_WIDTH, 1);
        else
            text_printf(output, "%*s", VALUE_WIDTH, "-nan");
        text_add(output, list->whole ? "%\n" : "\n");
    }
    text_add_char(output, '\n');
}

static void add_details(struct text *output, const struct c2c_lines *lines)
{
    static const char *const displays[] = {
        [DISPLAY_TOTAL] = "Total HITMs",
        [DISPLAY_LOCAL] = "Local HITMs",
        [DISPLAY_REMOTE] = "Remote HITMs",
        [DISPLAY_PEER] = "Peer Snoop",
    };

    vec_each(event, &session_header(lines->session)->events) {
        start_line(output, (*event)->index ? "" : "Events");
        text_add_name(output, (*event)->name);
        text_add_char(output, '\n');
    }
    start_line(output, "Cachelines sort on");
    text_printf(output, "%s\n", displays[lines->options->display]);
    start_line(output, "Cacheline data grouping");
    text_printf(output, "offset,%s\n", lines->options->coalescing.typed);
}

void c2c_add_statistics(struct c2c_report *report)
{
    struct text *output = &report->output;

    c2c_add_banner(output, "            Trace Event Information");
    add_list(output, of_recording, report->totals);
    c2c_add_banner(output, "    Global Shared Cache Line Event Information");
    start_line(output, "Total Shared Cache Lines");
    text_add_unsigned(output, report->shared_lines, VALUE_WIDTH);
    text_add_char(output, '\n');
    add_list(output, of_shared_lines, report->shared);
    c2c_add_banner(output, "                 c2c details");
    add_details(output, &report->lines);
}
