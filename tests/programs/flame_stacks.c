/* Spends its time in main > outer > inlined_spin, and exits with the status that it is given. */
#include <stdlib.h>

static volatile unsigned long counter;

static inline __attribute__((always_inline)) void inlined_spin(void)
{
    for (unsigned long i = 0; i < 200000000; i++)
        counter += i;
}

static __attribute__((noinline)) void outer(void)
{
    inlined_spin();
}

int main(int argc, char **argv)
{
    outer();
    return argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
}
