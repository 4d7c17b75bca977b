/* What a view suggests when it has nothing to show. */
#pragma once

#include "session/session.h"

/* After the run of a session that had no samples. It follows from how the file was recorded. */
const char *advice_when_empty(const struct session *session);

static inline const char *advice_for_more_samples(const struct header *header)
{
    bool has_trace = header_has_feature(header, FEATURE_AUXTRACE);

    vec_each(event, &header->events)
        has_trace |= (*event)->is_synthesized;
    return has_trace ? "--itrace=i100i makes one of every 100 instructions in its trace"
                     : "record for longer, or sample more often with -F";
}
