/*
 * Turns Intel PT into flow events. A PSB resets all that the hardware remembers, so the segments
 * between PSBs can be decoded at the same time, and their events simply joined.
 * libipt's decoder is slower, so libipt only makes the tests' traces.
 */
#pragma once

#include "decode/flow.h"
#include "decode/pt/blocks.h"
#include "decode/pt/clock.h"
#include "decode/pt/input.h"

enum pt_detail {
    PT_WHOLE_FLOW,
    PT_ONLY_ADDRESSES, /* those in packets, with no look at the code */
    PT_ONLY_PSBS,
};

struct pt_decoder_setup {
    struct pt_clock_setup clock;
    enum pt_detail detail;
    bool has_interrupt_flag; /* in MODE.Exec packets */
    bool times_untaken; /* the flow stops after a branch that is not taken, if cycles end there */
    bool logs;          /* FLOW_PACKETS come before what they lead to */
};

/* The hardware compresses only returns to the latest 64 calls. */
enum {
    PT_RETURN_STACK_SIZE = 64,
    PT_RETURN_PADDING = 1,
};

/* What a FUP that is yet to come will be the address of. */
enum fup_meaning {
    FUP_ASYNC,
    FUP_TRANSACTION,
    FUP_ABORT,
    FUP_RESUME,
    FUP_OF_EVENTS, /* those that are waiting */
};

/* Only the decoder's own files look inside. */
struct pt_decoder {
    struct pt_input input;
    struct pt_input stop;
    struct code_view code;
    struct pt_clock clock;
    struct pt_decoder_setup setup;
    flow_events *events;

    bool is_finished;
    bool needs_psb;
    bool is_tracing;
    bool knows_ip;
    uint64_t ip;
    struct block *block; /* at `ip`, or NULL until it is needed */
    uint32_t instructions;
    uint16_t in_tx; /* BRANCH_IN_TX or 0 */
    uint64_t last_ip;

    /* Packets that take effect with a later one. */
    bool has_new_time; /* or a new interrupt flag, which is due at the same place */
    bool interrupts_are_on;
    bool has_new_interrupt_flag;
    uint8_t block_type;
    bool follows_cycles;
    uint8_t next_mode;
    uint16_t next_in_tx;
    enum fup_meaning fup_meaning;
    uint8_t waiting_count;
    struct flow_event waiting[4];

    /* A zero lies below the oldest return, so that looking at the top needs no check. */
    unsigned return_count;
    uint64_t returns[PT_RETURN_PADDING + PT_RETURN_STACK_SIZE];
    int deepest_return; /* the least count that a return has left, or -1 if one found none */
};

/* Decodes from the first PSB at or after `start` to the first that ends after `stop`. */
void pt_decoder_init(struct pt_decoder *decoder, const struct pt_decoder_setup *setup,
                     const struct code_provider *provider, struct pt_input start,
                     struct pt_input stop);

/*
 * Appends events until the segment ends, which sets `is_finished`, or there are `enough`. The next
 * call may be on another thread, with another cache. A fault in the trace is an event, no failure.
 */
MUST_CHECK int pt_decode(struct pt_decoder *decoder, struct block_cache *cache, size_t enough,
                         flow_events *events);

/* The TSC of the first PSB, or 0. */
uint64_t pt_first_tsc(struct pt_input input);
