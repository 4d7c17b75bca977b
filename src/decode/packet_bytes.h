/* How -D starts the line of a trace's packet: with its offset and its bytes. */
#pragma once

#include "base/text.h"

enum {
    PACKET_BYTES_PER_LINE = 16
};

static inline void text_add_zero_padded_hex(struct text *text, uint64_t value, unsigned width)
{
    if (hex_length(value) < width)
        text_add_repeated(text, '0', width - hex_length(value));
    text_add_hex(text, value, 0);
}

static inline void packet_bytes_add_at(struct text *text, const uint8_t *bytes, size_t size,
                                       uint64_t offset)
{
    text_add(text, ".  ");
    text_add_zero_padded_hex(text, offset, 8);
    text_add(text, ": ");
    for (size_t at = 0; at < size; at++) {
        text_add_char(text, ' ');
        text_add_zero_padded_hex(text, bytes[at], 2);
    }
    text_add_repeated(text, ' ', 3 * (PACKET_BYTES_PER_LINE - size) + 1);
}

static inline void packet_bytes_add(struct text *text, const uint8_t *bytes, size_t start,
                                    size_t end)
{
    packet_bytes_add_at(text, bytes + start, end - start, start);
}
