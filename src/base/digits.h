/*
 * Numbers to text without printf. Each writes at `to` and returns the end. It may overwrite up to
 * DIGITS_ROOM bytes, or `width` plus that, so the caller reserves as much.
 */
#pragma once

#include "base/compiler.h"

#include <endian.h>

enum {
    DIGITS_ROOM = 32
};

static inline unsigned decimal_length(uint64_t value)
{
    static const uint64_t powers[] = {
        1U,
        10U,
        100U,
        1000U,
        10000U,
        100000U,
        1000000U,
        10000000U,
        100000000U,
        1000000000U,
        10000000000U,
        100000000000U,
        1000000000000U,
        10000000000000U,
        100000000000000U,
        1000000000000000U,
        10000000000000000U,
        100000000000000000U,
        1000000000000000000U,
        10000000000000000000U,
    };
    /* 1233 / 4096 is log10(2). */
    unsigned estimate = (64 - (unsigned)__builtin_clzll(value | 1)) * 1233 >> 12;
    return estimate + ((value | 1) >= powers[estimate]);
}

static inline unsigned hex_length(uint64_t value)
{
    return (67 - (unsigned)__builtin_clzll(value | 1)) / 4;
}

static inline char *put_spaces(char *to, size_t count)
{
    for (size_t done = 0; done < count; done += 16)
        memset(to + done, ' ', 16);
    return to + count;
}

static inline void put_pair(char *to, uint64_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";

    memcpy(to, pairs + 2 * value, 2);
}

/* Exactly `length` digits, with leading zeros. */
static inline char *put_digits(char *to, uint64_t value, unsigned length)
{
    unsigned left = length;

    for (; left >= 2; left -= 2, value /= 100)
        put_pair(to + left - 2, value % 100);
    if (left)
        to[0] = (char)('0' + value % 10);
    return to + length;
}

/* Takes the pairs off the front of a binary fraction, which needs no division. */
static inline void put_six_digits(char *to, uint32_t value)
{
    uint64_t fraction = value * ((UINT64_C(1) << 32) / 10000 + 1);

    put_pair(to, fraction >> 32);
    fraction = (uint32_t)fraction * UINT64_C(100);
    put_pair(to + 2, fraction >> 32);
    put_pair(to + 4, (uint32_t)fraction * UINT64_C(100) >> 32);
}

/* Right-aligned in `width` columns, like the next two. */
static inline char *put_unsigned(char *to, uint64_t value, unsigned width)
{
    unsigned length = decimal_length(value);
    return put_digits(put_spaces(to, width > length ? width - length : 0), value, length);
}

static inline char *put_signed(char *to, int64_t value, unsigned width)
{
    if (value >= 0)
        return put_unsigned(to, (uint64_t)value, width);

    uint64_t magnitude = -(uint64_t)value;
    unsigned length = decimal_length(magnitude);
    to = put_spaces(to, width > length ? width - length - 1 : 0);
    *to++ = '-';
    return put_digits(to, magnitude, length);
}

/* Spreads the eight nibbles over eight bytes and turns them all into digits at once. */
static inline void put_eight_hex_digits(char *to, uint32_t value)
{
    uint64_t lanes = value;
    lanes = (lanes | lanes << 16) & 0x0000ffff0000ffffU;
    lanes = (lanes | lanes << 8) & 0x00ff00ff00ff00ffU;
    lanes = (lanes | lanes << 4) & 0x0f0f0f0f0f0f0f0fU;

    uint64_t is_letter = (lanes + 0x0606060606060606U) >> 4 & 0x0101010101010101U;
    lanes = htobe64(lanes + 0x3030303030303030U + is_letter * ('a' - '0' - 10));
    memcpy(to, &lanes, sizeof(lanes));
}

static inline char *put_hex(char *to, uint64_t value, unsigned width)
{
    unsigned length = hex_length(value);
    uint64_t leading = value << (64 - 4 * length);

    to = put_spaces(to, width > length ? width - length : 0);
    put_eight_hex_digits(to, (uint32_t)(leading >> 32));
    put_eight_hex_digits(to + 8, (uint32_t)leading);
    return to + length;
}
