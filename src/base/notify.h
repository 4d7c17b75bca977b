/* The library never prints. What a user should hear of goes to these callbacks. */
#pragma once

#include "base/compiler.h"

/* Either callback may be NULL, and may be called from any thread. */
struct notifier {
    void (*note)(void *context, const char *message);
    /* `total` is 0 when it is not known. `activity` is a literal, or NULL once the work ends. */
    void (*progress)(void *context, const char *activity, uint64_t done, uint64_t total);
    void *context;
};

/* `notifier` may be NULL. */
PRINTF_LIKE(2) void notify(const struct notifier *notifier, const char *format, ...);
void notify_progress(const struct notifier *notifier, const char *activity, uint64_t done,
                     uint64_t total);
