/*
 * Events that fire at a function of the kernel. As with uprobes.h, the attr is that of the kernel's
 * kprobe PMU, and what is opened is a probe of tracefs, which threads and children inherit.
 */
#pragma once

#include "kernel/event_syntax.h"

/* The length of the [MODULE:]FUNCTION[+OFFSET] that starts `text`. Modifiers may follow it. */
size_t kprobe_place_length(const char *text);

/* Adds the probe of the last of `specs`, which has its PMU and its terms. */
MUST_CHECK int kprobe_add(struct event_specs *specs, const char *text, bool on_return);
