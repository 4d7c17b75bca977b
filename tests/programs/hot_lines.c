/* Each page that it touches is one fault, so the cost of each line is known. */
#include <sys/mman.h>

enum {
    PAGE = 65536
};

static volatile char *next;

static inline __attribute__((always_inline)) void touch_one(void)
{
    *next = 1; /* in touch_one </script><b>"secret" */
    next += PAGE;
}

__attribute__((noinline)) static void touch(int count)
{
    while (count--)
        touch_one(); /* calls touch_one */
}

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static void descend(int depth)
{
    if (depth)
        descend(depth - 1); /* recurses */
    else
        touch(100); /* at the bottom */
}

int main(void)
{
    next = mmap(0, 400L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)next, 400L * PAGE, MADV_NOHUGEPAGE);
    touch(300); /* directly */
    descend(3); /* through descend */
    return 0;
}
