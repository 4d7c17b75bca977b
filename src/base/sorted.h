/* Order and search in sorted arrays. */
#pragma once

#include "base/compiler.h"

/*
 * Yields the first `index` from `start` on at which `is_before` is false, or else `end`. That is an
 * expression of `index`, true up to some place and false from there.
 */
#define BISECT(index, start, end, is_before)                            \
    ({                                                                  \
        size_t bisect_low = (start);                                    \
        size_t bisect_high = (end);                                     \
        while (bisect_low < bisect_high) {                              \
            size_t index = bisect_low + (bisect_high - bisect_low) / 2; \
            if (is_before)                                              \
                bisect_low = (index) + 1;                               \
            else                                                        \
                bisect_high = (index);                                  \
        }                                                               \
        bisect_low;                                                     \
    })

/* For qsort() and bsearch() on an array of strings. */
static inline int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
