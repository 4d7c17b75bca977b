/* The inside of a session, for the files of this folder. */
#pragma once

#include "format/reader.h"
#include "session/machine.h"
#include "session/session.h"

struct session {
    struct session_options options;
    char *kernel_release;
    struct reader *reader;
    struct machine machine;
    struct intern_table locations;
    struct session_totals totals;
    bool has_run;
};
