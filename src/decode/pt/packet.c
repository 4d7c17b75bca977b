#include "decode/pt/packet.h"

#include <endian.h>

const uint8_t pt_psb_bytes[PT_PSB_SIZE] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                           2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

struct shape {
    enum pt_packet_type type;
    uint8_t header_size; /* 0 if there is no such packet */
    uint8_t payload_size;
    bool fup_follows;
};

/* By the byte that follows 0x02. */
static const struct shape extended_shapes[256] = {
    [0x03] = {PT_CBR, 2, 2},
    [0x12] = {PT_PTWRITE, 2, 4},
    [0x13] = {PT_CFE, 3, 1},
    [0x22] = {PT_PWRE, 2, 2},
    [0x23] = {PT_PSBEND, 2},
    [0x32] = {PT_PTWRITE, 2, 8},
    [0x33] = {PT_BEP, 2},
    [0x43] = {PT_PIP, 2, 6},
    [0x53] = {PT_EVD, 3, 8},
    [0x62] = {PT_EXSTOP, 2},
    [0x63] = {PT_BBP, 2, 1},
    [0x73] = {PT_TMA, 2, 5},
    [0x82] = {PT_PSB, PT_PSB_SIZE},
    [0x83] = {PT_TRACESTOP, 2},
    [0x92] = {PT_PTWRITE, 2, 4, true},
    [0xa2] = {PT_PWRX, 2, 5},
    [0xa3] = {PT_TNT, 2, 6},
    [0xb2] = {PT_PTWRITE, 2, 8, true},
    [0xb3] = {PT_BEP, 2, 0, true},
    [0xc2] = {PT_MWAIT, 2, 8},
    [0xc3] = {PT_MNT, 3, 8},
    [0xc8] = {PT_VMCS, 2, 5},
    [0xe2] = {PT_EXSTOP, 2, 0, true},
    [0xf3] = {PT_OVF, 2},
};

static inline enum pt_parse_result take(const uint8_t *bytes, size_t size, struct shape shape,
                                        struct pt_packet *packet)
{
    uint64_t payload = 0;

    if (size < (size_t)shape.header_size + shape.payload_size)
        return PT_NEEDS_MORE_BYTES;
    if (size >= shape.header_size + sizeof(payload) && shape.payload_size)
        payload = le64toh(load_u64(bytes + shape.header_size)) &
                  UINT64_MAX >> (64 - 8 * shape.payload_size);
    else
        for (unsigned i = 0; i < shape.payload_size; i++)
            payload |= (uint64_t)bytes[shape.header_size + i] << 8 * i;

    *packet = (struct pt_packet){shape.type, 0, shape.header_size + shape.payload_size,
                                 shape.fup_follows, payload};
    return PT_PARSED;
}

/* The highest bit that is set only marks where the others start. */
static enum pt_parse_result unpack_tnt(struct pt_packet *packet, uint64_t bits)
{
    if (!bits)
        return PT_BAD_PACKET;
    packet->count = (uint16_t)(63 - __builtin_clzll(bits));
    packet->payload = bits << (63 - packet->count) << 1;
    return PT_PARSED;
}

static enum pt_parse_result parse_extended(const uint8_t *bytes, size_t size,
                                           struct pt_packet *packet)
{
    if (size < 2)
        return PT_NEEDS_MORE_BYTES;
    if (!extended_shapes[bytes[1]].header_size)
        return PT_BAD_PACKET;
    if (take(bytes, size, extended_shapes[bytes[1]], packet) != PT_PARSED)
        return PT_NEEDS_MORE_BYTES;

    switch (packet->type) {
    case PT_TNT:
        return unpack_tnt(packet, packet->payload);
    case PT_PSB:
        return memcmp(bytes, pt_psb_bytes, PT_PSB_SIZE) == 0 ? PT_PARSED : PT_BAD_PACKET;
    case PT_MNT:
        return bytes[2] == 0x88 ? PT_PARSED : PT_BAD_PACKET;
    case PT_TMA:
        packet->count = packet->payload >> 24 & 0x1ff;
        packet->payload &= 0xffff;
        break;
    case PT_PTWRITE:
        packet->count = bytes[1] >> 5 & 1;
        break;
    case PT_BBP:
        packet->count = (uint16_t)(packet->payload >> 7);
        packet->payload &= 0x1f;
        break;
    case PT_CFE:
        packet->count = bytes[2] & 0x1f;
        packet->fup_follows = bytes[2] >> 7;
        break;
    case PT_EVD:
        packet->count = bytes[2] & 0x3f;
        break;
    default:
        break;
    }
    return PT_PARSED;
}

static enum pt_parse_result parse_cycles(const uint8_t *bytes, size_t size,
                                         struct pt_packet *packet)
{
    enum {
        LONGEST = 10
    };

    *packet = (struct pt_packet){.type = PT_CYC, .size = 1, .payload = bytes[0] >> 3};
    for (bool goes_on = bytes[0] & 4; goes_on; packet->size++) {
        if (packet->size == LONGEST)
            return PT_BAD_PACKET;
        if (packet->size == size)
            return PT_NEEDS_MORE_BYTES;
        packet->payload |= (uint64_t)(bytes[packet->size] >> 1) << (7 * packet->size - 2);
        goes_on = bytes[packet->size] & 1;
    }
    return PT_PARSED;
}

static enum pt_parse_result parse_mode(const uint8_t *bytes, size_t size, struct pt_packet *packet)
{
    static const uint8_t address_bits[] = {16, 64, 32, 0};

    if (size < 2)
        return PT_NEEDS_MORE_BYTES;

    unsigned leaf = bytes[1] >> 5;
    unsigned state = bytes[1] & 3;
    if (leaf > 1 || state == 3)
        return PT_BAD_PACKET;
    *packet = leaf ? (struct pt_packet){PT_MODE_TSX, 0, 2, .payload = state}
                   : (struct pt_packet){PT_MODE_EXEC, bytes[1], 2, .payload = address_bits[state]};
    return PT_PARSED;
}

static inline enum pt_parse_result parse_ip(const uint8_t *bytes, size_t size,
                                            enum pt_packet_type type, struct pt_packet *packet)
{
    static const uint8_t payload_sizes[] = {0, 2, 4, 6, 6, 0, 8, 0};
    unsigned compression = bytes[0] >> 5;

    if (compression && !payload_sizes[compression])
        return PT_BAD_PACKET;

    enum pt_parse_result result =
        take(bytes, size, (struct shape){type, 1, payload_sizes[compression]}, packet);
    packet->count = (uint16_t)compression;
    return result;
}

static enum pt_parse_result parse_outside_block(const uint8_t *bytes, size_t size,
                                                struct pt_packet *packet)
{
    static const uint8_t ip_types[32] = {
        [0x01] = PT_TIP_PGD, [0x0d] = PT_TIP, [0x11] = PT_TIP_PGE, [0x1d] = PT_FUP};
    uint8_t first = bytes[0];

    if (first == 0x02)
        return parse_extended(bytes, size, packet);
    if (!(first & 1)) {
        *packet = (struct pt_packet){.type = first ? PT_TNT : PT_PAD, .size = 1};
        return first ? unpack_tnt(packet, first >> 1) : PT_PARSED;
    }
    if (first & 2)
        return parse_cycles(bytes, size, packet);

    if (ip_types[first & 0x1f])
        return parse_ip(bytes, size, ip_types[first & 0x1f], packet);
    if (first == 0x19)
        return take(bytes, size, (struct shape){PT_TSC, 1, 7}, packet);
    if (first == 0x59)
        return take(bytes, size, (struct shape){PT_MTC, 1, 1}, packet);
    return first == 0x99 ? parse_mode(bytes, size, packet) : PT_BAD_PACKET;
}

static bool can_be_in_block(enum pt_packet_type type)
{
    const uint64_t types = 1 << PT_PAD | 1 << PT_TSC | 1 << PT_TMA | 1 << PT_MTC | 1 << PT_FUP |
                           1 << PT_CYC | 1 << PT_CBR | 1 << PT_MNT | 1 << PT_EXSTOP | 1 << PT_PWRE |
                           1 << PT_PWRX;
    return types >> type & 1;
}

enum pt_parse_result pt_packet_parse(const uint8_t *bytes, size_t size, uint8_t *block_item_size,
                                     struct pt_packet *packet)
{
    enum pt_parse_result result;

    if (!size)
        return PT_NEEDS_MORE_BYTES;
    if (UNLIKELY(*block_item_size) && (bytes[0] & 7) == 4) {
        result = take(bytes, size, (struct shape){PT_BIP, 1, *block_item_size}, packet);
        packet->count = bytes[0] >> 3;
        return result;
    }
    result = parse_outside_block(bytes, size, packet);
    if (result == PT_PARSED && packet->type == PT_BBP)
        *block_item_size = packet->count ? 4 : 8;
    else if (result == PT_BAD_PACKET || (result == PT_PARSED && !can_be_in_block(packet->type)))
        *block_item_size = 0;
    return result;
}
