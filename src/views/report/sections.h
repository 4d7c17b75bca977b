/* Deals a profile's rows out to a section for each event or group. */
#pragma once

#include "views/report/section.h"

/* A section is at the index of its first event. */
struct sections {
    struct section **items;
    size_t count;
};

MUST_CHECK int sections_divide(const struct profile *profile, enum report_grouping grouping,
                               struct sections *sections);
void sections_release(struct sections *sections);

/* Makes the entries, in the order to show them. */
MUST_CHECK int section_prepare(struct section *section, struct labeler *labeler);

/* Adds to the totals the samples that the selection hid, which absolute percentages count. */
void section_add_mismatched(const struct session *session, const struct report_options *options,
                            struct section *section);
