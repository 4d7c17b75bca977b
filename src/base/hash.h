/* Quick hashes for tables in memory. They may change with any release. */
#pragma once

#include "base/compiler.h"

/*
 * Every bit of the input affects the low bits of the result. Pairs with the same exclusive or
 * collide, so where the result stands for its input, `state` must be a hash and nothing more.
 */
static inline uint64_t hash_mix(uint64_t state, uint64_t value)
{
    __uint128_t product = (__uint128_t)(state ^ value) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_u64(uint64_t value)
{
    return hash_mix(0x2545f4914f6cdd1dU, value);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    uint64_t state = hash_u64(size);

    if (size < sizeof(uint64_t)) {
        uint64_t packed = 0;
        for (size_t i = 0; i < size; i++)
            packed = packed << 8 | next[i];
        return hash_mix(state, packed);
    }
    const uint8_t *last = next + size - sizeof(uint64_t);
    for (; next < last; next += sizeof(uint64_t))
        state = hash_mix(state, load_u64(next));
    return hash_mix(state, load_u64(last));
}
