/* Runs code that may crash or hang in a child process, to learn whether it does. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* What it does to memory is lost, so it need not free anything. False with ENOMEM fails the run. */
typedef bool quarantined_attempt(void *context, size_t index);

/* Sets passed[index] if the attempt returned true. It takes one child, and one for each crash. */
MUST_CHECK int quarantine_run(quarantined_attempt *attempt, void *context, size_t count,
                              bool *passed);
