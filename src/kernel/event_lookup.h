/* Finds what one written event stands for: a glob or a hybrid machine makes it several. */
#pragma once

#include "kernel/event_syntax.h"

/* "HEAD[/TERMS/MODIFIERS]". Without terms, the head ends with any modifiers. */
struct written_event {
    const char *whole;
    const char *head;
    const char *terms; /* or NULL */
    const char *modifiers;
};

/* What it has appended stays if it fails. */
MUST_CHECK int event_lookup(struct event_specs *specs, const struct written_event *written);
