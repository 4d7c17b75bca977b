/*
 * stat_workload N [THREADS]: each thread makes N one-byte writes to descriptor 9 and N stores to
 * `watched`. With THREADS, they say "ready" on standard output and wait for standard input to end.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SINK = 9,
    MAX_THREADS = 8,
};

volatile long watched;
static long rounds;
static long thread_count;

__attribute__((noinline)) static void *work(void *unused)
{
    char byte;
    while (thread_count && read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    for (long i = 0; i < rounds; i++)
        watched = write(SINK, "x", 1);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];

    rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    long count = thread_count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (count > MAX_THREADS || dup2(open("/dev/null", O_WRONLY), SINK) < 0)
        return 1;
    for (long i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    if (count && write(STDOUT_FILENO, "ready\n", 6) < 0)
        return 1;
    work(NULL);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
