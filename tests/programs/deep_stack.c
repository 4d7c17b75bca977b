/* Spins under about 20 KiB of stack. Its last call never returns and ends its function. */
#include <stdlib.h>
#include <time.h>

__attribute__((noinline, noreturn)) static void spin_and_exit(void)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    exit(0);
}

__attribute__((noinline)) static int descend(int depth)
{
    volatile char padding[1000];

    padding[0] = 0;
    if (depth == 1)
        spin_and_exit();
    return (depth > 1 ? descend(depth - 1) : 0) + padding[0];
}

int main(void)
{
    return descend(20);
}
