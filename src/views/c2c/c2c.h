/* `c2c report`: the cache lines that CPUs take from each other, and who uses which part of them. */
#pragma once

#include "views/report/report.h"

/* The costly snoops by which lines are ranked. */
enum c2c_display {
    DISPLAY_BY_ARCH, /* peer snoops on arm64, and otherwise all HITMs */
    DISPLAY_TOTAL,
    DISPLAY_LOCAL,
    DISPLAY_REMOTE,
    DISPLAY_PEER,
};

/* What tells the rows of a line apart. */
enum c2c_field {
    COALESCE_OFFSET,
    COALESCE_PID,
    COALESCE_TID,
    COALESCE_IADDR,
    COALESCE_DSO,
    COALESCE_FIELD_COUNT,
};

/* The offset always counts, and comes first. */
struct c2c_coalescing {
    const char *typed;
    enum c2c_field order[COALESCE_FIELD_COUNT]; /* each at most once */
    unsigned count;
    bool has[COALESCE_FIELD_COUNT];
};

enum c2c_node_info {
    NODES_NAMED,
    NODES_WITH_SHARES,
    NODES_WITH_CPUS,
};

struct c2c_options {
    enum c2c_display display;
    struct c2c_coalescing coalescing;
    enum c2c_node_info node_info;
    bool only_stats;
    bool shows_all;
    bool full_symbols;
    bool hides_source;
    bool double_lines;
    struct graph_options graph;
};

/* Runs the session and prints its report. */
MUST_CHECK int c2c_write(struct session *session, const struct c2c_options *options,
                         const struct sink *sink);
