/* Ways to look at a recording itself rather than at its profile. Each prints as perf does. */
#pragma once

#include "session/session.h"

/* `--header`. It does not run the session. */
MUST_CHECK int inspect_header(const struct session *session, bool with_topology,
                              const struct sink *sink);

struct event_list_options {
    bool with_attrs;
    bool with_rates;
    bool in_groups;
    bool with_trace_fields;
    bool shows_zero_config; /* as perf 7.2 does, and 6.1 does not */
};

/* `evlist`. It does not run the session. */
MUST_CHECK int inspect_events(const struct session *session,
                              const struct event_list_options *options, const struct sink *sink);

/* `report --stats`, and with `dumps`, `report -D`. */
MUST_CHECK int inspect_records(struct session *session, bool dumps, const struct sink *sink);

/* `report --tasks`, and with `with_mappings`, `report --mmaps`. */
MUST_CHECK int inspect_tasks(struct session *session, bool with_mappings, const struct sink *sink);

/* `buildid-list`. */
MUST_CHECK int inspect_build_ids(struct session *session, bool only_sampled,
                                 const struct sink *sink);
