/*
 * Finds the caller of a frame that has no rule, or one that led nowhere.
 *
 * fp points to a real frame, but maybe to that of a caller further out, since code without a frame
 * pointer can leave it alone. The return addresses of such code lie between sp and fp.
 */
#include "machine/unwind/walk.h"

#include "symbols/call_site.h"

enum {
    MAX_REMEMBERED_SPACES = 1024,
    V8_MAX_FRAME_TYPE = 128,
    LOWEST_HEAP = 1 << 20,
};

enum runtime {
    RUNTIME_OTHER = 1,
    RUNTIME_HOTSPOT,
    RUNTIME_DOTNET,
};

/*
 * What is known of the frames of some JITs. Without it, an old return address in a frame's unused
 * slots looks like a caller that has no frame pointer, and their stacks would be full of gaps.
 */
enum jit_frame {
    JIT_FRAME_UNKNOWN,
    JIT_FRAME_CHAINED, /* all code that was called from it has a frame pointer of its own */
    JIT_FRAME_ALIGNED, /* likewise, and sp is a multiple of 16 wherever that code has a frame */
    JIT_FRAME_MIXED, /* code that it called may have none, but saves fp below its return address */
};

/* A step that can still be turned down. */
struct guess {
    struct walk walk;
    struct unwind_place caller;
};

static uint64_t register_value(const struct walk *walk, unsigned number)
{
    return walk->state.registers.values[number];
}

/* A rule that led nowhere may be right, and the caller in code that the recording does not map. */
static bool has_rule(const struct unwind_place *place)
{
    return rule_kind(place->rule) != RULE_MISSING && rule_kind(place->rule) != RULE_NOT_CODE;
}

static int take(struct walk *walk, const struct guess *guess, bool has_gap,
                struct unwind_place *here)
{
    struct frames *frames = walk->frames;

    walk->state = guess->walk.state;
    walk->result = CFI_OK;
    *here = guess->caller;
    if (has_gap) {
        TRY(vec_reserve(frames, 1));
        TRY(resolve_gap(walk->delivery, &frames->items[frames->count++]));
    }
    return frames->count < walk->max_frames;
}

/* Returns the link register if no frame record holds it, or else 0. */
static uint64_t unrecorded_link(const struct walk *walk)
{
    const struct unwind_state *state = &walk->state;
    const struct unwind_machine *machine = state->machine;
    uint64_t link = register_value(walk, machine->return_column), recorded;

    if (!machine->has_link_register || !state->interrupted ||
        !cfi_register_is_known(&state->registers, machine->return_column) ||
        !cfi_register_is_known(&state->registers, machine->fp))
        return 0;
    uint64_t slot = register_value(walk, machine->fp) + machine->word_size;
    return stack_copy_read(&state->stack, slot, &recorded) && recorded == link ? 0 : link;
}

/* The link register is the caller's address, unless it is left from a call that this code made. */
static int follow_link_register(const struct walk *walk, const struct unwind_place *here,
                                struct guess *guess)
{
    unsigned sp = walk->state.machine->sp;
    uint64_t link = unrecorded_link(walk);

    if (!link)
        return false;
    guess->walk = *walk;
    guess->walk.result = CFI_OK;
    step_to(&guess->walk.state, link, register_value(walk, sp));
    cfi_register_forget(&guess->walk.state.registers, sp);
    TRY(walk_arrive(&guess->walk, &guess->caller));
    if (guess->walk.result != CFI_OK)
        return false;

    const struct symbol *own = NULL, *other = NULL;
    if (guess->caller.frame.location->key.binary != here->frame.location->key.binary)
        return true;
    if (rule_kind(guess->caller.rule) == RULE_MISSING)
        return false;
    TRY(location_symbol(here->frame.location, &own));
    TRY(location_symbol(guess->caller.frame.location, &other));
    return !other || other != own;
}

static int follow_frame_pointer(const struct walk *walk, struct guess *guess)
{
    guess->walk = *walk;
    guess->walk.result = step_by_frame_pointer(&guess->walk.state);
    return walk_arrive(&guess->walk, &guess->caller);
}

/* Returns 1 if a return address may lie between sp and `end`, or in the link register. */
static int may_hide_caller(const struct walk *walk, uint64_t end)
{
    uint64_t slot = register_value(walk, walk->state.machine->sp);

    return can_be_return_address(walk, unrecorded_link(walk)) ?: find_return_slot(walk, &slot, end);
}

/* Even a JIT that keeps frame pointers has no frame yet in a prologue, and none in its stubs. */
static int may_be_in_prologue(const struct walk *walk)
{
    const struct unwind_state *state = &walk->state;
    uint64_t slot = register_value(walk, state->machine->sp);
    uint64_t fp = register_value(walk, state->machine->fp), top;

    if (!state->interrupted || state->machine->has_link_register || slot == fp)
        return false;
    if (stack_copy_read(&state->stack, slot, &top) && top == fp)
        slot += state->stack.word_size;
    return find_return_slot(walk, &slot, slot + 1);
}

/*
 * The frame at fp has no unused slots, so the first copy of fp below it was saved by its callee.
 * Returns 1 with a step to it, and sets `record` to that copy.
 */
static int follow_saved_fp(const struct walk *walk, struct guess *guess, uint64_t *record)
{
    const struct unwind_state *state = &walk->state;
    const struct unwind_machine *machine = state->machine;
    uint64_t fp = register_value(walk, machine->fp), sp = register_value(walk, machine->sp);
    uint64_t word;

    for (*record = fp - 2 * (uint64_t)machine->word_size;
         *record >= sp && stack_copy_read(&state->stack, *record, &word);
         *record -= machine->word_size) {
        if (word != fp)
            continue;
        struct walk callee = *walk;
        cfi_register_set(&callee.state.registers, machine->fp, *record);
        TRY(follow_frame_pointer(&callee, guess));
        if (guess->walk.result == CFI_OK && binary_is_jit(guess->caller.frame.location->key.binary))
            return true;
    }
    return false;
}

/* Without rules, only a chain that goes on shows that fp was a frame pointer. */
static bool chain_goes_on(const struct guess *guess)
{
    const struct unwind_state *state = &guess->walk.state;

    return rule_kind(guess->caller.rule) != RULE_MISSING ||
           !state->registers.values[state->machine->fp] || frame_pointer_is_plausible(state);
}

/* The ABIs mark a thread's first frame by a null fp or return address, which any frame can have. */
static int is_outermost(const struct walk *walk, const struct unwind_place *here)
{
    const struct sample *sample = &walk->delivery->sample;
    const struct unwind_state *state = &walk->state;
    uint64_t sp = register_value(walk, state->machine->sp);
    bool has_null_fp = cfi_register_is_known(&state->registers, state->machine->fp) &&
                       !register_value(walk, state->machine->fp);
    bool holds_top = sample->stack_size < sample->event->attr.sample_stack_user;

    if (has_rule(here) ? !walk->returns_to_null : state->interrupted || !has_null_fp)
        return false;
    if (!stack_copy_holds(&state->stack, sp, holds_top ? 0 : SEARCH_SIZE))
        return false;
    int is_doubtful = may_hide_caller(walk, sp + SEARCH_SIZE);
    TRY(is_doubtful);
    return !is_doubtful;
}

/* Returns 1 if the search has finished the stack. `known` may be NULL. */
static int search(struct walk *walk, const struct frame *known, bool has_gap)
{
    int has_link = can_be_return_address(walk, unrecorded_link(walk));

    TRY(has_link);
    walk->has_searched = true;
    int is_found = search_for_callers(walk, known, has_gap || has_link);
    if (is_found)
        walk->result = CFI_OK;
    return is_found;
}

static int recover_without_fp(struct walk *walk, const struct unwind_place *here,
                              enum cfi_result result)
{
    bool is_distrusted = has_rule(here) && walk->result != CFI_UNKNOWN_REGISTER;
    int is_whole = is_outermost(walk, here) ?: search(walk, NULL, is_distrusted);

    TRY(is_whole);
    walk->result = is_whole ? CFI_OK : result == CFI_OUTSIDE_COPY ? result : CFI_INVALID;
    return 0;
}

static int look_for_runtime(const struct address_space *space)
{
    CLEANUP(map_release) struct map binaries = {0};

    TRY(address_space_list_binaries(space, &binaries, true));
    map_each(slot, &binaries) {
        const char *name = binary_spec((struct binary *)(uintptr_t)slot->key)->short_name;

        if (starts_with(name, "libjvm.so"))
            return RUNTIME_HOTSPOT;
        if (starts_with(name, "libcoreclr.so"))
            return RUNTIME_DOTNET;
    }
    return RUNTIME_OTHER;
}

static int find_runtime(const struct delivery *delivery)
{
    const struct address_space *space = delivery->thread->user_space;
    struct map *runtimes = &delivery->resolver->runtimes;
    int runtime = (int)map_get(runtimes, space->version);

    if (runtime)
        return runtime;
    TRY(runtime = look_for_runtime(space));
    if (runtimes->count == MAX_REMEMBERED_SPACES)
        map_clear(runtimes);
    TRY(map_put(runtimes, space->version, (uint64_t)runtime));
    return runtime;
}

static bool is_v8_object(uint64_t word)
{
    return word % 4 == 1 && word > LOWEST_HEAP;
}

/*
 * V8 is linked into many programs, so it is known by its frames. Below fp are the context, the
 * function and the number of arguments, or for WebAssembly a type of frame and the instance.
 */
static bool is_v8_frame(const uint64_t below[3])
{
    if (!is_v8_object(below[1]))
        return false;
    return is_v8_object(below[0]) ? below[2] <= UINT16_MAX
                                  : below[0] && below[0] < V8_MAX_FRAME_TYPE && below[0] % 2 == 0;
}

/* Returns what the frame at the fp of `here` is. It returns to `caller`. */
static int jit_frame_at_fp(const struct walk *walk, const struct frame *here,
                           const struct frame *caller)
{
    const struct unwind_state *state = &walk->state;
    uint64_t fp = register_value(walk, state->machine->fp);
    uint64_t below[3] = {0};

    for (size_t i = 0; i < COUNT_OF(below); i++)
        stack_copy_read(&state->stack, fp - (i + 1) * state->stack.word_size, &below[i]);
    if (is_v8_frame(below))
        return JIT_FRAME_CHAINED;
    if (!binary_is_jit(here->location->key.binary))
        return JIT_FRAME_UNKNOWN;

    int runtime = find_runtime(walk->delivery);
    TRY(runtime);
    if (runtime != RUNTIME_HOTSPOT)
        return runtime == RUNTIME_DOTNET ? JIT_FRAME_CHAINED : JIT_FRAME_UNKNOWN;

    /*
     * HotSpot always sets fp in the stub that enters Java, and in the interpreter, which puts its
     * caller's sp below. In any other frame it does so for -XX:+PreserveFramePointer.
     */
    bool is_interpreted = below[0] > fp && below[0] - fp <= UINT16_MAX;
    return is_interpreted || !binary_is_jit(caller->location->key.binary) ? JIT_FRAME_MIXED
                                                                          : JIT_FRAME_ALIGNED;
}

/* Returns 1 with a step by the return address that a call has just pushed. */
static int follow_unaligned_top(const struct walk *walk, struct guess *guess)
{
    const struct unwind_state *state = &walk->state;
    uint64_t sp = register_value(walk, state->machine->sp), top;

    if (!state->interrupted || sp % 16 != 8 || !stack_copy_read(&state->stack, sp, &top))
        return false;
    guess->walk = *walk;
    guess->walk.result = CFI_OK;
    step_to(&guess->walk.state, top, sp + state->stack.word_size);
    TRY(walk_arrive(&guess->walk, &guess->caller));
    return guess->walk.result == CFI_OK && binary_is_jit(guess->caller.frame.location->key.binary);
}

/* `outer` is the step by fp, here and below. */
static int recover_in_known_jit(struct walk *walk, enum jit_frame kind, const struct guess *outer,
                                struct unwind_place *here)
{
    struct guess inner;
    uint64_t record = 0;
    int has_inner = false;

    if (kind == JIT_FRAME_MIXED)
        TRY(has_inner = follow_saved_fp(walk, &inner, &record));
    else if (kind == JIT_FRAME_ALIGNED)
        TRY(has_inner = follow_unaligned_top(walk, &inner));

    int has_gap = has_inner ? may_hide_caller(walk, record) : may_be_in_prologue(walk);
    TRY(has_gap);
    return take(walk, has_inner ? &inner : outer, has_gap, here);
}

static int recover_with_fp(struct walk *walk, const struct guess *outer, struct unwind_place *here)
{
    int kind = jit_frame_at_fp(walk, &here->frame, &outer->caller.frame);

    TRY(kind);
    if (kind != JIT_FRAME_UNKNOWN)
        return recover_in_known_jit(walk, kind, outer, here);

    uint64_t fp = register_value(walk, walk->state.machine->fp);
    int has_gap = has_rule(here) ? true : may_hide_caller(walk, fp);
    TRY(has_gap);
    if (!has_gap)
        return take(walk, outer, false, here);

    /* Any pointer to a function would pass for the start of a fiber. */
    if (outer->caller.frame.made_no_call && rule_kind(outer->caller.rule) == RULE_OUTERMOST)
        return recover_without_fp(walk, here, CFI_INVALID);
    int is_whole = walk->has_searched ? false : search(walk, &outer->caller.frame, has_rule(here));
    return is_whole ? MIN(is_whole, 0) : take(walk, outer, true, here);
}

/*
 * Assembly often has rules that it does not keep up with what it pushes. And the rules of compiled
 * code can need fp, which /proc does not show of a blocked thread.
 */
static int follow_instructions(const struct walk *walk, const struct unwind_place *here,
                               struct guess *guess)
{
    const struct location_key *key = &here->frame.location->key;
    const struct cfi_row *row = NULL;
    enum cfi_source source =
        walk->result == CFI_UNKNOWN_REGISTER ? CFI_FROM_PROLOGUE : CFI_FROM_CODE;

    if (has_rule(here))
        TRY(binary_find_cfi_row_from(key->binary, source, key->offset, &row));
    if (!row || row->kind != CFI_ROW_CALL)
        return false;
    guess->walk = *walk;
    guess->walk.result = step_by_row(&guess->walk.state, row);
    TRY(walk_arrive(&guess->walk, &guess->caller));
    return guess->walk.result == CFI_OK;
}

/* Returns 1 with a step by the row, if that leads to a call of this very code. */
static int follow_with_red_zone(const struct walk *walk, const struct unwind_place *here,
                                uint64_t word, struct guess *guess)
{
    const struct location_key *key = &here->frame.location->key;
    struct unwind_state *state = &guess->walk.state;
    struct call_site call;

    guess->walk = *walk;
    state->stack.below = word;
    guess->walk.result = step_by_row(state, rule_row(here->rule));
    state->stack.below = 0;
    if (guess->walk.result != CFI_OK)
        return false;
    int is_found = can_be_return_address(walk, state->registers.values[state->machine->pc]);
    if (is_found <= 0)
        return is_found;
    TRY(walk_arrive(&guess->walk, &guess->caller));
    if (guess->walk.result != CFI_OK || guess->caller.frame.location->key.binary != key->binary)
        return false;
    TRY(binary_find_call_before(key->binary, guess->caller.frame.location->key.offset + 1, &call));
    return call.kind == CALL_DIRECT ? binary_call_leads_to(key->binary, call.target, key->offset)
                                    : 0;
}

/*
 * OpenSSL's hashes move sp as they go, and their rules read the old one from below it, which is not
 * copied. They keep it in their frame too. Earlier calls can have left others, so one must be
 * alone.
 */
static int follow_kept_sp(const struct walk *walk, const struct unwind_place *here,
                          struct guess *guess)
{
    const struct stack_copy *stack = &walk->state.stack;
    const struct cfi_row *row = rule_row(here->rule);
    uint64_t kept = 0, word;
    struct guess trial;

    if (!row || row->cfa.base != CFI_BASE_EXPRESSION ||
        register_value(walk, walk->state.machine->sp) != stack->start)
        return false;
    for (uint64_t slot = stack->start;
         slot - stack->start < SEARCH_SIZE && stack_copy_read(stack, slot, &word);
         slot += stack->word_size) {
        if (word <= slot || word == kept || !stack_copy_holds(stack, word, 0))
            continue;
        int is_found = follow_with_red_zone(walk, here, word, &trial);
        if (is_found < 0 || (is_found && kept))
            return MIN(is_found, 0);
        if (is_found) {
            kept = word;
            *guess = trial;
        }
    }
    return kept != 0;
}

int recover_caller(struct walk *walk, struct unwind_place *here)
{
    struct guess guess;

    int is_sure = follow_kept_sp(walk, here, &guess) ?:
        follow_instructions(walk, here, &guess) ?: follow_link_register(walk, here, &guess);
    TRY(is_sure);
    if (is_sure)
        return take(walk, &guess, false, here);

    TRY(follow_frame_pointer(walk, &guess));
    if (guess.walk.result == CFI_OK && chain_goes_on(&guess))
        return recover_with_fp(walk, &guess, here);
    return recover_without_fp(walk, here, guess.walk.result);
}
