/* Follows a recording, and finds the build-ids of the binaries that it does not list yet. */
#pragma once

#include "base/notify.h"
#include "base/text.h"
#include "format/reader.h"

struct new_build_ids;

/* Without `wants_all`, only binaries that a sample or its call chain falls in count. */
MUST_CHECK int new_build_ids_new(const struct reader *reader, bool wants_all,
                                 const struct notifier *notifier, struct new_build_ids **ids);
void new_build_ids_free(struct new_build_ids *ids);
DEFINE_AUTO(new_build_ids)

/*
 * Takes the record that the reader has just given, and adds entries of FEATURE_BUILD_ID to `out`.
 * An entry that is written before that record reaches a reader before the samples that need it
 * leave its queue.
 */
MUST_CHECK int new_build_ids_observe(struct new_build_ids *ids, const struct record *record,
                                     bool is_ordered, struct text *out);
MUST_CHECK int new_build_ids_finish(struct new_build_ids *ids, struct text *out);
