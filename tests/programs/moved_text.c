/*
 * Copies 2 MiB of its own code to anonymous memory and puts that in the code's place, as loaders
 * for huge pages do. Then it spins there. It can be built as a program or as a library.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define SIZE ((size_t)2 << 20)

__attribute__((noinline, section(".moved"), aligned(SIZE))) static void moved_loop(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}

__asm__(".pushsection .moved, \"ax\"\n.subsection 1\n.skip 2 << 20\n.popsection");

int main(void)
{
    void *text = (void *)(uintptr_t)moved_loop;
    void *copy = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (copy == MAP_FAILED)
        return 1;
    memcpy(copy, text, SIZE);
    if (mremap(copy, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text ||
        mprotect(text, SIZE, PROT_READ | PROT_EXEC) < 0)
        return 1;
    while (clock() < CLOCKS_PER_SEC / 10)
        moved_loop();
    return 0;
}
