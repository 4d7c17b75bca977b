/* The packets of Intel Processor Trace, as volume 3 of Intel's manual defines them. */
#pragma once

#include "base/cursor.h"
#include "base/file.h"

enum pt_packet_type {
    PT_PAD,
    PT_TNT, /* `count` bits at the top of the payload, oldest first */
    PT_TIP, /* for these four, `count` is the kind of compression: 0 means no address */
    PT_TIP_PGE,
    PT_TIP_PGD,
    PT_FUP,
    PT_PSB,
    PT_PSBEND,
    PT_OVF,
    PT_MODE_EXEC, /* the payload is 16, 32 or 64; `count` has the packet's own bits */
    PT_MODE_TSX,  /* bit 0: in a transaction; bit 1: aborted */
    PT_TSC,
    PT_TMA, /* the payload is CTC and `count` the fast counter */
    PT_MTC,
    PT_CYC,
    PT_CBR,
    PT_PIP,
    PT_VMCS,
    PT_TRACESTOP,
    PT_MNT,
    PT_PTWRITE, /* `count` is 0 for four bytes and 1 for eight */
    PT_MWAIT,   /* the last and these four are in the order of their flow events */
    PT_PWRE,
    PT_EXSTOP,
    PT_PWRX,
    PT_BBP, /* `count` is 1 if the block's items have four bytes; the payload is its type */
    PT_BIP, /* `count` is the item's id */
    PT_BEP,
    PT_CFE, /* `count` is the type and the payload the vector */
    PT_EVD, /* `count` is the type */
};

enum {
    PT_PSB_SIZE = 16,
    PT_MAX_PACKET_SIZE = PT_PSB_SIZE,
    PT_BLOCK_ITEMS = 32,
    PT_MODE_INTERRUPT_FLAG = 1 << 2, /* in the `count` of a MODE.Exec */
};

/* The types of the blocks that a PEBS record consists of, and the items of two of them. */
enum pt_block_type {
    PT_BLOCK_REGISTERS = 1,
    PT_BLOCK_BASIC = 4,
    PT_BLOCK_MEMORY = 5,
    PT_BLOCK_FIRST_BRANCHES = 8,
    PT_BLOCK_LAST_BRANCHES = 10,
    PT_BLOCK_VECTOR_REGISTERS = 16,
    PT_BLOCK_TYPES,
};

enum {
    PT_ITEM_IP,
    PT_ITEM_COUNTERS,
    PT_ITEM_TIMESTAMP,
};

enum {
    PT_ITEM_DATA_ADDRESS,
    PT_ITEM_DATA_SOURCE,
    PT_ITEM_LATENCY,
    PT_ITEM_TRANSACTION,
};

extern const uint8_t pt_psb_bytes[PT_PSB_SIZE];

struct pt_packet {
    enum pt_packet_type type;
    uint16_t count;
    uint8_t size;
    bool fup_follows; /* PTWRITE, EXSTOP, BEP and CFE */
    uint64_t payload;
};

enum pt_parse_result {
    PT_PARSED,
    PT_NEEDS_MORE_BYTES,
    PT_BAD_PACKET,
};

/* `block_item_size` starts as 0 and carries over: inside a block, some bytes mean other things. */
enum pt_parse_result pt_packet_parse(const uint8_t *bytes, size_t size, uint8_t *block_item_size,
                                     struct pt_packet *packet);

/* The address of a TIP or FUP that has one. */
static inline uint64_t pt_expand_ip(const struct pt_packet *packet, uint64_t last_ip)
{
    switch (packet->count) {
    case 1:
        return (last_ip & ~UINT64_C(0xffff)) | packet->payload;
    case 2:
        return (last_ip & ~UINT64_C(0xffffffff)) | packet->payload;
    case 3:
        return (uint64_t)((int64_t)(packet->payload << 16) >> 16);
    case 4:
        return (last_ip & ~UINT64_C(0xffffffffffff)) | packet->payload;
    default:
        return packet->payload;
    }
}

/* Adds a line for each packet to `text`, which goes to the sink whenever it is large. */
MUST_CHECK int pt_dump_packets(struct text *text, const struct sink *sink, const uint8_t *bytes,
                               size_t size);

/* The same for a few packets, from `offset` in their trace. */
void pt_describe_packets(struct text *text, const uint8_t *bytes, size_t size, uint64_t offset,
                         uint8_t block_item_size);

/* `settings` is what follows the type and its padding in an AUXTRACE_INFO record. */
void pt_dump_settings(struct text *text, struct cursor settings);
