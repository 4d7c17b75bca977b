/* Preloaded into a recorder, this prints for how many nanoseconds each ring was paused. */
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    FD_LIMIT = 4096
};

static long long paused_at[FD_LIMIT];

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    unsigned long argument = va_arg(arguments, unsigned long);
    va_end(arguments);

    int is_timed = request == PERF_EVENT_IOC_PAUSE_OUTPUT && fd >= 0 && fd < FD_LIMIT;
    if (is_timed && (unsigned)argument)
        paused_at[fd] = now();
    int result = (int)syscall(SYS_ioctl, fd, request, argument);
    if (is_timed && !(unsigned)argument)
        dprintf(STDERR_FILENO, "paused %lld\n", now() - paused_at[fd]);
    return result;
}
