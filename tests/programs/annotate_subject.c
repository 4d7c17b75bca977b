/* Calls, data and inlined code for `annotate` to name. It is never run. */
#include <string.h>
long hot(long count);
volatile long counter;
char buffer[4096];

static inline long mix(long value)
{
    return value * 31 + (value >> 3);
}

__attribute__((noinline)) static long helper(long value)
{
    return value * counter;
}

__attribute__((noinline)) long hot(long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++) {
        sum = mix(sum + i);
        counter += helper(sum);
        memset(buffer, (int)sum, (size_t)count);
    }
    return sum;
}

int main(int argc, char **argv)
{
    return (int)hot(argc) + !argv;
}
