/* How the library calls the kernel: through the calling thread's hooks. */
#pragma once

#include "base/error.h"

#include <perk/hooks.h>

const struct perk_hooks *hooks_current(void);

/* Yields what the hook returns. Sets no failure message. */
#define KERNEL_CALL(member, ...)                                              \
    ({                                                                        \
        const struct perk_hooks *called = hooks_current();                    \
        called->member ? called->member(called->user, __VA_ARGS__) : -ENOSYS; \
    })

/* Sets the message "cannot ACTION: CAUSE" for a hook's failure, and returns that. */
static inline int kernel_failure(int result, const char *action)
{
    errno = -result;
    return failure_errno("cannot %s", action);
}
