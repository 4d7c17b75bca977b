/* Cells that the tables of several views have, and the keys that sort their rows. */
#pragma once

#include "base/clock.h"
#include "base/text.h"

/* Fills the column that began at `start` with spaces. */
static inline void column_pad(struct text *output, size_t start, size_t width)
{
    char *to = text_reserve(output, width + DIGITS_ROOM);

    if (LIKELY(to) && output->size - start < width)
        text_advance(output, put_spaces(to, width - (output->size - start)));
}

/* Cuts the column that began at `start` to a width, between two characters. */
static inline void column_cut(struct text *output, size_t start, size_t width)
{
    if (output->failed || output->size - start <= width)
        return;
    output->size = start + width;
    while (output->size > start && (output->bytes[output->size] & 0xc0) == 0x80)
        output->size--;
}

/* Seconds with six decimals, right-aligned in `width` columns, which are at least 7. */
static inline void column_add_time(struct text *output, uint64_t time, unsigned width)
{
    char *to = text_reserve(output, width + 2 * DIGITS_ROOM);

    if (LIKELY(to)) {
        to = put_unsigned(to, time / NS_PER_SECOND, width - (unsigned)strlen(".123456"));
        *to++ = '.';
        put_six_digits(to, (uint32_t)(time % NS_PER_SECOND / NS_PER_US));
        text_advance(output, to + 6);
    }
}

/* A uint64_t in a row. A list of these ends with one that has no name. */
struct figure_key {
    const char *name;
    size_t offset;
    unsigned not_in; /* bits for the view's tables that lack it */
};

/* Each key once, as an index into their list. A zeroed one is empty. */
struct figure_order {
    uint8_t keys[14];
    uint8_t count;
    uint8_t last_named;
};

/* Appends names with commas or spaces between them. `table` is a bit of `not_in`, or 0. */
MUST_CHECK int figure_order_add(struct figure_order *order, const struct figure_key *keys,
                                unsigned table, const char *names);

/* The greatest comes first. */
int figure_order_compare(const struct figure_order *order, const struct figure_key *keys,
                         const void *left_row, const void *right_row);
