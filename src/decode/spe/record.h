/*
 * SPE's records: the packets about one sampled operation, up to an end or timestamp packet. Each
 * stands alone, so a trace can be read in many places at once. But nothing marks where one starts.
 */
#pragma once

#include "decode/span.h"
#include "decode/spe/packet.h"

struct spe_record {
    uint32_t present;                 /* a bit for each spe_field */
    uint64_t fields[SPE_FIELD_COUNT]; /* the payloads; unset unless present */
};

static inline bool spe_record_has(const struct spe_record *record, enum spe_field field)
{
    return record->present >> field & 1;
}

/* 0 if it is not present. */
static inline uint64_t spe_record_get(const struct spe_record *record, enum spe_field field)
{
    return record->fields[field] & -(uint64_t)spe_record_has(record, field);
}

static inline unsigned spe_exception_level(uint64_t payload)
{
    return payload >> 61 & 3;
}

/* An instruction's whole address. The kernel runs in the non-secure state, at EL1 or EL2. */
static inline uint64_t spe_code_address(uint64_t payload)
{
    unsigned level = spe_exception_level(payload);
    bool is_kernel = payload >> 63 && (level == 1 || level == 2);

    return is_kernel ? payload | ~SPE_ADDRESS_MASK : payload & SPE_ADDRESS_MASK;
}

/* A virtual address, without its tag. */
static inline uint64_t spe_data_address(uint64_t payload)
{
    bool is_kernel = (payload >> 52 & 0xf) == 0xf;

    return is_kernel ? payload | ~SPE_ADDRESS_MASK : payload & SPE_ADDRESS_MASK;
}

/* All that a reader remembers. */
struct spe_place {
    size_t at;    /* in the span */
    bool is_lost; /* so `at` need not be the start of a record */
};

enum spe_outcome {
    SPE_AT_LIMIT,
    SPE_RECORD,
    SPE_DAMAGE, /* the record at the place is not sound, and the reader is lost from there on */
};

/* Reads the next record that starts before `limit`. It may end after that. */
enum spe_outcome spe_read(const struct trace_span *span, struct spe_place *place, size_t limit,
                          struct spe_record *record);

/* Looks before `limit` for the end of a record, and is no longer lost if it seems to find one. */
void spe_find_record(const struct trace_span *span, struct spe_place *place, size_t limit);
