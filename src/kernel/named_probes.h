/* Probes that have a name and stay in tracefs until they are removed, in perf probe's syntax. */
#pragma once

#include "kernel/probe.h"

/* "[[GROUP:]EVENT=]PLACE [ARGUMENT]..." */
struct named_probe {
    struct probe probe; /* the caller may set its program, and the request's last part */
    char *parts;        /* what the rest points into */
    const char *group;  /* this and the next may be NULL */
    const char *event;
};

/* It is to be released even if this fails. */
MUST_CHECK int named_probe_parse(const char *text, struct named_probe *named);
void named_probe_release(struct named_probe *named);

struct probe_adding {
    struct names definitions; /* gets each site's line for tracefs */
    uint64_t most_sites;      /* 0 for any number */
    bool renames;             /* a name that is taken gets a number */
    bool is_dry;              /* nothing is written to tracefs */
};

/*
 * Each site is a tracepoint of its own, for the reason that probe_add() gives. Those that it has
 * added stay if it fails.
 */
MUST_CHECK int named_probe_add(struct named_probe *named, struct probe_adding *adding);

/* Appends the lines of tracefs for the probes that match a filter of [GROUP:]EVENT. */
MUST_CHECK int named_probes_list(const char *filter, struct names *definitions);

/* The GROUP:EVENT of such a line. */
struct formatted_path named_probe_name(const char *definition);

/* Removes the probe of each such line, and says so in `said`. */
MUST_CHECK int named_probes_remove(const struct names *definitions, struct text *said);

/* A filter is globs with !, &, | and parentheses, as in "!a* & (*b | *c)". */
MUST_CHECK int probe_filter_check(const char *filter);

/* A glob with a colon is for `full_name`. What is no filter is taken for one glob. */
bool probe_filter_matches(const char *filter, const char *name, const char *full_name);

struct probe_listing {
    const char *filter;
    bool demangles;    /* functions */
    bool with_externs; /* variables outside the function, too */
    bool with_ranges;  /* where each variable has a value */
};

/* What perf probe prints for -l, --bootconfig, -F, -V and -L. `sources` is a folder, or NULL. */
MUST_CHECK int probe_print_definitions(const struct names *definitions, struct text *out);
void probe_print_bootconfig(const struct names *definitions, struct text *out);
MUST_CHECK int probe_print_functions(struct executable *program,
                                     const struct probe_listing *listing, struct text *out);
MUST_CHECK int probe_print_variables(struct probe *probe, const struct probe_listing *listing,
                                     struct text *out);
MUST_CHECK int probe_print_lines(struct executable *program, const char *lines, const char *sources,
                                 struct text *out);
