/* Faults on PAGES pages in each of three places that a plain list of symbols does not show. */
#include <sys/mman.h>
#include <unistd.h>

#define INLINE static inline __attribute__((always_inline))

enum {
    PAGES = 500
};

static volatile int sink;

INLINE void touch_inlined(void)
{
    long page = getpagesize();
    volatile char *pages =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise((void *)pages, PAGES * page, MADV_NOHUGEPAGE);
    for (int i = 0; i < PAGES; i++)
        pages[i * page] = 1;
}

static __attribute__((noinline)) void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        touch_inlined();
    sink++;
}

INLINE void call_inlined(void)
{
    descend(0);
}

static __attribute__((noinline)) void beyond_the_cut(void)
{
    descend(200);
    descend(200);
    sink++;
}

int main(void)
{
    call_inlined();
    beyond_the_cut();
    return 0;
}
