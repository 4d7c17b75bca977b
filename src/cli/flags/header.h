/* The flags with which `report` and `script` show a recording's header. */
#pragma once

#include "cli/flags.h"
#include "session/session.h"

struct header_options {
    bool shows_header;
    bool shows_only_header;
    bool with_topology;
};

extern const struct flag header_flags[];

/* Prints the header, if the flags ask for it. */
MUST_CHECK int header_show(const struct header_options *options, const struct session *session);
