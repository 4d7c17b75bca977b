/*
 * Turns one queue's flow events into samples. All that reaches across segments is here, on the
 * session's thread: time, instruction periods, call stacks and cycle counts. That is why the output
 * does not depend on how the decoding was shared out.
 */
#pragma once

#include "session/trace/pt/pt_trace.h"

struct cycle_mark {
    uint64_t instructions;
    uint64_t cycles;
};

/* From `word` on, it is the raw data of a SYNTHETIC_EVENT. */
struct pt_event_data {
    uint32_t count;
    uint32_t word;
    struct {
        uint64_t type;
        uint64_t payload;
    } items[64];
};

/* Set the first two members and the CPU, and call pt_synthesizer_restart(). */
struct pt_synthesizer {
    struct pt_trace *pt;
    const struct code_provider *provider;
    struct flow_place place;

    uint64_t ip; /* where the next instructions start */
    uint8_t mode;
    bool is_running;
    bool lacks_code;

    uint64_t packet_tsc;
    uint64_t tsc; /* of samples; an estimate can run ahead of packets */
    uint64_t instructions_at_packet;

    struct cycle_mark now;
    struct cycle_mark at_last_branch;
    struct cycle_mark at_last_instruction;
    struct cycle_mark at_last_cycles;
    uint64_t settled_cycles; /* those that samples may tell of */
    bool cycles_are_exact;   /* they are all settled at the end of the current event */
    bool tells_cycles_anywhere;

    uint64_t instructions_at_sample;
    uint64_t last_sampled_period;
    bool period_has_begun;

    uint8_t ratio;
    bool ratio_was_reported;

    uint16_t state_flags;  /* BRANCH_INTERRUPTS_OFF, and whether the next branch toggles it */
    uint32_t coming_event; /* the word of its raw data, or 0 */
    uint64_t toggling_instruction; /* the last one that was no branch, by its count */
    struct pt_event_data event_data;
    struct pebs_record pebs;
};

/* After a gap in the trace. */
void pt_synthesizer_restart(struct pt_synthesizer *synthesizer);

/* Takes events, and stops early once `time` has passed `until`. Advances `*next`. */
MUST_CHECK int pt_synthesize(struct pt_synthesizer *synthesizer, const struct flow_event **next,
                             const struct flow_event *end, uint64_t until);

/* The rest is shared with raw_samples.c. */

static inline struct flow_sample pt_sample_at(const struct pt_synthesizer *synthesizer, uint64_t ip,
                                              uint64_t target, uint16_t flags, uint8_t length)
{
    return flow_sampler_at(&synthesizer->pt->sampler, &synthesizer->place, ip, target,
                           flags | synthesizer->state_flags, length);
}

/* Does nothing unless the kind is wanted. The raw data is `word` and, but for EXSTOP, `payload`. */
MUST_CHECK int pt_emit_payload(struct pt_synthesizer *synthesizer, enum synthetic_kind kind,
                               struct flow_sample brief, uint32_t word, uint64_t payload);

MUST_CHECK int pt_on_event(struct pt_synthesizer *synthesizer, const struct flow_event *event);
MUST_CHECK int pt_on_interrupt_flag(struct pt_synthesizer *synthesizer,
                                    const struct flow_event *event);
void pt_on_event_note(struct pt_synthesizer *synthesizer, const struct flow_event *event);

/* Those that notes have announced for it. */
MUST_CHECK int pt_emit_events_of_branch(struct pt_synthesizer *synthesizer,
                                        const struct flow_event *branch);
