/* What `mem report` takes over from `report`. */
#pragma once

#include "cli/browser/browse.h"
#include "cli/flags/entry.h"
#include "cli/input.h"

struct report_command_options {
    struct session_options input;
    struct report_options report;
    struct annotate_text_options annotation;
    struct header_options header;
    bool dumps;
    bool shows_stats;
    bool shows_tasks;
    bool shows_mappings;
    bool inverted;
    bool shows_threads;
    bool has_raw_threads;
    enum output_choice output;
};

extern const struct flag common_report_flags[];

#define IN_REPORT(member) offsetof(struct report_command_options, member)

/* The groups of flags of a command whose options start with those above. `own` is in the middle. */
#define REPORT_FLAG_GROUPS(own)                                                                    \
    (const struct flag_group[])                                                                    \
    {                                                                                              \
        {input_flags, IN_REPORT(input)}, {session_flags, IN_REPORT(input)},                        \
            {hybrid_flags, IN_REPORT(input)}, {output_choice_flags, IN_REPORT(output)},            \
            {entry_flags, IN_REPORT(report)}, {common_report_flags, 0}, {own, 0},                  \
            {annotation_flags, IN_REPORT(annotation)}, {header_flags, IN_REPORT(header)},          \
            {report_selection_flags, IN_REPORT(input)}, {event_selection_flags, IN_REPORT(input)}, \
            {weight_flags, IN_REPORT(input)}, {idle_flags, IN_REPORT(input)},                      \
            {sequence_flags, IN_REPORT(input)}, {raw_trace_flags, IN_REPORT(input)},               \
            {naming_flags, 0}, {plugin_flags, IN_REPORT(input)},                                   \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

/* Opens the recording, and shows it as text or in the browser. */
MUST_CHECK int report_command_run(struct report_command_options *options);
