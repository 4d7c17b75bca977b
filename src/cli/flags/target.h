/* The flags that say what to measure: -p, -t, -u, -a, -C and -G. */
#pragma once

#include "cli/flags.h"
#include "kernel/target.h"

/* Their options are a struct target_options, which the command releases. */
extern const struct flag target_flags[];

/* Says on the console if one of the flags overrides another. */
void target_flags_note_overrides(const struct target_options *options);
