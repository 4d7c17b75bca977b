/* Has an allocator of its own with few functions, since each probe takes long to remove. */
#include <stddef.h>

void *malloc(size_t size);
void free(void *block);
void *operator_new(size_t size) __asm__("_Znwm");

void *malloc(size_t size)
{
    static char heap[4096];
    static size_t used;

    used += size;
    return heap + used - size;
}

void free(void *block)
{
    (void)block;
}

void *operator_new(size_t size)
{
    return malloc(size);
}

int main(void)
{
    free(malloc(16));
    return !operator_new(32);
}
