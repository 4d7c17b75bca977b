/* Turns a header into the records that stand for it in a stream, none larger than a record can be.
 */
#pragma once

#include "base/notify.h"
#include "base/text.h"
#include "format/header.h"

/* What a stream has been told. It starts zeroed. */
struct stream_header {
    bool has_begun;
    size_t sent_events;
    uint64_t sent_features[FEATURE_LIMIT]; /* a hash of each, or 0 */
};

/* Adds to `out` the start of the stream, or at later calls whatever has changed. */
void stream_header_encode(struct stream_header *stream, const struct header *header,
                          const struct notifier *notifier, struct text *out);
