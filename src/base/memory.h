/* Allocation that sets the failure message, and release at scope exit. */
#pragma once

#include "base/error.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    HUGE_PAGE_SIZE = 2 << 20
};

/* Yields what an allocation gave, or returns -ENOMEM from the enclosing function. */
#define TRY_MEMORY(allocation)                 \
    ({                                         \
        __auto_type try_memory = (allocation); \
        if (UNLIKELY(!try_memory))             \
            return -ENOMEM;                    \
        try_memory;                            \
    })

/* Each returns NULL with the message set. Release with free(). */
MUST_CHECK void *mem_alloc(size_t size);
MUST_CHECK void *mem_zeroed(size_t count, size_t size);
MUST_CHECK void *mem_alloc_aligned(size_t size); /* on cache lines or huge pages of its own */
MUST_CHECK void *mem_aligned(size_t count, size_t size); /* the same, zeroed */
MUST_CHECK void *mem_resize(void *memory, size_t count, size_t size);
MUST_CHECK void *mem_copy(const void *bytes, size_t size);
MUST_CHECK char *mem_strdup(const char *string);
MUST_CHECK char *mem_strndup(const char *string, size_t max_length);
MUST_CHECK PRINTF_LIKE(1) char *mem_printf(const char *format, ...);

/* The bytes of address space that 'ulimit -v' allows, or UINT64_MAX. */
uint64_t mem_address_space_limit(void);

#define mem_new(type) ((type *)mem_zeroed(1, sizeof(type)))

/* For allocations that another library made. */
#define out_of_memory() failure(ENOMEM, "out of memory")

static inline void free_variable(void *variable)
{
    void *memory;
    memcpy(&memory, variable, sizeof(memory));
    free(memory);
}

static inline void close_variable(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

#define AUTO_FREE CLEANUP(free_variable)
#define AUTO_CLOSE CLEANUP(close_variable)

/* Lets `AUTO(name) struct name *p` call `name_free(p)` at scope exit. */
#define DEFINE_AUTO(name)                                           \
    static inline void name##_free_variable(struct name **variable) \
    {                                                               \
        if (*variable)                                              \
            name##_free(*variable);                                 \
    }
#define AUTO(name) CLEANUP(name##_free_variable)

/* Moves a value out of a variable that would release it. */
#define TAKE(pointer)                      \
    ({                                     \
        __auto_type taken_ptr = (pointer); \
        (pointer) = NULL;                  \
        taken_ptr;                         \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
