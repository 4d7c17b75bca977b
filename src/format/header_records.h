/* Completes a header from its features, and from the records that a pipe sends in their place. */
#pragma once

#include "format/header.h"

/* Whether the record says what a file's header would. */
bool is_header_record(const struct record *record);

/* Takes in what a record says of the header, if anything. `payload` is what follows the record. */
MUST_CHECK int header_absorb(struct header *header, const struct record *record,
                             const void *payload, size_t payload_size);

/* Gives the events the names, ids and groups that the features hold, and each a name. */
MUST_CHECK int header_describe_events(struct header *header);

/* Gives each event the leader that FEATURE_GROUP_DESC names. */
void header_apply_groups(struct header *header);
