/* Two processes of two threads each. They recurse, and spend their time in an inlined function. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static volatile _Thread_local unsigned sink;

__attribute__((always_inline)) static inline void inlined_loop(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        sink = sink * 3 + i;
}

FRAME static void host(unsigned rounds)
{
    inlined_loop(rounds);
}

FRAME static void recurse(unsigned depth)
{
    if (depth)
        recurse(depth - 1);
    host(1000000 * (depth + 1));
    sink++;
}

FRAME static void *work(void *name)
{
    prctl(PR_SET_NAME, name);
    recurse(5);
    sink++;
    return NULL;
}

int main(void)
{
    pid_t child = fork();
    pthread_t thread;

    if (child < 0 || pthread_create(&thread, NULL, work, (char[]){"second"}) != 0)
        return 1;
    recurse(4);
    pthread_join(thread, NULL);
    return child && waitpid(child, NULL, 0) != child;
}
