/* The flags that choose samples. The options of each group are a struct session_options. */
#pragma once

#include "cli/flags.h"

/* The same flags, without letters and with those that each command has for them. */
extern const struct flag selection_flags[];
extern const struct flag script_selection_flags[];
extern const struct flag report_selection_flags[];
extern const struct flag flamegraph_selection_flags[];
extern const struct flag diff_selection_flags[];

/* Apart, since a command that can record has its own. */
extern const struct flag event_selection_flags[];
extern const struct flag name_selection_flags[]; /* only --comms, --dsos and --symbols */
extern const struct flag weight_flags[];
