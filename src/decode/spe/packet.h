/* The packets of Arm's Statistical Profiling Extension, as bytes and as text. */
#pragma once

#include "base/cursor.h"
#include "base/file.h"

enum spe_packet_type {
    SPE_BAD,
    SPE_PADDING,
    SPE_EXTENDED, /* the first byte of a longer header; never a parsed packet's type */

    /* Either of these two ends a record. */
    SPE_END,
    SPE_TIMESTAMP,

    SPE_EVENTS,
    SPE_DATA_SOURCE,
    SPE_CONTEXT,   /* its index is the exception level minus one */
    SPE_OPERATION, /* its index is an spe_class */
    SPE_ADDRESS,
    SPE_COUNTER,
};

enum spe_address_index {
    SPE_INSTRUCTION_ADDRESS,
    SPE_BRANCH_TARGET,
    SPE_DATA_ADDRESS,
    SPE_PHYSICAL_ADDRESS,
    SPE_PREVIOUS_BRANCH_TARGET,
    SPE_KNOWN_ADDRESSES,
};

/* The top byte of an address packet is no part of the address. */
#define SPE_ADDRESS_MASK (UINT64_MAX >> 8)

enum spe_counter_index {
    SPE_TOTAL_LATENCY,
    SPE_ISSUE_LATENCY,
    SPE_TRANSLATION_LATENCY,
    SPE_KNOWN_COUNTERS,
};

enum spe_event {
    SPE_L1_ACCESS = 1 << 2,
    SPE_L1_MISS = 1 << 3,
    SPE_TLB_ACCESS = 1 << 4,
    SPE_TLB_MISS = 1 << 5,
    SPE_NOT_TAKEN = 1 << 6,
    SPE_MISPREDICTED = 1 << 7,
    SPE_LLC_ACCESS = 1 << 8,
    SPE_LLC_MISS = 1 << 9,
    SPE_REMOTE_ACCESS = 1 << 10,
    SPE_IN_TRANSACTION = 1 << 16,
    SPE_PARTIAL_PREDICATE = 1 << 17,
    SPE_EMPTY_PREDICATE = 1 << 18,
    SPE_L2_ACCESS = 1 << 19,
    SPE_L2_MISS = 1 << 20,
    SPE_WAS_MODIFIED = 1 << 21,
    SPE_RECENTLY_FETCHED = 1 << 22,
    SPE_SNOOPED = 1 << 23,
};

enum spe_class {
    SPE_CLASS_OTHER,
    SPE_CLASS_LOAD_STORE,
    SPE_CLASS_BRANCH,
    SPE_CLASS_RESERVED,
};

/* Bits of an operation packet's payload, by its class. */
enum {
    SPE_OTHER_ASE = 1 << 2,
    SPE_IS_STORE = 1 << 0,
    SPE_SVE_PREDICATED = 1 << 2, /* in either of those classes */

    SPE_BRANCH_CONDITIONAL = 1 << 0,
    SPE_BRANCH_INDIRECT = 1 << 1,
    SPE_BRANCH_LINK_MASK = 3 << 3, /* only newer cores set one of the next three */
    SPE_BRANCH_CALL = 1 << 3,
    SPE_BRANCH_RETURN = 2 << 3,
    SPE_BRANCH_PLAIN = 3 << 3,
};

/* It decides what the other bits of that payload mean. */
enum spe_subclass {
    SPE_UNKNOWN_SUBCLASS,
    SPE_SCALAR_OR_ASE,
    SPE_SVE_OPERATION,
    SPE_SME_OPERATION,
    SPE_PLAIN_ACCESS, /* any but the next four */
    SPE_ATOMIC_ACCESS,
    SPE_SIMD_ACCESS,
    SPE_SVE_ACCESS,
    SPE_GCS_ACCESS,
    SPE_BRANCH,
};

static inline enum spe_subclass spe_subclass_of(enum spe_class class, uint8_t payload)
{
    if (class == SPE_CLASS_LOAD_STORE)
        return (payload & 0xe2) == 0x02   ? SPE_ATOMIC_ACCESS
               : (payload & 0xfe) == 0x04 ? SPE_SIMD_ACCESS
               : (payload & 0x0a) == 0x08 ? SPE_SVE_ACCESS
               : (payload & 0xfa) == 0x40 ? SPE_GCS_ACCESS
                                          : SPE_PLAIN_ACCESS;
    if (class == SPE_CLASS_OTHER)
        return (payload & 0xf8) == 0x00   ? SPE_SCALAR_OR_ASE
               : (payload & 0x89) == 0x08 ? SPE_SVE_OPERATION
               : (payload & 0x89) == 0x88 ? SPE_SME_OPERATION
                                          : SPE_UNKNOWN_SUBCLASS;
    return class == SPE_CLASS_BRANCH ? SPE_BRANCH : SPE_UNKNOWN_SUBCLASS;
}

/* The packets that a sample is made from. A record has each at most once. */
enum spe_field {
    SPE_FIELD_UNUSED,
    SPE_FIELD_IP,
    SPE_FIELD_TARGET,
    SPE_FIELD_PREVIOUS_TARGET,
    SPE_FIELD_DATA_ADDRESS,
    SPE_FIELD_PHYSICAL_ADDRESS,
    SPE_FIELD_LATENCY,
    SPE_FIELD_EVENTS,
    SPE_FIELD_SOURCE,
    SPE_FIELD_EL1_CONTEXT,
    SPE_FIELD_EL2_CONTEXT,
    SPE_FIELD_OTHER_OPERATION,
    SPE_FIELD_LOAD_STORE,
    SPE_FIELD_BRANCH,
    SPE_FIELD_TIMESTAMP,
    SPE_FIELD_COUNT,
};

struct spe_packet {
    enum spe_packet_type type;
    uint8_t index;
    uint8_t field;
    uint64_t payload;
};

/* What the first byte of a packet says. */
struct spe_header {
    uint8_t type;
    uint8_t index;
    uint8_t payload_size;
    uint8_t field;
};

extern const struct spe_header spe_headers[UINT8_MAX + 1];

/*
 * Takes a packet from bytes that lie at `offset` in their trace, which alignment packets need. A
 * run of padding is one packet, up to `most_padding` bytes. A bad or cut packet takes one byte.
 */
struct spe_packet spe_packet_take(struct cursor *bytes, uint64_t offset, size_t most_padding);

/* As perf's -D. Neoverse N1 has an event of its own. */
MUST_CHECK int spe_dump_packets(struct text *text, const struct sink *sink, const uint8_t *bytes,
                                size_t size, bool is_neoverse_n1);
