/*
 * Linked into a program, makes one of its calls fail. sweep.py drives it.
 *
 * A call is known by its stack and by how many calls with that stack came before, which does not
 * depend on what other threads do meanwhile. FAULT="STACK NTH ERRNO" picks one; errno 0 cuts a
 * write short. Without FAULT, every call is listed. The list, and how the run went, go to
 * FAULT_LOG.
 */
#include <perk/hooks.h>

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

/* A sanitizer allocates while it starts, before its checks can run. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))
#define INTERPOSED UNCHECKED __attribute__((visibility("default"), noinline))

enum {
    MAX_FRAMES = 48,
    MAX_DESCRIPTORS = 256,
    PAGE_MASK = 0xfff,
};

extern const char __executable_start[], etext[];
ssize_t __real_write(int fd, const void *bytes, size_t size);

static atomic_bool is_armed;
static pid_t own_pid; /* a child, such as the guard of the probes, is left alone */
static int log_fd;
static unsigned long chosen_stack;
static unsigned long chosen_nth;
static int chosen_errno;
static atomic_ulong calls_of_chosen;

struct stack {
    long frames[MAX_FRAMES]; /* offsets in the program; negative for a shared library's */
    int count;
    unsigned long hash;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct stack *stack = argument;
    uintptr_t address = _Unwind_GetIP(context);
    bool is_own = address >= (uintptr_t)__executable_start && address < (uintptr_t)etext;
    long frame =
        is_own ? (long)(address - (uintptr_t)__executable_start) : ~(long)(address & PAGE_MASK);

    stack->hash = (stack->hash ^ (unsigned long)frame) * 0x100000001b3;
    stack->frames[stack->count++] = frame;
    return stack->count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void log_line(const char *line)
{
    if (__real_write(log_fd, line, strlen(line)) < 0)
        abort();
}

static void log_call(const char *name, const struct stack *stack)
{
    char line[64 + MAX_FRAMES * 24];
    char *end = line + sprintf(line, "call %s %lu", name, stack->hash);

    for (int i = 0; i < stack->count; i++)
        end += sprintf(end, " %ld", stack->frames[i]);
    memcpy(end, "\n", 2);
    log_line(line);
}

static __attribute__((noinline)) bool is_chosen(const char *name)
{
    struct stack stack = {0};

    _Unwind_Backtrace(add_frame, &stack);
    if (!chosen_stack)
        log_call(name, &stack);
    if (stack.hash != chosen_stack || calls_of_chosen++ != chosen_nth)
        return false;
    is_armed = false;
    log_line("injected\n");
    errno = chosen_errno;
    return true;
}

#define FAILS(name) (is_armed && getpid() == own_pid && is_chosen(name))

/* Defined here rather than wrapped, so that the calls of shared libraries come too. */
#define ALLOCATOR(name, parameters, arguments)                                          \
    void *__interceptor_##name parameters __attribute__((weak, visibility("default"))); \
    void *__libc_##name parameters;                                                     \
    INTERPOSED void *name parameters                                                    \
    {                                                                                   \
        if (FAILS("allocation"))                                                        \
            return NULL;                                                                \
        return (__interceptor_##name ?: __libc_##name)arguments;                        \
    }

ALLOCATOR(malloc, (size_t size), (size))
ALLOCATOR(calloc, (size_t nmemb, size_t size), (nmemb, size))
ALLOCATOR(realloc, (void *ptr, size_t size), (ptr, size))

/* A sanitizer's own versions of the next three would not come by the above. */
INTERPOSED void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(nmemb, size, &total) ? NULL : realloc(ptr, total);
}

INTERPOSED char *strndup(const char *string, size_t n)
{
    size_t length = strnlen(string, n);
    char *copy = calloc(1, length + 1);
    return copy ? memcpy(copy, string, length) : NULL;
}

INTERPOSED char *strdup(const char *s)
{
    return strndup(s, strlen(s));
}

/* tracefs takes a line whole or not at all. */
static const char *kind_of_write(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == TRACEFS_MAGIC ? "file" : "write";
}

/* Each needs its --wrap in tests/faults/CMakeLists.txt. */
#define DECLARE_WRAPPED(type, name, parameters) \
    type __real_##name parameters;              \
    type __wrap_##name parameters

#define WRAPPED(kind, type, name, parameters, arguments, failed) \
    DECLARE_WRAPPED(type, name, parameters);                     \
    type __wrap_##name parameters                                \
    {                                                            \
        return FAILS(kind) ? (failed) : __real_##name arguments; \
    }

WRAPPED("allocation", void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size),
        NULL)
WRAPPED("allocation", void *, mmap64,
        (void *at, size_t size, int protection, int flags, int fd, off_t offset),
        (at, size, protection, flags, fd, offset), MAP_FAILED)
WRAPPED("task", int, pthread_create,
        (pthread_t * thread, const pthread_attr_t *attr, void *(*run)(void *), void *argument),
        (thread, attr, run, argument), errno)
WRAPPED("task", pid_t, fork, (void), (), -1)
WRAPPED(kind_of_write(fd), ssize_t, write, (int fd, const void *bytes, size_t size),
        (fd, bytes, size), errno ? -1 : __real_write(fd, bytes, (size + 1) / 2))
WRAPPED("write", ssize_t, pwrite64, (int fd, const void *bytes, size_t size, off_t offset),
        (fd, bytes, size, offset), errno ? -1 : __real_pwrite64(fd, bytes, (size + 1) / 2, offset))
WRAPPED("file", int, fallocate64, (int fd, int mode, off_t offset, off_t size),
        (fd, mode, offset, size), -1)
WRAPPED("file", int, mkdir, (const char *path, mode_t mode), (path, mode), -1)
WRAPPED("file", int, rename, (const char *from, const char *to), (from, to), -1)
WRAPPED("file", int, symlink, (const char *from, const char *to), (from, to), -1)
WRAPPED("file", int, linkat, (int from_fd, const char *from, int to_fd, const char *to, int flags),
        (from_fd, from, to_fd, to, flags), -1)

/* As on NFS, where the failure of a write can come this late. */
DECLARE_WRAPPED(int, close, (int fd));
int __wrap_close(int fd)
{
    struct stat status;
    bool was_written = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                       (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    int result = __real_close(fd);

    return was_written && FAILS("file") ? -1 : result;
}

#define HOOK(type, name, parameters, arguments)                                   \
    static type hook_##name parameters                                            \
    {                                                                             \
        return FAILS("hook:" #name) ? -errno : perk_real_hooks()->name arguments; \
    }
#define IOCTL_HOOK(name, type) HOOK(int, name, (void *user, int fd, type value), (user, fd, value))

/* What is asked of a whole CPU is opened for this thread, so nothing measures the machine. */
HOOK(int, perf_event_open,
     (void *user, struct perf_event_attr *attr, pid_t pid, int cpu, int group, unsigned long flags),
     (user, attr, pid == -1 ? 0 : pid, cpu, group, flags))
IOCTL_HOOK(enable, unsigned)
IOCTL_HOOK(disable, unsigned)
IOCTL_HOOK(refresh, int)
IOCTL_HOOK(reset, unsigned)
IOCTL_HOOK(period, uint64_t)
IOCTL_HOOK(set_output, int)
IOCTL_HOOK(set_filter, const char *)
IOCTL_HOOK(id, uint64_t *)
IOCTL_HOOK(set_bpf, int)
IOCTL_HOOK(pause_output, uint32_t)
IOCTL_HOOK(query_bpf, struct perf_event_query_bpf *)
IOCTL_HOOK(modify_attributes, struct perf_event_attr *)
HOOK(ssize_t, read, (void *user, int fd, void *buffer, size_t size), (user, fd, buffer, size))
HOOK(int, mmap, (void *user, int fd, size_t size, int protection, uint64_t offset, void **address),
     (user, fd, size, protection, offset, address))
HOOK(int, munmap, (void *user, void *address, size_t size), (user, address, size))
HOOK(int, poll, (void *user, struct pollfd *fds, nfds_t count, int timeout_ms),
     (user, fds, count, timeout_ms))

/* Linux frees the descriptor whatever close() returns. */
static int hook_close(void *user, int fd)
{
    int result = perk_real_hooks()->close(user, fd);
    return FAILS("hook:close") ? -errno : result;
}

static const struct perk_hooks hooks = {
    .size = sizeof(hooks),
    .perf_event_open = hook_perf_event_open,
    .enable = hook_enable,
    .disable = hook_disable,
    .refresh = hook_refresh,
    .reset = hook_reset,
    .period = hook_period,
    .set_output = hook_set_output,
    .set_filter = hook_set_filter,
    .id = hook_id,
    .set_bpf = hook_set_bpf,
    .pause_output = hook_pause_output,
    .query_bpf = hook_query_bpf,
    .modify_attributes = hook_modify_attributes,
    .read = hook_read,
    .close = hook_close,
    .mmap = hook_mmap,
    .munmap = hook_munmap,
    .poll = hook_poll,
};

static int count_descriptors(void)
{
    int count = 0;

    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

DECLARE_WRAPPED(int, main, (int count, char **arguments));
int __wrap_main(int count, char **arguments)
{
    char *fault = getenv("FAULT");
    char line[64];

    if (fault) {
        chosen_stack = strtoul(fault, &fault, 10);
        chosen_nth = strtoul(fault, &fault, 10);
        chosen_errno = (int)strtol(fault, NULL, 10);
    }
    log_fd = open(getenv("FAULT_LOG") ?: "", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log_fd < 0 || perk_set_thread_hooks(&hooks) < 0)
        abort();

    own_pid = getpid();
    is_armed = true;
    int status = __real_main(count, arguments);
    is_armed = false;

    bool has_child = waitpid(-1, NULL, WNOHANG) >= 0;
    bool has_guard = waitpid(-1, NULL, WNOHANG | __WCLONE) >= 0; /* it stays while its probes do */
    sprintf(line, "returned %d %d %d\n", count_descriptors(), has_child, has_guard);
    log_line(line);
    return status;
}
