/*
 * Stops its parent, the recorder, and fills its rings with `faults` or with `mappings`. Meanwhile
 * libsecond.so takes the place of libfirst.so, and a thread waits twice with a pause in between.
 * Each library faults on 100 pages while the recorder runs. Prints the nanoseconds of both waits.
 *
 * With -DLIBRARY=NAME, this is such a library.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void fault(int times)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (int i = 0; i < times; i++) {
        *(volatile char *)page = 1;
        madvise(page, 1, MADV_DONTNEED);
    }
    munmap(page, 1);
}

#ifdef LIBRARY
void LIBRARY(void)
{
    fault(100);
}
#else
static int wakeups[2], answers[2];
static long long waited;

static long long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void *wait_twice(void *unused)
{
    char byte = 0;
    long long start = now(CLOCK_MONOTONIC);

    pthread_setname_np(pthread_self(), "waiter");
    if (write(answers[1], &byte, 1) < 1 || read(wakeups[0], &byte, 1) < 1)
        exit(1);
    waited = now(CLOCK_MONOTONIC) - start;
    while (now(CLOCK_THREAD_CPUTIME_ID) < 200000000)
        continue;
    start = now(CLOCK_MONOTONIC);
    if (write(answers[1], &byte, 1) < 1 || read(wakeups[0], &byte, 1) < 1)
        exit(1);
    waited += now(CLOCK_MONOTONIC) - start;
    return unused;
}

static void tell(int fd)
{
    if (write(fd, "", 1) < 1)
        exit(1);
}

static void hear(int fd)
{
    if (read(fd, &(char){0}, 1) < 1)
        exit(1);
}

/* Once the file has grown three times, a whole round has begun and ended since the call. */
static void let_recorder_catch_up(void)
{
    struct stat before, after;

    for (int i = 0; i < 3 && stat("perf.data", &before) == 0; i++) {
        do {
            fault(1);
            usleep(20000);
        } while (stat("perf.data", &after) == 0 && after.st_size == before.st_size);
    }
}

static void flood(const char *kind)
{
    if (strcmp(kind, "faults") == 0) {
        fault(5000);
        return;
    }
    for (int i = 0; i < 20000; i++)
        munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

int main(int argc, char **argv)
{
    void *library = dlopen("./libfirst.so", RTLD_NOW);
    pthread_t thread;
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (argc < 2 || !library || pipe(wakeups) < 0 || pipe(answers) < 0 ||
        sched_setaffinity(0, sizeof(one), &one) < 0 ||
        pthread_create(&thread, NULL, wait_twice, NULL) != 0)
        return 1;
    void (*first)(void) = (void (*)(void))dlsym(library, "first");
    hear(answers[0]);
    let_recorder_catch_up();
    first();
    let_recorder_catch_up();

    kill(getppid(), SIGSTOP);
    usleep(50000);
    flood(argv[1]);
    dlclose(library);
    void (*second)(void) = (void (*)(void))dlsym(dlopen("./libsecond.so", RTLD_NOW), "second");
    tell(wakeups[1]);
    hear(answers[0]);
    usleep(50000);
    kill(getppid(), SIGCONT);

    let_recorder_catch_up();
    second();
    tell(wakeups[1]);
    pthread_join(thread, NULL);
    printf("%lld %s\n", waited, first == second ? "same" : "moved");
    return 0;
}
#endif
