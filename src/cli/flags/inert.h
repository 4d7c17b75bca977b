/* Rows for the flags of perf that leave perk nothing to do. The help of each says why. */
#pragma once

#include "cli/flags.h"

int store_nothing(void *field, struct flag_use use);
int store_always(void *field, struct flag_use use); /* refuses --no-NAME */

/* It tunes the insides of perf, and cannot change a result. */
#define INERT_FLAG(letter, name, takes, value_name, reason)                     \
    {                                                                           \
        letter, name, takes, value_name, store_nothing, 0, "no effect: " reason \
    }

/* It asks for what perk does anyway. */
#define ALWAYS_FLAG(letter, name, help)                                      \
    {                                                                        \
        letter, name, VALUE_NONE, NULL, store_always, 0, help " (always so)" \
    }

#define DEBUG_MESSAGES_FLAG \
    INERT_FLAG('v', "verbose", VALUE_NONE, NULL, "in perf it adds messages for debugging")

#define PROC_MAP_TIMEOUT_FLAG \
    INERT_FLAG(0, "proc-map-timeout", VALUE_REQUIRED, "MS", "mappings are always read to the end")
