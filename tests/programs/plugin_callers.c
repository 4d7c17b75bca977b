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

/* Otherwise the stack may grow, with a fault, at a depth where the chain is still whole. */
static __attribute__((noinline)) void grow_stack(void)
{
    volatile char room[16 << 10];

    for (size_t i = 0; i < sizeof(room); i++)
        room[i] = 0;
}

int main(void)
{
    grow_stack();
    call_inlined();
    beyond_the_cut();
    return 0;
}
