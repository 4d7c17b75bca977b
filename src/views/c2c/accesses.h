/* Turns samples into accesses on the workers, so that little is left for the one that sums. */
#pragma once

#include "views/c2c/lines.h"

struct c2c_access {
    struct c2c_row_key key;
    uint64_t row_hash;
    uint64_t source; /* with the bits of counts.h */
    uint64_t address;
    uint64_t physical;
    uint64_t weight;
    uint64_t period;
    const struct thread_label *thread;
    struct location *location;
    const struct linked_line *linked; /* NULL unless it can be a snoop */
    int16_t cpu;                      /* -1 if it is not known */
    int16_t memory_node;
};

/*
 * Runs the session, and sends arrays of accesses to the sink in time order. It fills in the lines'
 * links and stacks.
 */
MUST_CHECK int c2c_read_accesses(struct c2c_lines *lines, struct sink sink);
