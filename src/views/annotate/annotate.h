/* The annotated functions of a recording as text, laid out as `perf annotate --stdio` does. */
#pragma once

#include "views/annotate/annotation.h"
#include "views/report/report.h"

struct percent_type {
    bool is_global; /* of the event, not of the function */
    bool by_samples;
};

struct annotate_text_options {
    struct annotate_options model;
    const char *symbol;    /* NULL for every function that has samples */
    const char *type_name; /* for annotate_write_types(); NULL for every type */
    double percent_limit;  /* the least share of a function that is shown */
    struct percent_type percent_type;
    enum report_grouping grouping;
    bool shows_samples;
    bool shows_period;
    bool shows_bytes;
    bool shows_lines; /* a summary by source line, and each hot instruction's line */
    bool full_paths;
    bool is_like_browser; /* --stdio2 */
    bool has_colours;
    bool skips_empty;   /* events of a group */
    bool skips_missing; /* a function without code is no error, and gets no note */
};

/* Runs the session and prints its functions, the hottest first. */
MUST_CHECK int annotate_write(struct session *session, const struct annotate_text_options *options,
                              const struct sink *sink);

/* Runs the session and prints the types that its samples touched, member by member. */
MUST_CHECK int annotate_write_types(struct session *session,
                                    const struct annotate_text_options *options,
                                    const struct sink *sink);

/* As annotate_write(), for a session that has run. */
MUST_CHECK int annotate_write_profile(const struct profile *profile,
                                      const struct annotate_text_options *options,
                                      const struct sink *sink);

/*
 * Yields `wanted`, which may be NULL, unless no function with samples is called that and one is
 * when its outer scopes and a compiler's suffixes are left out: then the whole name of the first.
 */
MUST_CHECK int annotate_find_name(const struct profile *profile, const char *wanted,
                                  const char **name);

/* One annotated function as text. */
struct annotation_listing {
    const struct annotate_text_options *options;
    const struct annotation *annotation;
    const struct section *section; /* its events, with their totals in the whole recording */
    const struct header *header;
};

MUST_CHECK int listing_add(const struct annotation_listing *listing, struct text *text);

/* Chooses the section's events, and starts their totals with the samples that are not selected. */
MUST_CHECK int annotate_start_section(const struct annotate_text_options *options,
                                      const struct session *session, struct section *section);

/* A column of costs shows shares, samples or periods. */
const char *annotate_cost_title(const struct annotate_text_options *options);
size_t annotate_cost_width(const struct annotate_text_options *options);
void annotate_add_cost(const struct annotate_text_options *options, struct weight cost,
                       double share, bool is_padded, struct text *text);
