/* The ways to get from the registers of one frame to those of its caller. */
#pragma once

#include "machine/unwind/machine.h"
#include "machine/unwind/rule.h"

struct unwind_state {
    const struct unwind_machine *machine;
    struct stack_copy stack;
    /* The value of sp always bounds the frame from below, even when it is not known exactly. */
    struct cfi_registers registers;
    bool interrupted; /* by the sample or a signal: the frame is not in the middle of a call */
};

/* Each step that succeeds moves up the copy, or else clears `interrupted`, so a walk ends. */
enum cfi_result step_by_row(struct unwind_state *state, const struct cfi_row *row);
enum cfi_result step_by_packed_rule(struct unwind_state *state, uint64_t rule);
enum cfi_result step_by_frame_pointer(struct unwind_state *state);
enum cfi_result step_by_link_register(struct unwind_state *state);

bool frame_pointer_is_plausible(const struct unwind_state *state);

/* Changes nothing unless the frame is one that an arm64 kernel pushed for a signal handler. */
bool step_over_arm64_signal(struct unwind_state *state);

/* Ends a step that loses track of every register but these two and fp. */
void step_to(struct unwind_state *state, uint64_t pc, uint64_t sp);
