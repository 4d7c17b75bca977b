/*
 * Leaves the straight path in every way that a branch trace must follow. Its arguments are
 * libraries to load in turn, which are this file built with -DPLUGIN=N.
 */
#ifdef PLUGIN

int plugin(int value)
{
    for (volatile int i = 0; i < PLUGIN; i++)
        value = PLUGIN % 2 && value % 2 ? 3 * value + 1 : value / 2;
    return value;
}

#else

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

static sigjmp_buf escape;
static volatile sig_atomic_t signals_seen;
static volatile int depth_reached;
static int *volatile nowhere;

static void count_signal(int signal)
{
    (void)signal;
    signals_seen++;
}

static void escape_from_signal(int signal)
{
    siglongjmp(escape, signal);
}

static void escape_from_depth(void)
{
    siglongjmp(escape, 1);
}

static void raise_signal(void)
{
    raise(SIGUSR1);
}

__attribute__((noinline)) static void descend(int depth, void (*at_bottom)(void))
{
    if (depth)
        descend(depth - 1, at_bottom);
    else
        at_bottom();
    depth_reached = depth;
}

static void set_timer(void)
{
    signals_seen = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
}

static void take_signals(void)
{
    signal(SIGUSR1, count_signal);
    signal(SIGALRM, count_signal);
    signal(SIGTRAP, count_signal);
    signal(SIGSEGV, escape_from_signal);

    descend(100, raise_signal); /* deeper than the processor's stack of returns */
    if (!sigsetjmp(escape, 1))
        descend(10, escape_from_depth);
    if (!sigsetjmp(escape, 1))
        *nowhere = 1;

    set_timer();
    while (!signals_seen)
        continue;
    set_timer();
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    signal(SIGALRM, SIG_IGN); /* the sleep then restarts */
    set_timer();
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

static void run_odd_instructions(void)
{
#ifdef __x86_64__
    static char bytes[100000];
    char *to = bytes;
    size_t size = sizeof(bytes);

    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(1) : "memory");
    __asm__ volatile("int3");
    __asm__ volatile("sub $128, %%rsp; call 1f; 1: add $136, %%rsp" ::: "cc");
#endif
}

static void run_plugin(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    int (*plugin)(int) = library ? (int (*)(int))dlsym(library, "plugin") : NULL;

    if (!plugin)
        abort();
    plugin(27);
    dlclose(library);
}

int main(int count, char **words)
{
    take_signals();
    run_odd_instructions();
    for (int i = 1; i < count; i++)
        run_plugin(words[i]);
    return time(NULL) < 0; /* in the vdso */
}

#endif
