/* Functions with known numbers of calls, which a probe at their start would miscount or harm. */
#include <setjmp.h>
#include <stdio.h>
#include <ucontext.h>

#if __has_attribute(noipa)
#define WHOLE static __attribute__((noipa))
#else
#define WHOLE static __attribute__((noinline))
#endif

static volatile int sink;
static ucontext_t home, fibers[2];

/* 1 call. Its first instruction is that of the loop. */
WHOLE void spins(volatile int *turns)
{
    while (--*turns)
        continue;
}

/* 102 calls, of which 100 go to a copy for these arguments. */
static __attribute__((noinline)) int copied(int factor, int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++) {
        sink += factor * i;
        sum += sink / factor;
    }
    return sum;
}

/* 100 calls, all under way at once. */
static int odd(int number);
WHOLE int even(int number)
{
    return (number ? odd(number - 1) : 1) + sink;
}

WHOLE int odd(int number)
{
    return (number ? even(number - 1) : 0) + sink;
}

/* 20 calls, which return in another order than a stack would have. */
WHOLE void yields(int fiber)
{
    swapcontext(&fibers[fiber], &home);
    sink++;
}

static void run_fiber(int fiber)
{
    for (int i = 0; i < 10; i++)
        yields(fiber);
}

/* 1 call. It must see the address that its caller left. */
WHOLE void *return_address(void)
{
    return __builtin_return_address(0);
}

/* 1 call each. The first ends with a jump to the C library, and the second with one to the first.
 */
WHOLE int prints(const char *line)
{
    return puts(line);
}

WHOLE int hands_on(const char *line)
{
    return prints(line + 1);
}

int main(int count, char **words)
{
    static char stacks[2][1 << 16];
    int (*volatile pointer)(int, int) = copied;
    volatile int turns = 1000;
    jmp_buf place;

    (void)words;
    spins(&turns);
    for (int i = 0; i < 100; i++)
        copied(7, 3);
    pointer(count, count);
    pointer(count, count);
    even(199);
    for (int i = 0; i < 2; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof(stacks[i])};
        fibers[i].uc_link = &home;
        makecontext(&fibers[i], (void (*)(void))run_fiber, 1, i);
    }
    for (int i = 0; i < 22; i++)
        swapcontext(&home, &fibers[i % 2]);
    if (!setjmp(place))
        longjmp(place, 1);

    hands_on((unsigned long)return_address() - (unsigned long)main < 1 << 16 ? " done" : " fooled");
    return 0;
}
