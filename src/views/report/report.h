/* The text report: where each event's samples fell, with the call graph of each entry. */
#pragma once

#include "session/session.h"

#define DEFAULT_THRESHOLD 0.5 /* percent */

enum graph_shape {
    GRAPH_TREE,
    GRAPH_FRACTAL, /* a tree whose percentages are relative to the parent */
    GRAPH_FLAT,
    GRAPH_FOLDED,
    GRAPH_NONE,
};

enum graph_order {
    ORDER_DEFAULT, /* callers first with children, otherwise callees first */
    ORDER_CALLER,
    ORDER_CALLEE,
};

/* What makes two frames the same in a graph. */
enum graph_key {
    KEY_FUNCTION,
    KEY_ADDRESS,
    KEY_SRCLINE,
};

enum graph_value {
    SHOW_PERCENT,
    SHOW_PERIOD,
    SHOW_COUNT,
};

struct graph_options {
    enum graph_shape shape;
    enum graph_order order;
    enum graph_key key;
    enum graph_value value;
    double threshold;     /* in percent */
    uint64_t print_limit; /* 0: none */
    bool wants_branches;  /* the session has to add them */
    bool required;        /* a recording without stacks is an error */
};

enum report_grouping {
    GROUP_AS_RECORDED,
    GROUP_ALL,
    GROUP_NONE,
};

enum branch_mode {
    BRANCHES_AS_RECORDED,
    BRANCHES_COUNTED, /* entries are made of branches, not of samples */
    BRANCHES_IGNORED,
};

enum latency_mode {
    LATENCY_HIDDEN,
    LATENCY_IF_PARALLEL, /* beside the overhead, if the recording has switches and threads ran at
                            once */
    LATENCY_FIRST,
};

enum thread_table {
    THREADS_HIDDEN,
    THREADS_BY_EVENT,
    THREADS_RAW,
};

struct report_options {
    const char *sort; /* each of these five may be NULL */
    const char *fields;
    const char *widths;
    const char *separator;
    const char *parent;      /* a regular expression */
    const char *leaves;      /* likewise, or NULL: the functions whose callees are left out */
    const char *name_part;   /* or NULL: only entries whose functions have this in their names */
    uint64_t least_samples;  /* of an entry that is shown */
    uint64_t sorting_member; /* the event of a group that orders the entries */
    enum thread_table threads;
    bool is_hierarchy;
    bool shows_blocks; /* see blocks.h */
    bool skips_empty;  /* events of a group */
    bool has_colours;
    uint64_t time_quantum; /* in nanoseconds; 0: a tenth of a second */
    enum branch_mode branches;
    enum latency_mode latency;
    bool by_memory;     /* samples count for their weights */
    bool is_mem_report; /* with the words and columns that `perf mem` has had since 6.1 */
    bool hides_orphans; /* samples without a parent */
    bool hides_unnamed;
    bool omits_comm; /* from the default keys */
    bool full_paths;
    bool nanoseconds;
    bool has_pipeline_cycles;      /* report_write() sets it */
    bool has_retire_latency;       /* likewise: the same part of the weight, on x86 */
    bool only_tracepoints;         /* report_write() sets it; the default key is then trace */
    bool shows_wall_time;          /* report_write() sets it; that adds seconds and the state */
    struct trace_formats *formats; /* report_write() sets it */
    bool is_relative;              /* percentages leave out the samples that are hidden */
    bool children;
    bool show_samples;
    bool show_period;
    bool show_modes; /* the kernel's and the user's share */
    bool quiet;      /* no comments */
    double percent_limit;
    enum report_grouping grouping;
    struct graph_options graph;
};

/* Runs the session and prints its report. */
MUST_CHECK int report_write(struct session *session, const struct report_options *options,
                            const struct sink *sink);

/* Lists the sort keys, for a help text. */
void report_describe_keys(struct text *help);
