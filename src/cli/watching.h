/* For the commands that show either a recording or what happens now. */
#pragma once

#include "cli/command.h"
#include "cli/input.h"
#include "cli/recording.h"

extern const struct flag watch_input_flags[]; /* -i and -f, into a struct session_options */
extern const struct flag watch_ring_flags[];  /* -m, into a struct record_options */

#define WATCH_DUMP_FLAG(offset)                                      \
    {                                                                \
        'D', "dump-raw-trace", VALUE_NONE, NULL, store_bool, offset, \
            "print every record of a recording and nothing else"     \
    }

/*
 * Without a command or a target, sets the usual input. With an input, refuses the flags for
 * recording, and an `output` that would replace it. That may be NULL.
 */
MUST_CHECK int watch_choose_source(const struct record_options *record,
                                   struct session_options *reading, char *const *command,
                                   const char *output);

/* Does what -D asks for, once the source is chosen. */
MUST_CHECK int watch_dump(const struct record_options *record,
                          const struct session_options *reading, char *const *command);
