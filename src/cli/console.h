/* The command's own use of standard output and standard error. */
#pragma once

#include "base/file.h"
#include "base/notify.h"

/* Prints notes, and shows progress on a terminal once work has taken a second. */
extern const struct notifier console_notifier;

extern const struct sink console_stdout;

/* Prints "perk: MESSAGE" on standard error, with control characters made visible. */
void console_complain(const char *message);

/* Drops notes and progress from now on. */
void console_be_quiet(void);
bool console_is_quiet(void);
