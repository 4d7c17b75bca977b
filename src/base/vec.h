/* Growable arrays. A zeroed one is empty. */
#pragma once

#include "base/memory.h"

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Makes room for `extra` more items. Yields 0 or -ENOMEM. */
#define vec_reserve(vec, extra)                                             \
    (LIKELY((vec)->capacity - (vec)->count >= (size_t)(extra))              \
         ? 0                                                                \
         : vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count, (extra), \
                    sizeof(*(vec)->items)))

/* Appends one item, which may be a compound literal. Yields 0 or -ENOMEM. */
#define vec_push(vec, ...) \
    (vec_reserve(vec, 1) < 0 ? -ENOMEM : ((vec)->items[(vec)->count++] = (__VA_ARGS__), 0))

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* Declares `item` as a pointer to each item in turn. */
#define vec_each(item, vec) \
    for (__auto_type item = (vec)->items; (size_t)(item - (vec)->items) < (vec)->count; item++)

#define vec_sort(vec, compare) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define vec_release(vec) (free((vec)->items), (void)memset((vec), 0, sizeof(*(vec))))

/* For a local vector: frees the items, which are its first member, at scope exit. */
#define AUTO_VEC AUTO_FREE

MUST_CHECK int vec_grow(void *items_variable, size_t *capacity, size_t count, size_t extra,
                        size_t item_size);
