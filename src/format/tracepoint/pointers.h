/* The extensions of %p that show what is pointed to, as in the kernel's printk-formats.rst. */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

/*
 * `extension` is what follows the p, and `width` is negative if there is none. False if the
 * extension is unknown or the bytes are too few, and then what was added is to be dropped.
 */
bool trace_add_pointee(struct text *output, const char *extension, struct cursor bytes, int width,
                       uint8_t long_size);

struct trace_bitmap {
    struct cursor bytes; /* an array of longs */
    size_t count;        /* of bits */
    uint8_t long_size;
};

/* As 0-3,8 or as 00000000,0000010f. False if the bytes are too few. */
bool trace_add_bitmap(struct text *output, const struct trace_bitmap *bitmap, bool as_list);

/* All the bits of whole words, as 0-3,8. */
void trace_add_bit_list(struct text *output, struct cursor words, uint8_t word_size);

void trace_add_hex_bytes(struct text *output, struct cursor bytes, const char *separator);

/* In hex, with zeros up to `count` digits. */
void trace_add_digits(struct text *output, uint64_t value, unsigned count);

/* For the hex digits that were added from `start` on. */
void trace_to_upper_case(struct text *output, size_t start);
