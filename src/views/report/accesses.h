/* The samples of a memory recording, one on each line, as `perf mem report -D` lists them. */
#pragma once

#include "session/session.h"

struct access_list_options {
    const char *separator; /* NULL for a space */
    bool hides_unnamed;
    bool shows_physical_addresses;
    bool shows_page_sizes;
};

/* Runs the session. */
MUST_CHECK int access_list_write(struct session *session, const struct access_list_options *options,
                                 const struct sink *sink);
