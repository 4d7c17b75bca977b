/* Prints every sample, in time order, as `perf script` does. */
#pragma once

#include "session/session.h"
#include "views/script/selection.h"

struct script_options {
    struct field_selection fields;
    bool hides_stacks;
    bool nanoseconds;
    bool dumps;
    bool shows_records[RECORD_TYPE_LIMIT]; /* by type */
};

MUST_CHECK int script_print(struct session *session, const struct script_options *options,
                            struct sink sink);
