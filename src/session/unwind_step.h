/* The ways to get from the registers of one frame to those of its caller. */
#pragma once

#include "session/unwind_machine.h"
#include "session/unwind_rule.h"

struct unwind_state {
    const struct unwind_machine *machine;
    struct stack_copy stack;
    /* The value of sp always bounds the frame from below, even when it is not known exactly. */
    struct cfi_registers registers;
    bool interrupted; /* by the sample or a signal: the frame is not in the middle of a call */
};

/* Each step that succeeds moves up the copy, or else clears `interrupted`, so a walk ends. */
enum cfi_result step_by_row(struct unwind_state *state, const struct cfi_row *row);
enum cfi_result step_by_frame_pointer(struct unwind_state *state);
enum cfi_result step_by_link_register(struct unwind_state *state);

bool frame_pointer_is_plausible(const struct unwind_state *state);

/* Changes nothing unless the frame is one that an arm64 kernel pushed for a signal handler. */
bool step_over_arm64_signal(struct unwind_state *state);

/* Leaves only the three registers that the quick steps follow. `fp` may be NULL. */
static inline void step_to(struct unwind_state *state, uint64_t pc, uint64_t sp, const uint64_t *fp)
{
    const struct unwind_machine machine = *state->machine;

    state->registers.known &= UINT64_C(1) << machine.fp;
    cfi_register_set(&state->registers, machine.pc, pc);
    cfi_register_set(&state->registers, machine.sp, sp);
    if (fp)
        cfi_register_set(&state->registers, machine.fp, *fp);
    state->interrupted = false;
}

/*
 * An arm64 frame record can lie anywhere in its frame, so following one loses sp. The next function
 * with rules gives it back: fp points at that function's own record, whose depth the rule has.
 */
static inline bool cfa_from_frame_record(const struct unwind_state *state, uint64_t rule,
                                         uint64_t *cfa)
{
    const struct unwind_machine *machine = state->machine;
    uint16_t depth = rule_field(rule, RULE_FP_DEPTH);

    if (rule_kind(rule) != RULE_FROM_SP || !cfi_register_is_known(&state->registers, machine->fp) ||
        depth != rule_field(rule, RULE_RETURN_DEPTH) + machine->word_size)
        return false;
    *cfa = state->registers.values[machine->fp] + depth;
    return true;
}

/* For RULE_FROM_SP and RULE_FROM_FP. */
__attribute__((always_inline)) static inline enum cfi_result
step_by_packed_rule(struct unwind_state *state, uint64_t rule)
{
    const struct unwind_machine *machine = state->machine;
    const struct cfi_registers *registers = &state->registers;
    unsigned base = rule_kind(rule) == RULE_FROM_SP ? machine->sp : machine->fp;
    uint16_t return_depth = rule_field(rule, RULE_RETURN_DEPTH);
    uint16_t fp_depth = rule_field(rule, RULE_FP_DEPTH);
    uint64_t sp = registers->values[machine->sp];
    uint64_t cfa, pc, fp;

    if (LIKELY(cfi_register_is_known(registers, base)))
        cfa = registers->values[base] + rule_field(rule, RULE_CFA_OFFSET);
    else if (!cfa_from_frame_record(state, rule, &cfa))
        return CFI_UNKNOWN_REGISTER;

    if (LIKELY(return_depth)) {
        if (UNLIKELY(cfa <= sp))
            return CFI_INVALID;
        if (UNLIKELY(!stack_copy_read(&state->stack, cfa - return_depth, &pc)))
            return CFI_OUTSIDE_COPY;
    } else {
        if (cfa < sp || !state->interrupted || !machine->has_link_register ||
            !cfi_register_is_known(registers, machine->return_column))
            return CFI_INVALID;
        pc = registers->values[machine->return_column];
    }

    /* Epilogues pop fp and leave its rule standing: a slot below the copy is already restored. */
    bool restored = fp_depth && stack_copy_read(&state->stack, cfa - fp_depth, &fp);
    step_to(state, pc, cfa, restored ? &fp : NULL);
    return CFI_OK;
}
