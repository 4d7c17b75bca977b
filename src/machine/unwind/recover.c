/*
 * Finds the caller of a frame that has no rule, or one that led nowhere.
 *
 * fp points to a real frame, but maybe to that of a caller further out, since code without a frame
 * pointer can leave it alone. The return addresses of such code lie between sp and fp.
 *
 * A guess is a copy of the walk that has taken a step, which can still be turned down.
 */
#include "machine/unwind/walk.h"

#include "symbols/call_site.h"

enum {
    MAX_REMEMBERED_SPACES = 1024,
    V8_MAX_FRAME_TYPE = 128,
    DOTNET_SMALL_FRAME = 128,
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
    JIT_FRAME_MIXED,  /* code that it called may have none, but saves fp below its return address */
    JIT_FRAME_SPARSE, /* small methods that it called have none */
};

/* A rule that led nowhere may be right, and the caller in code that the recording does not map. */
static bool has_rule(const struct walk *walk)
{
    return rule_kind(walk->here.rule) != RULE_MISSING &&
           rule_kind(walk->here.rule) != RULE_NOT_CODE;
}

static int take(struct walk *walk, const struct walk *guess, bool has_gap)
{
    struct frames *frames = walk->frames;

    walk->state = guess->state;
    walk->result = CFI_OK;
    walk->here = guess->here;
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
    uint64_t link = state->registers.values[machine->return_column], recorded;

    if (!machine->has_link_register || !state->interrupted ||
        !cfi_register_is_known(&state->registers, machine->return_column) || !knows_fp(state))
        return 0;
    uint64_t slot = fp_of(state) + machine->word_size;
    return stack_copy_read(&state->stack, slot, &recorded) && recorded == link ? 0 : link;
}

/* The link register is the caller's address, unless it is left from a call that this code made. */
static int follow_link_register(const struct walk *walk, struct walk *guess)
{
    struct location *location = walk->here.frame.location;
    uint64_t link = unrecorded_link(walk);

    if (!link)
        return false;
    *guess = *walk;
    step_to(&guess->state, link, sp_of(&walk->state));
    cfi_register_forget(&guess->state.registers, walk->state.machine->sp);
    int has_arrived = walk_arrive(guess, CFI_OK);
    if (has_arrived <= 0 || guess->here.frame.location->key.binary != location->key.binary)
        return has_arrived;
    if (rule_kind(guess->here.rule) == RULE_MISSING)
        return false;

    const struct symbol *own = NULL, *other = NULL;
    TRY(location_symbol(location, &own));
    TRY(location_symbol(guess->here.frame.location, &other));
    return !other || other != own;
}

static bool is_in_jit(const struct walk *walk)
{
    return binary_is_jit(walk->here.frame.location->key.binary);
}

/* Returns 1 if a return address may lie between sp and `end`, or in the link register. */
static int may_hide_caller(const struct walk *walk, uint64_t end)
{
    uint64_t slot = sp_of(&walk->state);

    return can_be_return_address(walk, unrecorded_link(walk)) ?: find_return_slot(walk, &slot, end);
}

/* Even a JIT that keeps frame pointers has no frame yet in a prologue, and none in its stubs. */
static int may_be_in_prologue(const struct walk *walk)
{
    const struct unwind_state *state = &walk->state;
    uint64_t slot = sp_of(state);
    uint64_t fp = fp_of(state), top;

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
static int follow_saved_fp(const struct walk *walk, struct walk *guess, uint64_t *record)
{
    const struct unwind_state *state = &walk->state;
    const struct unwind_machine *machine = state->machine;
    uint64_t fp = fp_of(state), sp = sp_of(state);
    uint64_t word;

    for (*record = fp - 2 * (uint64_t)machine->word_size;
         *record >= sp && stack_copy_read(&state->stack, *record, &word);
         *record -= machine->word_size) {
        if (word != fp)
            continue;
        *guess = *walk;
        cfi_register_set(&guess->state.registers, machine->fp, *record);
        TRY(walk_arrive(guess, step_by_frame_pointer(&guess->state)));
        if (guess->result == CFI_OK && is_in_jit(guess))
            return true;
    }
    return false;
}

/* Without rules, only a chain that goes on shows that fp was a frame pointer. */
static bool chain_goes_on(const struct walk *guess)
{
    return rule_kind(guess->here.rule) != RULE_MISSING || !fp_of(&guess->state) ||
           frame_pointer_is_plausible(&guess->state);
}

/* The ABIs mark a thread's first frame by a null fp or return address, which any frame can have. */
static int is_outermost(const struct walk *walk)
{
    const struct sample *sample = &walk->delivery->sample;
    const struct unwind_state *state = &walk->state;
    uint64_t sp = sp_of(state);
    bool has_null_fp = knows_fp(state) && !fp_of(state);
    bool holds_top = sample->stack_size < sample->event->attr.sample_stack_user;

    if (has_rule(walk) ? !walk->returns_to_null : state->interrupted || !has_null_fp)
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

static int recover_without_fp(struct walk *walk, enum cfi_result result)
{
    bool is_distrusted = has_rule(walk) && walk->result != CFI_UNKNOWN_REGISTER;
    int is_whole = is_outermost(walk) ?: search(walk, NULL, is_distrusted);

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
 * function and the number of arguments; or a type of frame, and then for WebAssembly the instance,
 * and for a call to C++ the sp at that call, which on arm64 is a word off.
 */
static bool is_v8_frame(const uint64_t below[3], uint64_t sp)
{
    if (below[0] && below[0] < V8_MAX_FRAME_TYPE && below[0] % 2 == 0)
        return is_v8_object(below[1]) || below[1] == sp || below[1] == sp + sizeof(uint64_t);
    return is_v8_object(below[0]) && is_v8_object(below[1]) && below[2] <= UINT16_MAX;
}

/* Returns what the frame at fp is. `outer` is the step by fp, here and below. */
static int jit_frame_at_fp(const struct walk *walk, const struct walk *outer)
{
    const struct unwind_state *state = &walk->state;
    uint64_t fp = fp_of(state);
    uint64_t below[3] = {0};

    for (size_t i = 0; i < COUNT_OF(below); i++)
        stack_copy_read(&state->stack, fp - (i + 1) * state->stack.word_size, &below[i]);
    if (is_v8_frame(below, sp_of(state)))
        return JIT_FRAME_CHAINED;
    if (!is_in_jit(walk))
        return JIT_FRAME_UNKNOWN;

    int runtime = find_runtime(walk->delivery);
    TRY(runtime);
    if (runtime == RUNTIME_DOTNET)
        return state->machine->has_link_register ? JIT_FRAME_CHAINED : JIT_FRAME_SPARSE;
    if (runtime != RUNTIME_HOTSPOT)
        return JIT_FRAME_UNKNOWN;

    /*
     * HotSpot always sets fp in the stub that enters Java, and in the interpreter, which puts its
     * caller's sp below. In any other frame it does so for -XX:+PreserveFramePointer.
     */
    bool is_interpreted = below[0] > fp && below[0] - fp <= UINT16_MAX;
    return is_interpreted || !is_in_jit(outer) ? JIT_FRAME_MIXED : JIT_FRAME_ALIGNED;
}

/* Returns 1 with a step by the return address that a call has just pushed. */
static int follow_unaligned_top(const struct walk *walk, struct walk *guess)
{
    const struct unwind_state *state = &walk->state;
    uint64_t sp = sp_of(state), top;

    if (!state->interrupted || sp % 16 != 8 || !stack_copy_read(&state->stack, sp, &top))
        return false;
    *guess = *walk;
    step_to(&guess->state, top, sp + state->stack.word_size);
    TRY(walk_arrive(guess, CFI_OK));
    return guess->result == CFI_OK && is_in_jit(guess);
}

static bool returns_to_library(const struct walk *walk, uint64_t address)
{
    const struct mapping *mapping =
        address_space_find(walk->delivery->thread->user_space, address - 1);

    return mapping && ends_with(binary_spec(mapping->binary)->short_name, ".so");
}

/*
 * Most return addresses in .NET's frames are old. One that fp skips lies just above a small method,
 * or above the copy of fp in a method whose loop was replaced while it ran.
 */
static int may_hide_dotnet_caller(const struct walk *walk, const struct walk *outer)
{
    const struct stack_copy *stack = &walk->state.stack;
    uint64_t sp = sp_of(&walk->state), fp = fp_of(&walk->state);

    for (uint64_t slot = sp;; slot += stack->word_size) {
        uint64_t address = 0, below = 0;
        int is_found = find_return_slot(walk, &slot, fp);

        if (is_found <= 0)
            return is_found;
        if (slot % 16 != 8)
            continue;
        stack_copy_read(stack, slot, &address);
        stack_copy_read(stack, slot - stack->word_size, &below);
        /* Native code that calls a method was itself called by native code. */
        if (returns_to_library(walk, address) && is_in_jit(outer))
            continue;
        if (slot - sp < DOTNET_SMALL_FRAME || below == fp)
            return true;
    }
}

static int recover_in_known_jit(struct walk *walk, enum jit_frame kind, const struct walk *outer)
{
    struct walk inner;
    uint64_t record = 0;
    int has_inner = false;

    if (kind == JIT_FRAME_MIXED)
        TRY(has_inner = follow_saved_fp(walk, &inner, &record));
    else if (kind == JIT_FRAME_ALIGNED)
        TRY(has_inner = follow_unaligned_top(walk, &inner));

    int has_gap = has_inner ? may_hide_caller(walk, record) : may_be_in_prologue(walk);
    if (!has_gap && kind == JIT_FRAME_SPARSE)
        has_gap = may_hide_dotnet_caller(walk, outer);
    TRY(has_gap);
    return take(walk, has_inner ? &inner : outer, has_gap);
}

static int recover_with_fp(struct walk *walk, const struct walk *outer)
{
    int kind = jit_frame_at_fp(walk, outer);

    TRY(kind);
    if (kind != JIT_FRAME_UNKNOWN)
        return recover_in_known_jit(walk, kind, outer);

    int has_gap = has_rule(walk) ? true : may_hide_caller(walk, fp_of(&walk->state));
    TRY(has_gap);
    if (!has_gap)
        return take(walk, outer, false);

    /* Any pointer to a function would pass for the start of a fiber. */
    if (outer->here.frame.made_no_call && rule_kind(outer->here.rule) == RULE_OUTERMOST)
        return recover_without_fp(walk, CFI_INVALID);
    int is_whole = walk->has_searched ? false : search(walk, &outer->here.frame, has_rule(walk));
    return is_whole ? MIN(is_whole, 0) : take(walk, outer, true);
}

/*
 * Assembly often has rules that it does not keep up with what it pushes. And the rules of compiled
 * code can need fp, which /proc does not show of a blocked thread.
 */
static int follow_instructions(const struct walk *walk, struct walk *guess)
{
    const struct location_key *key = &walk->here.frame.location->key;
    const struct cfi_row *row = NULL;
    enum cfi_source source =
        walk->result == CFI_UNKNOWN_REGISTER ? CFI_FROM_PROLOGUE : CFI_FROM_CODE;

    if (has_rule(walk))
        TRY(binary_find_cfi_row_from(key->binary, source, key->offset, &row));
    if (!row || row->kind != CFI_ROW_CALL)
        return false;
    *guess = *walk;
    return walk_arrive(guess, step_by_row(&guess->state, row));
}

/* Returns 1 with a step by the row, if that leads to a call of this very code. */
static int follow_with_red_zone(const struct walk *walk, uint64_t word, struct walk *guess)
{
    const struct location_key *key = &walk->here.frame.location->key;
    struct unwind_state *state = &guess->state;
    struct call_site call;

    *guess = *walk;
    state->stack.below = word;
    guess->result = step_by_row(state, rule_row(walk->here.rule));
    state->stack.below = 0;
    if (guess->result != CFI_OK)
        return false;
    int is_found = can_be_return_address(walk, state->registers.values[state->machine->pc]);
    if (is_found <= 0)
        return is_found;
    TRY(walk_arrive(guess, CFI_OK));
    if (guess->result != CFI_OK || guess->here.frame.location->key.binary != key->binary)
        return false;
    TRY(binary_find_call_before(key->binary, guess->here.frame.location->key.offset + 1, &call));
    return call.kind == CALL_DIRECT ? binary_call_leads_to(key->binary, call.target, key->offset)
                                    : 0;
}

/*
 * OpenSSL's hashes move sp as they go, and their rules read the old one from below it, which is not
 * copied. They keep it in their frame too. Earlier calls can have left others, so one must be
 * alone.
 */
static int follow_kept_sp(const struct walk *walk, struct walk *guess)
{
    const struct stack_copy *stack = &walk->state.stack;
    const struct cfi_row *row = rule_row(walk->here.rule);
    uint64_t kept = 0, word;
    struct walk trial;

    if (!row || row->cfa.base != CFI_BASE_EXPRESSION || sp_of(&walk->state) != stack->start)
        return false;
    for (uint64_t slot = stack->start;
         slot - stack->start < SEARCH_SIZE && stack_copy_read(stack, slot, &word);
         slot += stack->word_size) {
        if (word <= slot || word == kept || !stack_copy_holds(stack, word, 0))
            continue;
        int is_found = follow_with_red_zone(walk, word, &trial);
        if (is_found < 0 || (is_found && kept))
            return MIN(is_found, 0);
        if (is_found) {
            kept = word;
            *guess = trial;
        }
    }
    return kept != 0;
}

/*
 * The surest way comes first: an sp saved in the frame; the instructions, followed to a return or
 * from the function's start; the link register; fp; and last a search of the stack.
 */
int recover_caller(struct walk *walk)
{
    struct walk guess;

    int is_sure = follow_kept_sp(walk, &guess) ?:
        follow_instructions(walk, &guess) ?: follow_link_register(walk, &guess);
    TRY(is_sure);
    if (is_sure)
        return take(walk, &guess, false);

    guess = *walk;
    TRY(walk_arrive(&guess, step_by_frame_pointer(&guess.state)));
    if (guess.result == CFI_OK && chain_goes_on(&guess))
        return recover_with_fp(walk, &guess);
    return recover_without_fp(walk, guess.result);
}
