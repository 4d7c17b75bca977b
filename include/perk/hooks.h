/*
 * The table through which the library makes every call on a perf event, so that a test can stand
 * in for the kernel.
 *
 * Threads: hooks belong to the thread that set them. They apply to all its later calls, also on
 * events that are already open. A thread that the library starts gets those of the thread that
 * asked for the work.
 */
#ifndef PERK_HOOKS_H
#define PERK_HOOKS_H

#include <perk/base.h>

#include <linux/perf_event.h>
#include <poll.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

PERK_BEGIN_DECLARATIONS

/*
 * Each member gets `user`, then the arguments of the system call, and returns what that does,
 * except that a failure is a negative errno. A member left NULL fails with ENOSYS and never reaches
 * the kernel. To let a call through, use the same member of perk_real_hooks().
 *
 * An attr has attr->size bytes, which need not be your sizeof. The table itself never grows, so a
 * copy of one from the library is whole, and passes on the calls that later releases add.
 */
struct perk_hooks {
    size_t size; /* sizeof(struct perk_hooks) */
    void *user;

    int (*perf_event_open)(void *user, struct perf_event_attr *attr, pid_t pid, int cpu,
                           int group_fd, unsigned long flags);

    /* PERF_EVENT_IOC_*. `flags` is 0 or PERF_IOC_FLAG_GROUP. */
    int (*enable)(void *user, int fd, unsigned flags);
    int (*disable)(void *user, int fd, unsigned flags);
    int (*refresh)(void *user, int fd, int overflows);
    int (*reset)(void *user, int fd, unsigned flags);
    int (*period)(void *user, int fd, uint64_t period);
    int (*set_output)(void *user, int fd, int output_fd);
    int (*set_filter)(void *user, int fd, const char *filter);
    int (*id)(void *user, int fd, uint64_t *id);
    int (*set_bpf)(void *user, int fd, int program_fd);
    int (*pause_output)(void *user, int fd, uint32_t paused);
    int (*query_bpf)(void *user, int fd, struct perf_event_query_bpf *query);
    int (*modify_attributes)(void *user, int fd, struct perf_event_attr *attr);

    ssize_t (*read)(void *user, int fd, void *buffer, size_t size);
    int (*close)(void *user, int fd);
    /* Makes a shared mapping, stores its address and returns 0. */
    int (*mmap)(void *user, int fd, size_t size, int protection, uint64_t offset, void **address);
    int (*munmap)(void *user, void *address, size_t size);
    /* `fds` can also hold negative entries, and descriptors that are not events. */
    int (*poll)(void *user, struct pollfd *fds, nfds_t count, int timeout_ms);

    void (*reserved[12])(void); /* leave them NULL, or as they were copied */
};

/* The table that calls the kernel. Its members ignore `user`. */
PERK_API const struct perk_hooks *perk_real_hooks(void);

/*
 * Copies the table. Members past its `size` count as NULL. Returns 0, or -EINVAL if `size` cannot
 * be that of a table.
 */
PERK_API int perk_set_thread_hooks(const struct perk_hooks *hooks);

/* The same as setting perk_real_hooks(). */
PERK_API void perk_clear_thread_hooks(void);

PERK_END_DECLARATIONS

#endif
