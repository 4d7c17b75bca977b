/* crowd THREADS MS KIB: each thread spins for MS of CPU time, under KIB of stack. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static long milliseconds, depth;
static pthread_barrier_t all_started;

__attribute__((noinline)) static void spin(void)
{
    for (struct timespec now = {0}; now.tv_sec * 1000 + now.tv_nsec / 1000000 < milliseconds;) {
        for (volatile int i = 0; i < 50000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    }
}

__attribute__((noinline)) static void *member(void *unused)
{
    size_t size = 1024 * (size_t)depth + 1;
    volatile char *padding = __builtin_alloca(size);

    /* The kernel's copy ends at the first page that is not there. */
    for (size_t i = 0; i < size; i++)
        padding[i] = 0;
    pthread_barrier_wait(&all_started);
    spin();
    padding[0] = 1;
    return unused;
}

int main(int argc, char **argv)
{
    static pthread_t threads[1000];
    int count = argc == 4 ? atoi(argv[1]) : 0;

    if (count < 1 || count > 1000)
        return 2;
    milliseconds = atol(argv[2]);
    depth = atol(argv[3]);
    pthread_barrier_init(&all_started, NULL, count);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, member, NULL) != 0)
            return 1;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
