/* The command's own use of standard output and standard error. */
#pragma once

#include "base/file.h"
#include "base/notify.h"

enum {
    EXIT_USAGE = 129 /* as in perf */
};

extern const struct notifier console_notifier;

/* Between these, a terminal shows the notifier's progress once work has taken a second. */
MUST_CHECK int console_start_progress(void);
void console_end_progress(void);

extern const struct sink console_stdout;
extern const struct sink console_stderr;

/* If standard output is a terminal, the first write to it will start a pager. */
void console_use_pager(bool is_wanted);

/* Prints "perk: MESSAGE" on standard error, with control characters made visible. */
void console_complain(const char *message);

/* Does so with the failure's message, and returns `status`. */
int console_show_failure(int status);

/* Drops notes and progress from now on. */
void console_be_quiet(void);
bool console_is_quiet(void);
