#include "session/unwind/unwind.h"

#include "session/resolver.h"
#include "session/unwind/step.h"

#define ARM64_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct walk {
    const struct delivery *delivery;
    struct frames *frames;
    size_t max_frames;
    bool tracks_all_registers;
    uint64_t address_mask; /* clears the signature of a return address */
    struct unwind_state state;
    enum cfi_result result; /* of the last step */
};

struct place {
    struct frame frame;
    uint64_t rule;
};

/* Signatures take the bits that the kernel's address size leaves; stacks lie near its top. */
static uint64_t guess_address_mask(uint64_t addresses)
{
    static const uint8_t address_sizes[] = {39, 42, 47};

    for (size_t i = 0; i < COUNT_OF(address_sizes); i++)
        if (addresses >> address_sizes[i] == 0)
            return (UINT64_C(1) << address_sizes[i]) - 1;
    return ARM64_ADDRESS_MASK;
}

static ALWAYS_INLINE int find_place(const struct walk *walk, uint64_t address, struct place *place)
{
    TRY(resolve_frame(walk->delivery, PERF_RECORD_MISC_USER, address, false, &place->frame));
    return location_rule(place->frame.location, &place->rule);
}

static int find_call(const struct walk *walk, uint64_t return_address, struct place *place)
{
    TRY(find_place(walk, (return_address & walk->address_mask) - 1, place));
    /* A stack that the program allocated itself can lie low, which makes the guess too small. */
    if (UNLIKELY(place->rule == RULE_NOT_CODE) && walk->address_mask < ARM64_ADDRESS_MASK)
        return find_place(walk, (return_address & ARM64_ADDRESS_MASK) - 1, place);
    return 0;
}

/*
 * In code without rules the link register is the caller's address, or is left from a call that this
 * function made. It is the former if it points elsewhere and no frame record holds it yet.
 */
static int link_register_is_caller(const struct walk *walk, const struct place *here, bool *answer)
{
    const struct unwind_state *state = &walk->state;
    const struct unwind_machine *machine = state->machine;
    struct place target;
    uint64_t recorded;

    *answer = false;
    if (!machine->has_link_register || !state->interrupted ||
        !cfi_register_is_known(&state->registers, machine->return_column) ||
        !cfi_register_is_known(&state->registers, machine->fp))
        return 0;
    uint64_t link = state->registers.values[machine->return_column];
    uint64_t fp = state->registers.values[machine->fp];
    if (stack_copy_read(&state->stack, fp + machine->word_size, &recorded) && recorded == link)
        return 0;

    TRY(find_call(walk, link, &target));
    *answer = target.rule != RULE_NOT_CODE &&
              (target.rule != RULE_MISSING ||
               target.frame.location->key.binary != here->frame.location->key.binary);
    return 0;
}

static int step_without_rules(struct walk *walk, const struct place *here)
{
    bool is_leaf;

    TRY(link_register_is_caller(walk, here, &is_leaf));
    walk->result =
        is_leaf ? step_by_link_register(&walk->state) : step_by_frame_pointer(&walk->state);
    return 0;
}

static int step_over_call(struct walk *walk, const struct place *here)
{
    const struct location_key *key = &here->frame.location->key;
    struct unwind_state *state = &walk->state;
    const struct cfi_row *row = NULL;

    if (walk->tracks_all_registers && cfi_register_is_known(&state->registers, state->machine->sp))
        TRY(binary_find_cfi_row(key->binary, key->offset, &row));
    walk->result = row && row->kind == CFI_ROW_CALL ? step_by_row(state, row)
                                                    : step_by_packed_rule(state, here->rule);
    return 0;
}

static int step(struct walk *walk, const struct place *here)
{
    struct unwind_state *state = &walk->state;
    bool follows_call = !state->interrupted;

    if (rule_is_packed(here->rule))
        return step_over_call(walk, here);

    const struct cfi_row *row =
        rule_kind(here->rule) == RULE_ROW ? (const void *)(uintptr_t)here->rule : NULL;
    if ((!row || row->kind == CFI_ROW_SIGNAL) && step_over_arm64_signal(state))
        walk->result = CFI_OK;
    else if (row)
        walk->result = step_by_row(state, row);
    else
        return step_without_rules(walk, here);

    /* A handler "returns" to the first instruction of the trampoline, which no call precedes. */
    if (walk->result == CFI_OK && state->interrupted && follows_call) {
        struct frame *trampoline = vec_last(walk->frames);
        TRY(resolve_frame(walk->delivery, PERF_RECORD_MISC_USER, trampoline->address + 1, false,
                          trampoline));
        trampoline->made_no_call = true;
    }
    return 0;
}

/* Between two functions without rules, only a chain that goes on shows that fp was a frame pointer.
 */
static bool frame_chain_goes_on(const struct unwind_state *state)
{
    return state->registers.values[state->machine->fp] == 0 || frame_pointer_is_plausible(state);
}

/*
 * Nearly every frame goes through this loop, which keeps its state in locals. It appends frames for
 * as long as nothing is unusual, and leaves `here` at the first that needs step().
 */
static int walk_common_frames(struct walk *walk, struct place *here)
{
    struct unwind_state *state = &walk->state;
    const struct unwind_machine *machine = state->machine;
    const struct stack_copy stack = {state->stack.bytes, state->stack.start, state->stack.size,
                                     sizeof(uint64_t)};
    struct frames *frames = walk->frames;

    if (walk->tracks_all_registers || machine->word_size != stack.word_size ||
        !cfi_register_is_known(&state->registers, machine->sp) ||
        !cfi_register_is_known(&state->registers, machine->fp))
        return 0;

    struct frame *const first = frames->items + frames->count;
    struct frame *const last = frames->items + MIN(frames->capacity, walk->max_frames) - 1;
    struct frame *next = first;
    uint64_t sp = state->registers.values[machine->sp];
    uint64_t fp = state->registers.values[machine->fp];
    struct place place = *here;

    while (next < last && rule_is_packed(place.rule)) {
        uint64_t rule = place.rule;
        uint64_t cfa =
            (rule_kind(rule) == RULE_FROM_SP ? sp : fp) + rule_field(rule, RULE_CFA_OFFSET);
        uint16_t return_depth = rule_field(rule, RULE_RETURN_DEPTH);
        uint16_t fp_depth = rule_field(rule, RULE_FP_DEPTH);
        struct place caller;
        uint64_t pc;

        if (!return_depth || cfa <= sp || !stack_copy_read(&stack, cfa - return_depth, &pc))
            break;
        TRY(find_place(walk, (pc & walk->address_mask) - 1, &caller));
        if (caller.rule == RULE_NOT_CODE)
            break;
        if (fp_depth)
            stack_copy_read(&stack, cfa - fp_depth, &fp);
        sp = cfa;
        *next++ = place.frame;
        place = caller;
    }
    if (next != first) {
        step_to(state, place.frame.address + 1, sp);
        state->registers.values[machine->fp] = fp;
        frames->count += next - first;
        *here = place;
    }
    return 0;
}

static int walk_frames(struct walk *walk)
{
    struct unwind_state *state = &walk->state;
    const uint64_t *pc = &state->registers.values[state->machine->pc];
    struct place here;

    TRY(find_place(walk, *pc, &here));
    for (;;) {
        TRY(vec_reserve(walk->frames, 1));
        TRY(walk_common_frames(walk, &here));
        TRY(vec_push(walk->frames, here.frame));
        if (here.rule == RULE_OUTERMOST || walk->frames->count == walk->max_frames)
            return 0;

        bool is_guess = here.rule == RULE_MISSING || here.rule == RULE_NOT_CODE;
        TRY(step(walk, &here));
        if (walk->result != CFI_OK)
            return 0;

        TRY(state->interrupted ? find_place(walk, *pc, &here) : find_call(walk, *pc, &here));
        here.frame.made_no_call = state->interrupted;
        if (here.rule == RULE_NOT_CODE)
            return 0;
        if (is_guess && here.rule == RULE_MISSING && !state->interrupted &&
            !frame_chain_goes_on(state))
            return 0;
    }
}

static int walk_sample(struct walk *walk, const struct unwind_machine *machine)
{
    const struct sample *sample = &walk->delivery->sample;
    struct unwind_state *state = &walk->state;
    const uint64_t *values = state->registers.values;

    unwind_machine_load(machine, &sample->user_registers, &state->registers);
    walk->result = CFI_OK;
    if (!cfi_register_is_known(&state->registers, machine->pc) ||
        !cfi_register_is_known(&state->registers, machine->sp))
        return 0;

    state->machine = machine;
    state->interrupted = true;
    state->stack = (struct stack_copy){.bytes = sample->stack,
                                       .start = values[machine->sp],
                                       .size = MIN(sample->stack_size, ~values[machine->sp]),
                                       .word_size = machine->word_size};
    walk->address_mask = machine->signs_addresses
                             ? guess_address_mask(values[machine->sp] | values[machine->pc])
                             : UINT64_MAX;
    return walk_frames(walk);
}

int unwind_user_stack(const struct delivery *delivery, unsigned machine, size_t max_frames,
                      struct frames *frames)
{
    const struct sample_registers *sampled = &delivery->sample.user_registers;
    const struct unwind_machine *user_machine = unwind_machine_of_sample(machine, sampled->abi);
    struct walk walk = {.delivery = delivery, .frames = frames, .max_frames = max_frames};
    size_t first = frames->count;

    if (!user_machine || !sampled->values || first >= max_frames)
        return 0;

    /* During execve there is no stack to copy, and the registers are those of the old program. */
    if (delivery->sample.stack_size == 0) {
        frames->cut = true;
        return 0;
    }
    TRY(walk_sample(&walk, user_machine));

    /* Packed rules follow only sp and fp. Where a frame needs more, start again and keep all. */
    if (walk.result == CFI_UNKNOWN_REGISTER) {
        frames->count = first;
        walk.tracks_all_registers = true;
        TRY(walk_sample(&walk, user_machine));
    }
    if (walk.result == CFI_OUTSIDE_COPY || walk.result == CFI_UNKNOWN_REGISTER)
        frames->cut = true;
    return 0;
}

int unwind_leaf_caller(const struct delivery *delivery, unsigned machine, const struct frame *leaf,
                       uint64_t *return_address)
{
    const struct sample_registers *sampled = &delivery->sample.user_registers;
    const struct unwind_machine *user_machine = unwind_machine_of_sample(machine, sampled->abi);
    struct cfi_registers registers;
    uint64_t rule;

    *return_address = 0;
    if (!user_machine || !user_machine->has_link_register || !sampled->values)
        return 0;
    unwind_machine_load(user_machine, sampled, &registers);
    TRY(location_rule(leaf->location, &rule));
    if (rule_is_packed(rule) && !rule_field(rule, RULE_RETURN_DEPTH) &&
        cfi_register_is_known(&registers, user_machine->return_column))
        *return_address = registers.values[user_machine->return_column] & ARM64_ADDRESS_MASK;
    return 0;
}
