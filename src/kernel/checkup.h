/* What this machine and this user can measure, and the fix for what they cannot. */
#pragma once

#include "base/text.h"
#include "kernel/policy.h"

/* Adds a line for each ability. Yields 1 if the user can at least sample a program, or else 0. */
MUST_CHECK int checkup_run(const struct policy *policy, struct text *report);
