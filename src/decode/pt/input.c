#include "decode/pt/input.h"

void pt_input_skip(struct pt_input *input, size_t size)
{
    while (size >= pt_input_left_in_span(input) && input->span != input->last_span) {
        size -= pt_input_left_in_span(input);
        input->next = (++input->span)->bytes;
    }
    size_t left = pt_input_left_in_span(input);
    input->next += MIN(size, left);
}

/* Copies what comes next, across spans. Returns how much there was. */
static size_t peek(struct pt_input input, uint8_t *bytes, size_t size)
{
    size_t copied = 0;

    for (pt_input_skip(&input, 0); copied < size && pt_input_left_in_span(&input); copied++) {
        bytes[copied] = *input.next;
        pt_input_skip(&input, 1);
    }
    return copied;
}

enum pt_parse_result pt_input_read(struct pt_input *input, struct pt_packet *packet)
{
    uint8_t joined[PT_MAX_PACKET_SIZE];
    const uint8_t *bytes = input->next;
    size_t size = pt_input_left_in_span(input);

    if (UNLIKELY(size < sizeof(joined))) {
        size = peek(*input, joined, sizeof(joined));
        bytes = joined;
    }
    enum pt_parse_result result = pt_packet_parse(bytes, size, &input->block_item_size, packet);
    if (result != PT_NEEDS_MORE_BYTES)
        pt_input_skip(input, result == PT_PARSED ? packet->size : 1);
    return result;
}

static bool is_at_psb(const struct pt_input *input, size_t ahead)
{
    uint8_t bytes[2 * PT_PSB_SIZE];

    return peek(*input, bytes, ahead + PT_PSB_SIZE) == ahead + PT_PSB_SIZE &&
           memcmp(bytes + ahead, pt_psb_bytes, PT_PSB_SIZE) == 0;
}

bool pt_input_find_psb(struct pt_input *input)
{
    input->block_item_size = 0;
    for (pt_input_skip(input, 0); pt_input_left_in_span(input); pt_input_skip(input, 1)) {
        size_t left = pt_input_left_in_span(input);
        const uint8_t *found = memmem(input->next, left, pt_psb_bytes, PT_PSB_SIZE);

        /* One that starts in the last bytes of a span may go on in the next. */
        input->next = found ?: input->next + (left - MIN(left, PT_PSB_SIZE - 1));
        if (!is_at_psb(input, 0))
            continue;

        /* The packet before it can end in the same bytes, so it is the last match that counts. */
        while (is_at_psb(input, 2))
            pt_input_skip(input, 2);
        return true;
    }
    return false;
}
