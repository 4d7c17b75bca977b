/* Does a fixed amount of arithmetic, and prints the wall and CPU seconds that it took. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **arguments)
{
    double start = seconds(CLOCK_MONOTONIC);
    uint64_t state = 1;

    for (uint64_t left = count > 1 ? strtoull(arguments[1], NULL, 10) : 0; left; left--)
        state = state * 6364136223846793005U + (state >> 33);
    printf("%f %f\n", seconds(CLOCK_MONOTONIC) - start, seconds(CLOCK_PROCESS_CPUTIME_ID));
    return state == 0;
}
