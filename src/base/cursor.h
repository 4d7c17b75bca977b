/*
 * The bounds-checked reader that all parsing of bytes goes through. A read past the end yields
 * zeros and sets `overrun`, which stays set, so a parser checks once, before it trusts a value.
 */
#pragma once

#include "base/compiler.h"

struct cursor {
    const uint8_t *next;
    const uint8_t *end;
    bool swap; /* the bytes come from a machine of the other byte order */
    bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size, bool swap)
{
    const uint8_t *start = size ? bytes : (const void *)"";
    return (struct cursor){.next = start, .end = start + size, .swap = swap};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->next);
}

/* Returns the next `size` bytes, or NULL on overrun. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->next;
    if (UNLIKELY(size > cursor_left(cursor))) {
        cursor->next = cursor->end;
        cursor->overrun = true;
        return NULL;
    }
    cursor->next += size;
    return start;
}

static inline const void *cursor_take_array(struct cursor *cursor, uint64_t count, size_t size)
{
    uint64_t total;
    return cursor_take(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

/* Takes `size` bytes as a cursor of their own. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const void *bytes = cursor_take(cursor, size);
    struct cursor part = cursor_over(bytes, bytes ? size : 0, cursor->swap);
    part.overrun = !bytes;
    return part;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 1);
    return bytes ? *bytes : 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    const void *bytes = cursor_take(cursor, sizeof(uint16_t));
    uint16_t value = bytes ? load_u16(bytes) : 0;
    return cursor->swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    const void *bytes = cursor_take(cursor, sizeof(uint32_t));
    uint32_t value = bytes ? load_u32(bytes) : 0;
    return cursor->swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    const void *bytes = cursor_take(cursor, sizeof(uint64_t));
    uint64_t value = bytes ? load_u64(bytes) : 0;
    return cursor->swap ? __builtin_bswap64(value) : value;
}

/* Takes `size` bytes, and yields 0 unless that is the size of an integer. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    switch (size) {
    case sizeof(uint8_t):
        return cursor_u8(cursor);
    case sizeof(uint16_t):
        return cursor_u16(cursor);
    case sizeof(uint32_t):
        return cursor_u32(cursor);
    case sizeof(uint64_t):
        return cursor_u64(cursor);
    default:
        cursor_take(cursor, size);
        return 0;
    }
}

/* Takes a string and its NUL. Returns "" on overrun. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = strnlen((const char *)cursor->next, cursor_left(cursor));
    const char *string = cursor_take(cursor, (uint64_t)length + 1);
    return string ? string : "";
}
