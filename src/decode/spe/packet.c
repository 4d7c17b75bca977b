#include "decode/spe/packet.h"

#define ADDRESS(index, field) [0xb0 + (index)] = {SPE_ADDRESS, index, 8, field}
#define COUNTER(index, field) [0x98 + (index)] = {SPE_COUNTER, index, 2, field}
#define OF_EACH_SIZE(header, type, field)                                    \
    [header] = {type, 0, 1, field}, [(header) + 0x10] = {type, 0, 2, field}, \
    [(header) + 0x20] = {type, 0, 4, field}, [(header) + 0x30] = {type, 0, 8, field}

const struct spe_header spe_headers[UINT8_MAX + 1] = {
    [0x00] = {SPE_PADDING},
    [0x01] = {SPE_END},
    [0x20] = {SPE_EXTENDED, 0},
    [0x21] = {SPE_EXTENDED, 8},
    [0x22] = {SPE_EXTENDED, 16},
    [0x23] = {SPE_EXTENDED, 24},
    [0x71] = {SPE_TIMESTAMP, 0, 8, SPE_FIELD_TIMESTAMP},
    OF_EACH_SIZE(0x42, SPE_EVENTS, SPE_FIELD_EVENTS),
    OF_EACH_SIZE(0x43, SPE_DATA_SOURCE, SPE_FIELD_SOURCE),
    [0x48] = {SPE_OPERATION, SPE_CLASS_OTHER, 1, SPE_FIELD_OTHER_OPERATION},
    [0x49] = {SPE_OPERATION, SPE_CLASS_LOAD_STORE, 1, SPE_FIELD_LOAD_STORE},
    [0x4a] = {SPE_OPERATION, SPE_CLASS_BRANCH, 1, SPE_FIELD_BRANCH},
    [0x4b] = {SPE_OPERATION, SPE_CLASS_RESERVED, 1},
    [0x64] = {SPE_CONTEXT, 0, 4, SPE_FIELD_EL1_CONTEXT},
    [0x65] = {SPE_CONTEXT, 1, 4, SPE_FIELD_EL2_CONTEXT},
    [0x66] = {SPE_CONTEXT, 2, 4},
    [0x67] = {SPE_CONTEXT, 3, 4},
    COUNTER(SPE_TOTAL_LATENCY, SPE_FIELD_LATENCY),
    COUNTER(1, SPE_FIELD_UNUSED),
    COUNTER(2, SPE_FIELD_UNUSED),
    COUNTER(3, SPE_FIELD_UNUSED),
    COUNTER(4, SPE_FIELD_UNUSED),
    COUNTER(5, SPE_FIELD_UNUSED),
    COUNTER(6, SPE_FIELD_UNUSED),
    COUNTER(7, SPE_FIELD_UNUSED),
    ADDRESS(SPE_INSTRUCTION_ADDRESS, SPE_FIELD_IP),
    ADDRESS(SPE_BRANCH_TARGET, SPE_FIELD_TARGET),
    ADDRESS(SPE_DATA_ADDRESS, SPE_FIELD_DATA_ADDRESS),
    ADDRESS(SPE_PHYSICAL_ADDRESS, SPE_FIELD_PHYSICAL_ADDRESS),
    ADDRESS(SPE_PREVIOUS_BRANCH_TARGET, SPE_FIELD_PREVIOUS_TARGET),
    ADDRESS(5, SPE_FIELD_UNUSED),
    ADDRESS(6, SPE_FIELD_UNUSED),
    ADDRESS(7, SPE_FIELD_UNUSED),
};

/* An alignment packet is padding up to a multiple of 2, 4, 8 or 16 bytes. */
static size_t alignment_size(uint8_t first_byte, uint64_t offset)
{
    size_t alignment = (size_t)2 << (first_byte & 3);
    return alignment - offset % alignment;
}

struct spe_packet spe_packet_take(struct cursor *bytes, uint64_t offset, size_t most_padding)
{
    const struct cursor start = *bytes;
    uint8_t first_byte = cursor_u8(bytes);
    struct spe_header header = spe_headers[first_byte];

    if (header.type == SPE_EXTENDED) {
        uint8_t high_index = header.index;

        header = spe_headers[cursor_u8(bytes)];
        header.index += high_index;
        header.field = high_index ? SPE_FIELD_UNUSED : header.field;
        if (header.type == SPE_PADDING && !bytes->overrun) {
            *bytes = start;
            cursor_take(bytes, alignment_size(first_byte, offset));
        } else if (header.type != SPE_ADDRESS && header.type != SPE_COUNTER) {
            header.type = SPE_BAD;
        }
    }
    uint64_t payload = cursor_unsigned(bytes, header.payload_size);

    if (header.type == SPE_BAD || bytes->overrun) {
        *bytes = start;
        cursor_take(bytes, 1);
        return (struct spe_packet){SPE_BAD};
    }
    while (header.type == SPE_PADDING && cursor_left(bytes) && !*bytes->next &&
           (size_t)(bytes->next - start.next) < most_padding)
        cursor_take(bytes, 1);
    return (struct spe_packet){header.type, header.index, header.field, payload};
}
