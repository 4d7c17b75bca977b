/*
 * Inside a virtual machine, TSC packets have the guest's time, which is the host's plus an offset
 * for each VMCS. MTC and TMA packets stay the host's, and so give that offset away.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "decode/pt/clock.h"
#include "decode/pt/input.h"

/* What the queues share. A zeroed one is empty. */
struct pt_guest_offsets {
    uint64_t usual; /* for a VMCS that has none of its own, or 0 */
    struct map by_vmcs;
    struct map certain; /* the VMCSs whose offset is given, or was measured beyond doubt */
    struct map unknown; /* those that had a TSC packet but no offset */
};

/* A timestamp as the host would have written it. */
struct pt_host_time {
    uint64_t at; /* by the offset of the input's span */
    uint64_t tsc;
    uint8_t size;
};

typedef VEC(struct pt_host_time) pt_host_times;

/* One for each queue. Set `clock.setup`, and zero the rest. */
struct pt_guest_clock {
    struct pt_clock clock;
    uint64_t vmcs;
    uint64_t last_host_tsc;
    uint8_t block_type;
    bool is_synchronized; /* clear it after a gap */
    bool in_psb;
    bool is_tracing;
    bool knows_side; /* a PIP has come since the last PSB */
    bool in_guest;
    bool is_reliable;   /* the last TSC's side and offset were not guessed */
    bool is_continuous; /* tracing has been on since then */
    bool has_tsc_in_span;
};

/* Reads one span, learns offsets from it, and appends the timestamps that were a guest's. */
MUST_CHECK int pt_guest_clock_read(struct pt_guest_clock *guest, struct pt_guest_offsets *offsets,
                                   const struct trace_span *span, pt_host_times *times);

void pt_guest_offsets_release(struct pt_guest_offsets *offsets);
