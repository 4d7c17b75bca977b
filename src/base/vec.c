#include "base/vec.h"

enum {
    FIRST_CAPACITY = 8
};

int vec_grow(void *items_variable, size_t *capacity, size_t count, size_t extra, size_t item_size)
{
    size_t needed;
    if (__builtin_add_overflow(count, extra, &needed))
        return out_of_memory();

    size_t grown = MAX(needed, MAX(*capacity * 2, FIRST_CAPACITY));
    void *items;
    memcpy(&items, items_variable, sizeof(items));
    items = TRY_MEMORY(mem_resize(items, grown, item_size));
    memcpy(items_variable, &items, sizeof(items));
    *capacity = grown;
    return 0;
}
