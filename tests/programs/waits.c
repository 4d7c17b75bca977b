/*
 * Blocks in known places, and prints how long each took in nanoseconds. It leaves a child behind
 * that is still blocked, and prints its pid.
 */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static long long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

OWN_FRAME static void long_wait(void)
{
    usleep(600000);
    NO_TAIL_CALL();
}

OWN_FRAME static void naps(void)
{
    for (int i = 0; i < 100; i++)
        usleep(1000);
}

OWN_FRAME static void compute(void)
{
    for (long long end = now(CLOCK_THREAD_CPUTIME_ID) + 200000000;
         now(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

OWN_FRAME static void outlive(void)
{
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    sleep(20);
    _exit(0);
}

static void timed(const char *name, void (*function)(void))
{
    long long start = now(CLOCK_MONOTONIC);

    function();
    printf("%s %lld\n", name, now(CLOCK_MONOTONIC) - start);
}

OWN_FRAME static void *nap_thread(void *unused)
{
    timed("naps", naps);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pid_t child = fork();

    if (child == 0)
        outlive();
    printf("child %d\n", child);
    if (pthread_create(&thread, NULL, nap_thread, NULL) != 0)
        return 1;
    timed("long_wait", long_wait);
    timed("compute", compute);
    return pthread_join(thread, NULL);
}
