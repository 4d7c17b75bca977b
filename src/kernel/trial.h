/* Finds out whether something can be measured by opening it, and closing it again. */
#pragma once

#include "base/text.h"
#include "kernel/policy.h"

struct trial {
    const char *event;
    uint64_t sample_type; /* 0 to count */
    size_t ring_size;     /* mapped once for each CPU, if not 0 */
    bool whole_cpu;       /* and not this thread */
};

/* Settles for no other event or level. A failure's message has the cause and the fix. */
MUST_CHECK int trial_run(const struct trial *trial, const struct policy *policy);

/* Alone, in this thread's user space. A period of 0 counts. Sets no message. */
MUST_CHECK int trial_open(const struct event_spec *spec, uint64_t sample_period);

/* Whether this thread can count the event on at least one kind of core. */
bool trial_finds_counter(const char *event);

/* Adds a line for each ability. Yields 1 if the user can at least sample a program, or else 0. */
MUST_CHECK int checkup_run(const struct policy *policy, struct text *report);
