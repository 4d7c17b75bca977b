/*
 * The output buffer, for text and for bytes. A zeroed one is empty. A failed allocation drops
 * the write and sets `failed`, which stays set, so a writer checks once, with text_status().
 */
#pragma once

#include "base/digits.h"
#include "base/memory.h"

struct text {
    char *bytes;
    size_t size;
    size_t capacity;
    bool failed;
};

#define AUTO_TEXT CLEANUP(text_release)

char *text_grow(struct text *text, size_t extra);
void text_release(struct text *text);

/* Returns where to write up to `extra` bytes, or NULL. Follow it with text_advance(). */
static inline char *text_reserve(struct text *text, size_t extra)
{
    if (UNLIKELY(text->capacity - text->size <= extra))
        return text_grow(text, extra);
    return text->bytes + text->size;
}

static inline void text_advance(struct text *text, const char *end)
{
    text->size = (size_t)(end - text->bytes);
}

MUST_CHECK static inline int text_status(const struct text *text)
{
    return UNLIKELY(text->failed) ? out_of_memory() : 0;
}

static inline void text_add_bytes(struct text *text, const void *bytes, size_t size)
{
    char *to = text_reserve(text, size);
    if (LIKELY(to && size)) {
        memcpy(to, bytes, size);
        text->size += size;
    }
}

static inline void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

static inline void text_add_char(struct text *text, char character)
{
    text_add_bytes(text, &character, 1);
}

/* Numbers are right-aligned in `width` columns. */
static inline void text_add_unsigned(struct text *text, uint64_t value, unsigned width)
{
    char *to = text_reserve(text, width + DIGITS_ROOM);
    if (LIKELY(to))
        text_advance(text, put_unsigned(to, value, width));
}

static inline void text_add_signed(struct text *text, int64_t value, unsigned width)
{
    char *to = text_reserve(text, width + DIGITS_ROOM);
    if (LIKELY(to))
        text_advance(text, put_signed(to, value, width));
}

static inline void text_add_hex(struct text *text, uint64_t value, unsigned width)
{
    char *to = text_reserve(text, width + DIGITS_ROOM);
    if (LIKELY(to))
        text_advance(text, put_hex(to, value, width));
}

void text_add_repeated(struct text *text, char character, size_t count);

/* Follows the caller's locale for %f, so machine-readable numbers go through text_add_fixed(). */
PRINTF_LIKE(2) void text_printf(struct text *text, const char *format, ...);

/* "%*.*f" with a full stop, whatever the locale. */
void text_add_fixed(struct text *text, double value, unsigned width, unsigned decimals);

/*
 * Adds a name from a recording so that it stays text: control characters and bytes that are not
 * UTF-8 become \xNN.
 */
void text_add_name(struct text *text, const char *name);

/* Escapes what was added from `start` on, which is UTF-8, to stand between JSON's quotes. */
void text_escape_for_json(struct text *text, size_t start);

/* The contents as a C string, valid until the next write; "" after a failure. */
const char *text_string(struct text *text);
