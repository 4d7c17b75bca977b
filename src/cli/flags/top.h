/* The flags of `top`. */
#pragma once

#include "cli/browser/browse.h"
#include "record/recorder.h"
#include "views/live/live.h"
#include "views/report/report.h"

struct top_options {
    struct record_options record;
    struct session_options session;
    struct report_options report;
    struct annotate_text_options annotation;
    struct live_options live;
    uint64_t delay;   /* between refreshes, in nanoseconds */
    uint64_t entries; /* 0: as many as fit */
    bool wants_stacks;
    bool shows_inlines;
    enum output_choice output;
};

extern const struct flag_group top_flag_groups[];
