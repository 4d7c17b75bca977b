/* Which events to synthesize from a hardware trace: the letters of perf's --itrace. */
#pragma once

#include "base/error.h"

enum itrace_unit {
    ITRACE_INSTRUCTIONS,
    ITRACE_TICKS,
    ITRACE_NANOSECONDS,
};

/* A zeroed one asks for the view's default. A decoder ignores what its trace cannot tell. */
struct itrace_options {
    bool is_chosen;
    bool is_off;               /* --no-itrace */
    bool instructions;         /* i */
    bool cycles;               /* y */
    bool branches;             /* b, c or r */
    bool only_calls;           /* c; with the next, both kinds */
    bool only_returns;         /* r */
    bool transactions;         /* x */
    bool ptwrites;             /* w */
    bool power_events;         /* p */
    bool other_events;         /* o: those that were recorded with aux-output */
    bool interrupts;           /* I */
    bool first_level_cache;    /* f */
    bool last_level_cache;     /* m */
    bool tlb;                  /* t */
    bool remote_accesses;      /* a */
    bool memory;               /* M */
    bool errors;               /* e */
    bool hides_overflows;      /* e-o */
    bool hides_losses;         /* e-l */
    bool logs;                 /* d */
    bool logs_all_records;     /* d+a */
    bool logs_no_records;      /* d-a */
    bool logs_only_errors;     /* d+e */
    bool logs_to_output;       /* d+o */
    bool approximates_ipc;     /* A */
    bool ignores_time;         /* Z */
    bool has_kernel_time;      /* T: the trace's timestamps are the kernel's times as they are */
    uint8_t quickness;         /* q or qq */
    const struct sink *output; /* for d+o; the caller's */
    enum itrace_unit unit;
    uint64_t period;
    uint64_t callchain_size;         /* g; 0 for none, as for the next three */
    uint64_t last_branch_size;       /* l */
    uint64_t added_callchain_size;   /* G */
    uint64_t added_last_branch_size; /* L */
    uint64_t skipped;                /* s */
};

/* What a bare --itrace means to `inject`: every kind of event. */
#define ITRACE_ALL_EVENTS "ibxwpoIefmtaM"

/* `letters` may be NULL, as for a bare --itrace. */
MUST_CHECK int itrace_options_parse(struct itrace_options *options, const char *letters);

/* What perf does unless told: calls for a view that lists samples, and a profile for any other. */
struct itrace_options itrace_defaults(bool lists_samples);
