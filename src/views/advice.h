/* What a view suggests when it has nothing to show. */
#pragma once

#include "format/header.h"

static inline const char *advice_for_more_samples(const struct header *header)
{
    bool has_trace = header_has_feature(header, FEATURE_AUXTRACE);

    vec_each(event, &header->events)
        has_trace |= (*event)->is_synthesized;
    return has_trace ? "--itrace=i100i makes one of every 100 instructions in its trace"
                     : "record for longer, or sample more often with -F";
}
