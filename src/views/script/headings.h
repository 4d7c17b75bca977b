/*
 * The start of a line changes little while the thread and the second stay the same. So it is
 * rendered once, and each copy gets its own fraction of the second and its own period.
 */
#pragma once

#include "views/rendered.h"
#include "views/script/selection.h"

#define HEADING_FIELDS (FIELD(FLAGS) - 1)

struct line;

/* A zeroed one is empty. */
struct headings {
    struct heading *slots; /* a hash table in which a newcomer evicts */
    struct rendered_cache texts;
};

void headings_release(struct headings *headings);

/* Forgets all, as the label of an event has changed. */
void headings_clear(struct headings *headings);

/* Prints the line's HEADING_FIELDS. */
MUST_CHECK int heading_print(const struct line *line);
