/* A report's section, as far as it is in focus: the same entries, columns and sums as in text. */
#pragma once

#include "views/browse/focus.h"
#include "views/report/graph.h"
#include "views/report/table.h"

#define FIRST_SECTION SIZE_MAX

struct listing_request {
    const struct report_options *options; /* after report_fit() */
    const struct focus *focus;
    size_t section;   /* the index of its first event, or FIRST_SECTION */
    bool is_relative; /* percentages are of what is in focus */
};

struct listing {
    struct report_options options;
    struct layout layout;
    struct labeler labeler;
    struct section *section; /* its totals are what percentages are of */
    struct table table;
    uint64_t summed_id;    /* of the part of the focus that the sums depend on */
    struct weight *totals; /* for each event */
    VEC(size_t) sections;  /* those to choose from */
    size_t section_number; /* the place of this one among them */

    /* After listing_narrow(). */
    VEC(const struct profile_row *) rows;
    VEC(const struct entry *) entries;
    struct weight *in_focus; /* for each event */
};

/* Sums and orders the entries. The listing refers to the profile. */
MUST_CHECK int listing_new(const struct profile *profile, const struct listing_request *request,
                           struct listing **listing);
void listing_free(struct listing *listing);
DEFINE_AUTO(listing)

/* Whether its sums will do for the request. Only limits may differ among the options. */
bool listing_serves(const struct listing *listing, const struct listing_request *request);

/* Applies a request that the listing serves. This is far quicker than summing. */
MUST_CHECK int listing_narrow(struct listing *listing, const struct listing_request *request);

/* `node` is in the entry's call graph, or NULL for the entry itself. */
struct line_subject listing_subject(const struct listing *listing, const struct entry *entry,
                                    const struct graph_node *node);
