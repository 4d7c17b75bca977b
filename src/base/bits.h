/* Fields of bits within a word, and sets of bits in arrays of words. */
#pragma once

#include "base/compiler.h"

/* The `width` bits from bit `low` on. They are fewer than 32. */
static inline uint32_t bit_field(uint64_t word, unsigned low, unsigned width)
{
    return (uint32_t)(word >> low) & ((1U << width) - 1);
}

/* The same as a signed number, of 1 to 64 bits. */
static inline int64_t signed_bit_field(uint64_t word, unsigned low, unsigned width)
{
    return (int64_t)(word << (64 - low - width)) >> (64 - width);
}

static inline bool bitmap_has(const uint64_t *words, size_t bit)
{
    return words[bit / 64] >> bit % 64 & 1;
}

static inline void bitmap_set(uint64_t *words, size_t bit)
{
    words[bit / 64] |= UINT64_C(1) << bit % 64;
}
