#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

static void *checked(void *memory)
{
    if (UNLIKELY(!memory))
        failure_set_message("out of memory");
    return memory;
}

/* Faults on small pages, and the TLB misses that follow, can cost more than the work in them. */
static void *in_huge_pages(void *memory, size_t size)
{
    if (UNLIKELY(size >= HUGE_PAGE_SIZE) && memory) {
        uintptr_t start = align_up((uintptr_t)memory, (uint64_t)getpagesize());
        size_t rest = (size - (start - (uintptr_t)memory)) & -(size_t)getpagesize();
        madvise((void *)start, rest, MADV_HUGEPAGE);
    }
    return checked(memory);
}

void *mem_alloc(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *mem_zeroed(size_t count, size_t size)
{
    return in_huge_pages(calloc(MAX(count, 1), MAX(size, 1)), count * size);
}

void *mem_alloc_aligned(size_t size)
{
    size_t alignment = size >= HUGE_PAGE_SIZE / 2 ? HUGE_PAGE_SIZE : CACHE_LINE_SIZE;

    if (size > SIZE_MAX / 2)
        return checked(NULL);
    size = align_up(MAX(size, 1), alignment);
    return in_huge_pages(aligned_alloc(alignment, size), size);
}

void *mem_aligned(size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        return checked(NULL);

    void *memory = mem_alloc_aligned(total);
    return memory ? memset(memory, 0, total) : NULL;
}

void *mem_resize(void *memory, size_t count, size_t size)
{
    return in_huge_pages(reallocarray(memory, MAX(count, 1), MAX(size, 1)), count * size);
}

void *mem_copy(const void *bytes, size_t size)
{
    void *copy = mem_alloc(size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *mem_strdup(const char *string)
{
    return checked(strdup(string));
}

char *mem_strndup(const char *string, size_t max_length)
{
    return checked(strndup(string, max_length));
}

char *mem_printf(const char *format, ...)
{
    char *string;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : string);
}

uint64_t mem_address_space_limit(void)
{
    struct rlimit limit;
    bool is_limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return is_limited ? limit.rlim_cur : UINT64_MAX;
}
