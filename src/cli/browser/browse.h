/* Chooses between the browser and text, and opens a finished recording in the browser. */
#pragma once

#include "cli/browser/browser.h"
#include "cli/flags.h"

enum output_choice {
    OUTPUT_BY_TERMINAL,
    OUTPUT_TEXT,
    OUTPUT_BROWSER,
};

/* --tui and --stdio. Their options are an enum output_choice. */
extern const struct flag output_choice_flags[];

/*
 * Returns 1 for the browser and 0 for text. `text_flag` names a flag that was given and that only
 * text can obey, or is NULL.
 */
MUST_CHECK int browse_is_wanted(enum output_choice choice, const char *text_flag);

/* The `text_flag` among the options that `report` and `top` share. */
const char *browse_flag_that_needs_text(const struct report_options *options);

/* These run the session, and return when the user quits. */
MUST_CHECK int browse_report(struct session *session, const struct report_options *options,
                             const struct annotate_text_options *annotation);
MUST_CHECK int browse_annotation(struct session *session,
                                 const struct annotate_text_options *options);
