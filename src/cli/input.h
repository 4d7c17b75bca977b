/* What all commands that read a recording have in common. */
#pragma once

#include "cli/flags.h"
#include "session/session.h"

#define INPUT_HELP \
    "the recording, or - for standard input\n(default: a piped standard input, or perf.data)"
#define STRICT_HELP "fail if the recording is unfinished or cut short"
#define FORCE_HELP "read a file that belongs to another user"

/* The options of these groups are a struct session_options. */
extern const struct flag input_flags[];
extern const struct flag session_flags[]; /* where code is found, and how many threads work */

/* Opens the recording that the flags name: by default a piped stdin, or else perf.data. */
MUST_CHECK int input_open(const struct session_options *options, struct session **session);

/* For a word that made the command fail: if it is a recording, the message now says to use -i. */
int input_explain_word(int result, const char *word);

/* What to read without -i: a pipe on standard input, or else perf.data. */
const char *input_default(void);
