/*
 * A trace has the same few lines over and over. Its heading changes only with the time or the
 * thread, and the rest depends only on the branch, so a line is two copies.
 */
#pragma once

#include "views/script/rendered.h"
#include "views/script/selection.h"

#define HEADING_FIELDS (FIELD(FLAGS) - 1)

/* A plan repeats only if it has no others. */
#define REPEATING_FIELDS                                                              \
    (HEADING_FIELDS | FIELD(FLAGS) | FIELD(CALLINDENT) | FIELD(ADDR) | PLACE_FIELDS | \
     INSTRUCTION_FIELDS | FIELD(IPC))

struct line;

/* A zeroed one is empty. */
struct repeats {
    struct heading_key {
        const void *thread_label;
        uint64_t time;
        uint64_t period;
        uint64_t ids;
        uint64_t origin;
        uint64_t cpu;
    } heading_key;
    struct rendered heading_piece;
    struct rendered_cache heading;

    struct tail *tails; /* a hash table in which a newcomer evicts */
    struct rendered_cache tail_texts;
};

void repeats_release(struct repeats *repeats);

/* Prints a whole line. It resolves the sample's ip by itself. */
MUST_CHECK int repeats_print(const struct line *line);
