/*
 * Calls called() a known number of times, and prints that number. All of it runs on one CPU, where
 * the kernel switches straight from a parent to its child.
 *
 *     probe_family          in threads, children and grandchildren
 *     probe_family wait     starts threads all the while, and does the same after a line of input
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 20,
    EARLY_THREADS = 4,
};

static pthread_barrier_t start;
static atomic_bool has_started;

void called(void);
void recurses(int depth);

__attribute__((noinline)) void called(void)
{
    __asm__ volatile("");
}

__attribute__((noinline)) void recurses(int depth)
{
    if (depth > 1)
        recurses(depth - 1);
    __asm__ volatile("");
}

#ifdef __x86_64__
__asm__(".text\n.type locked, @function\nlocked: lock incl (%rdi)\nret\n.size locked, .-locked");
#endif

static void *call(void *unused)
{
    called();
    return unused;
}

static void *idle(void *unused)
{
    usleep(2000);
    return unused;
}

static void in_thread(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    pthread_join(thread, NULL);
}

/* Makes 3 * ROUNDS calls. */
static void raise_family(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        in_thread(call);
        pid_t child = fork();
        if (child == 0) {
            called();
            _exit(0);
        }
        waitpid(child, NULL, 0);
        called();
    }
}

static void *wait_and_raise(void *unused)
{
    while (!has_started)
        in_thread(idle);
    pthread_barrier_wait(&start);
    raise_family();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[EARLY_THREADS];
    int early = argc > 1 && argv[1][0] == 'w' ? EARLY_THREADS : 0;
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    if (early) {
        pthread_barrier_init(&start, NULL, early);
        for (int i = 0; i < early; i++)
            pthread_create(&threads[i], NULL, wait_and_raise, NULL);
        dprintf(STDOUT_FILENO, "ready\n");
        getchar();
        has_started = 1;
    }
    for (int i = 0; i < early; i++)
        pthread_join(threads[i], NULL);

    recurses(200);
    raise_family();
    if (fork() == 0) {
        raise_family();
        _exit(0);
    }
    wait(NULL);
    printf("%d\n", (early + 2) * 3 * ROUNDS);
    return 0;
}
