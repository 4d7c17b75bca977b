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
    bool cycles_are_exact;

    uint64_t instructions_at_sample;
    uint64_t last_sampled_period;
    bool period_has_begun;

    uint8_t ratio;
    bool ratio_was_reported;
};

/* After a gap in the trace. */
void pt_synthesizer_restart(struct pt_synthesizer *synthesizer);

/* Takes events, and stops early once `time` has passed `until`. Advances `*next`. */
MUST_CHECK int pt_synthesize(struct pt_synthesizer *synthesizer, const struct flow_event **next,
                             const struct flow_event *end, uint64_t until);
