/* How the library calls the kernel: through the calling thread's hooks. */
#pragma once

#include "base/error.h"
#include "base/thread_hooks.h"

#include <unistd.h>

/* clang-format off */
#define EACH_HOOK(X) \
    X(perf_event_open) X(enable) X(disable) X(refresh) X(reset) X(period) X(set_output) \
    X(set_filter) X(id) X(set_bpf) X(pause_output) X(query_bpf) X(modify_attributes) X(read) \
    X(close) X(mmap) X(munmap) X(poll)
/* clang-format on */

const struct perk_hooks *hooks_current(void);

/* Yields what the hook returns. Sets no failure message. */
#define KERNEL_CALL(member, ...)                                              \
    ({                                                                        \
        const struct perk_hooks *called = hooks_current();                    \
        called->member ? called->member(called->user, __VA_ARGS__) : -ENOSYS; \
    })

/* KERNEL_CALL(read), without the table's indirect call while no hooks are set. */
static inline ssize_t hooks_read(int fd, void *buffer, size_t size)
{
    if (UNLIKELY(thread_hooks.size))
        return KERNEL_CALL(read, fd, buffer, size);

    ssize_t result = read(fd, buffer, size);
    return result < 0 ? -errno : result;
}

/* Sets the message "cannot ACTION: CAUSE" for a hook's failure, and returns that. */
static inline int kernel_failure(int result, const char *action)
{
    errno = -result;
    return failure_errno("cannot %s", action);
}
