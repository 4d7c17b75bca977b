/* Burns CPU under known stacks in the main thread, a second thread, a child and the vdso. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static NOINLINE void burn(void)
{
    for (volatile long i = 0; i < 80000000; i++)
        continue;
}

static NOINLINE void in_main(void)
{
    burn();
}

static NOINLINE void in_child(void)
{
    prctl(PR_SET_NAME, "child");
    burn();
}

static NOINLINE void *in_thread(void *argument)
{
    prctl(PR_SET_NAME, "thread");
    burn();
    return argument;
}

static NOINLINE void in_vdso(void)
{
    struct timespec now;
    for (int i = 0; i < 2000000; i++)
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

int main(void)
{
    if (fork() == 0) {
        in_child();
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    in_main();
    in_vdso();
    pthread_join(thread, NULL);
    wait(NULL);
    return 0;
}
