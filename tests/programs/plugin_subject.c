/* Few enough instructions to step through: one long call among short ones. It starts at main. */
#include <sys/syscall.h>

#define FRAME __attribute__((noinline))

static volatile unsigned sink;

FRAME static void leaf(void)
{
    sink++;
}

FRAME static void slow(void)
{
    for (int i = 0; i < 500; i++)
        leaf();
}

int main(void)
{
    leaf();
    slow();
    leaf();
    __asm__ volatile("syscall" : : "a"(SYS_exit), "D"(0));
}
