/* A little of every kind of branch, for arm64, without a C library. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#ifndef ROUNDS
#define ROUNDS 40
#endif
#define COUNT 24
#define KEPT __attribute__((noinline, used))

static unsigned numbers[COUNT];
static volatile unsigned result;

KEPT static void call_kernel(long number)
{
#ifdef __aarch64__
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = 0;
    __asm__ volatile("svc 0\n isb" : "+r"(x0) : "r"(x8) : "memory");
#else
    (void)number;
#endif
}

KEPT static unsigned fibonacci(unsigned n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KEPT static int is_less(unsigned a, unsigned b)
{
    return a < b;
}

static int (*volatile compare)(unsigned, unsigned) = is_less;

KEPT static void sort(void)
{
    for (int i = 1; i < COUNT; i++) {
        for (int j = i; j && compare(numbers[j], numbers[j - 1]); j--) {
            unsigned moved = numbers[j];
            numbers[j] = numbers[j - 1];
            numbers[j - 1] = moved;
        }
    }
}

/* It never runs. A trace can pretend that it is the kernel's. */
KEPT void handler(void)
{
#ifdef __aarch64__
    __asm__ volatile("nop\n eret");
#endif
}

KEPT void begin(void)
{
    const long getpid = 172, exit = 93;
    unsigned random = 1;

    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++) {
            random = random * 1103515245 + 12345;
            numbers[i] = random >> 16;
        }
        sort();
        result = fibonacci(numbers[0] % 8);
        call_kernel(getpid);
    }
    call_kernel(exit);
}
