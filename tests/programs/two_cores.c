/* Spins for 30 ms on CPU 0, and then for 90 ms on CPU 1. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sched.h>
#include <time.h>

static long milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((always_inline)) static inline int spin(int cpu, long length)
{
    cpu_set_t only = {0};

    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof(only), &only) < 0)
        return 1;
    for (long end = milliseconds() + length; milliseconds() < end;) {
        for (volatile int i = 0; i < 200000; i++)
            continue;
    }
    return 0;
}

__attribute__((noinline)) static int on_first(void)
{
    return spin(0, 30);
}

__attribute__((noinline)) static int on_second(void)
{
    return spin(1, 90);
}

int main(void)
{
    return on_first() + on_second();
}
