/* The letters that follow an event or a group, as in cycles:upp. */
#pragma once

#include "kernel/event_syntax.h"

enum {
    MAX_PRECISION = 3
};

bool looks_like_modifiers(const char *letters);

/* The name of an event with one more modifier. NULL for want of memory. */
MUST_CHECK char *name_with_modifier(const char *name, char letter);

/* Adds to those applied before. `is_leader` is false for a group's modifiers on a member. */
MUST_CHECK int modifiers_apply(struct event_spec *spec, const char *letters, bool is_leader);
