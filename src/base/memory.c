#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

static void *checked(void *memory)
{
    if (UNLIKELY(!memory))
        failure_set_message("out of memory");
    return memory;
}

void *mem_alloc(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *mem_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_aligned(size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 2)
        return checked(NULL);

    total = align_up(MAX(total, 1), CACHE_LINE_SIZE);
    void *memory = checked(aligned_alloc(CACHE_LINE_SIZE, total));
    return memory ? memset(memory, 0, total) : NULL;
}

void *mem_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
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
