/* The bytes of one trace unit in, and the ranges of instructions that ran out. OpenCSD decodes. */
#pragma once

#include "base/text.h"
#include "decode/flow.h"

enum etm_protocol {
    ETM_PROTOCOL_ETM3,
    ETM_PROTOCOL_PTM,
    ETM_PROTOCOL_ETM4,
    ETM_PROTOCOL_ETE,
};

/* What a decoder must know of a trace unit. */
struct etm_registers {
    enum etm_protocol protocol;
    uint32_t config; /* TRCCONFIGR or ETMCR */
    uint32_t id0;    /* TRCIDR0 or ETMIDR */
    uint32_t id1;    /* TRCIDR1 or ETMCCER */
    uint32_t id2;
    uint32_t id8;
    uint32_t device_architecture;
    bool has_tid_in_context_id;
    bool has_tid_in_vmid; /* as where the kernel runs at EL2 */
};

enum etm_instruction_set {
    ETM_A64,
    ETM_A32,
    ETM_T32,
};

enum etm_element_kind {
    ETM_RANGE,            /* `instructions` ran from `value` on; `flags` are those of the last */
    ETM_EXCEPTION,        /* it has `flags`, and returns to `value` unless that is 0 */
    ETM_EXCEPTION_RETURN, /* the last range ended with one */
    ETM_NO_CODE,          /* the flow came to `value`, where code is missing */
    ETM_GAP,              /* what came before does not lead to what comes next */
    ETM_ERROR,            /* a gap whose `flags` are a flow_error, just before the offset `value` */
    ETM_TIMESTAMP,        /* what came before was over when the counter was `value` */
    ETM_CONTEXT,          /* `value` is a tid or ETM_SAME_THREAD; `flags` is 1 in a guest */
    ETM_THREAD,           /* never the decoder's: its client may say whose ranges follow */
};

#define ETM_SAME_THREAD UINT64_MAX

struct etm_element {
    uint64_t value;
    uint32_t size; /* of a range, in bytes */
    uint32_t instructions;
    uint16_t flags;
    uint8_t kind;
    uint8_t instruction_set;
    uint8_t last_length;
    bool is_taken;
};

struct etm_client {
    /* Copies up to `size` bytes. Returns how many, 0 if there is no code there, or a failure. */
    int (*read)(struct etm_client *client, uint64_t address, uint8_t *bytes, size_t size);

    /* An element of the warm-up belongs to the part before, and only tells the context. */
    int (*take)(struct etm_client *client, const struct etm_element *element, bool is_warm_up);
};

/*
 * A part of a stream that is decoded on its own. It warms up from an A-Sync at `start`, and yields
 * from the first element at or after `from` to the last before that of the next part, at `until`.
 * So all cores can decode one thread's trace. ETMv3, PTM and speculative traces are cut only where
 * the kernel stopped them.
 */
struct etm_part {
    const uint8_t *stream;
    size_t start;
    size_t from;
    size_t until;
    size_t end; /* it reads no further */
};

struct etm_decoder;

/* The rest of this file needs it to have passed. Its failure names the library. */
MUST_CHECK int etm_check_support(void);

/* The part after `part`, which has only its stream at first. It is the last if `until` is `size`.
 */
struct etm_part etm_next_part(const struct etm_registers *registers, struct etm_part part,
                              size_t size, size_t least_size);

MUST_CHECK int etm_decoder_new(const struct etm_registers *registers, struct etm_part part,
                               struct etm_client *client, struct etm_decoder **decoder);
void etm_decoder_free(struct etm_decoder *decoder);
DEFINE_AUTO(etm_decoder)

/* Decodes a few hundred bytes more. Returns 1, or 0 at the part's end. */
MUST_CHECK int etm_decode(struct etm_decoder *decoder);

/* A decoder that adds a line to `text` for each packet, as -D shows it. */
MUST_CHECK int etm_lister_new(const struct etm_registers *registers, uint8_t trace_id,
                              struct text *text, struct etm_decoder **lister);
void etm_list(struct etm_decoder *lister, uint64_t offset, const uint8_t *bytes, size_t size);

/* OpenCSD's. */
const char *etm_protocol_name(enum etm_protocol protocol);
