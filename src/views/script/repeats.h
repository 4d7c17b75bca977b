/*
 * A trace has the same few lines over and over. What follows the heading depends only on the
 * branch, so a line is two copies.
 */
#pragma once

#include "views/script/headings.h"

/* A plan repeats only if it has no others. */
#define REPEATING_FIELDS                                                              \
    (HEADING_FIELDS | FIELD(FLAGS) | FIELD(CALLINDENT) | FIELD(ADDR) | PLACE_FIELDS | \
     INSTRUCTION_FIELDS | FIELD(IPC))

struct line;

/* A zeroed one is empty. */
struct repeats {
    struct tail *tails; /* a hash table in which a newcomer evicts */
    struct rendered_cache tail_texts;
};

void repeats_release(struct repeats *repeats);

/* Prints a whole line. It resolves the sample's ip by itself. */
MUST_CHECK int repeats_print(const struct line *line);
