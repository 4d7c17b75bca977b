/* Packets from a trace that lies in several pieces of memory. */
#pragma once

#include "decode/pt/packet.h"
#include "decode/span.h"

struct pt_input {
    const struct trace_span *span;
    const struct trace_span *last_span;
    const uint8_t *next;
    uint8_t block_item_size;
};

static inline size_t pt_input_left_in_span(const struct pt_input *input)
{
    return (size_t)(input->span->bytes + input->span->size - input->next);
}

static inline uint64_t pt_input_offset(const struct pt_input *input)
{
    return input->span->offset + (uint64_t)(input->next - input->span->bytes);
}

static inline bool pt_input_is_before(const struct pt_input *a, const struct pt_input *b)
{
    return a->span != b->span ? a->span < b->span : a->next < b->next;
}

/* PT_NEEDS_MORE_BYTES is the end. After a bad packet, the input is one byte further on. */
enum pt_parse_result pt_input_read(struct pt_input *input, struct pt_packet *packet);

/* Moves on by `size` bytes, or to the end. */
void pt_input_skip(struct pt_input *input, size_t size);

/* Moves to the next PSB, which may be the next packet. Returns false, at the end, if none is left.
 */
bool pt_input_find_psb(struct pt_input *input);
