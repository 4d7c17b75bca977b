/*
 * Works out the unwind rules that code lacks from its instructions.
 *
 * Every way from an instruction to a return takes the same frame apart, so any one of them gives
 * the rules. Where none is found, as in a loop without end, one from the function's start does.
 */
#include "symbols/cfi_internal.h"

#include "base/map.h"
#include "base/vec.h"
#include "symbols/call_site.h"

enum {
    MAX_INSTRUCTIONS = 16384, /* enough for unrolled ciphers and transforms */
    MAX_EXITS = 8,
    MAX_START_SIZE = 128, /* of the code at a program's entry point */
    MAX_CHECKED_SIZE = 4096,
    PROLOGUE_SIZE = 32,
};

/* A way that has not been taken yet. */
struct fork {
    uint64_t offset;
    size_t path_count;
    bool follows_call;
};

struct inference_search {
    struct binary *binary;
    const struct unwind_machine *machine;
    const struct symbol *function; /* may be NULL */
    VEC(struct cfi_instruction) path;
    VEC(struct fork) forks;
    struct map visited;
};

static void search_release(struct inference_search *search)
{
    vec_release(&search->path);
    vec_release(&search->forks);
    map_release(&search->visited);
}

static int start_search(struct inference_search *search, struct fork start)
{
    search->forks.count = 0;
    map_clear(&search->visited);
    return vec_push(&search->forks, start);
}

static bool is_inside(const struct symbol *function, uint64_t offset)
{
    return offset - function->start < function->size;
}

/* A call need not return, and then what follows it is another function. */
static int can_go_on(const struct inference_search *search, const struct fork *way)
{
    const struct symbol *calling;

    /* Each function of a dump was somewhere else in memory. */
    if (binary_is_jit(search->binary))
        return search->function && is_inside(search->function, way->offset);
    if (!way->follows_call)
        return true;
    TRY(binary_find_symbol(search->binary, way->offset - 1, &calling));
    return !calling || is_inside(calling, way->offset);
}

static int add_forks(struct inference_search *search, uint64_t offset,
                     const struct cfi_instruction *last)
{
    struct fork next = {offset + last->size, search->path.count, last->flow == CFI_FLOW_CALL};
    struct fork target = {offset + last->distance, search->path.count};

    if (last->flow != CFI_FLOW_BRANCH)
        return vec_push(&search->forks, last->flow == CFI_FLOW_JUMP ? target : next);

    /* The further way comes first, since functions end in their return. */
    TRY(vec_push(&search->forks, target.offset < next.offset ? target : next));
    return vec_push(&search->forks, target.offset < next.offset ? next : target);
}

/*
 * Goes on depth first, and returns 1 when the path leads to `goal`, or to a return if that is 0.
 * It may be called again for another path.
 */
static int find_path(struct inference_search *search, uint64_t goal)
{
    while (search->forks.count && search->visited.count < MAX_INSTRUCTIONS) {
        struct fork way = search->forks.items[--search->forks.count];
        uint8_t bytes[CFI_MAX_INSTRUCTION_SIZE] = {0};

        search->path.count = way.path_count;
        if (goal && way.offset == goal)
            return 1;
        if (map_get(&search->visited, way.offset) ||
            (goal && search->function && !is_inside(search->function, way.offset)))
            continue;
        int is_open = can_go_on(search, &way);
        TRY(is_open);
        if (!is_open)
            continue;

        TRY(map_put(&search->visited, way.offset, true));
        int size = binary_read_code(search->binary, way.offset, bytes, sizeof(bytes));
        TRY(size);
        struct cfi_instruction instruction = cfi_decode(search->machine, bytes, (size_t)size);
        TRY(vec_push(&search->path, instruction));
        if (instruction.flow == CFI_FLOW_RETURN && !goal)
            return 1;
        if (instruction.flow != CFI_FLOW_RETURN && instruction.flow != CFI_FLOW_STOP)
            TRY(add_forks(search, way.offset, &instruction));
    }
    return 0;
}

/*
 * Where no symbol marks the end, a path can run from a last call into the next function. That one
 * returns without taking off a frame, which a function that makes calls nearly always has.
 */
static bool may_have_left(const struct inference_search *search, bool follows_call,
                          struct cfi_row *scratch)
{
    const struct unwind_machine *machine = search->machine;
    const struct cfi_instruction *path = search->path.items;

    for (size_t i = search->path.count; !search->function && i-- > 0;)
        if (i ? path[i - 1].flow == CFI_FLOW_CALL : follows_call)
            return !cfi_row_before_exit(machine, path + i, search->path.count - i, scratch) ||
                   (scratch->cfa.base == machine->sp && !scratch->cfa.in_memory &&
                    scratch->cfa.offset == pushed_by_call(machine));
    return false;
}

static int infer_from_exit(struct inference_search *search, struct fork start, struct cfi_row *row)
{
    TRY(start_search(search, start));
    for (int tries = 0; tries < MAX_EXITS; tries++) {
        int is_found = find_path(search, 0);
        if (is_found <= 0)
            return is_found;
        if (!may_have_left(search, start.follows_call, row) &&
            cfi_row_before_exit(search->machine, search->path.items, search->path.count, row))
            return 1;
    }
    return 0;
}

static int find_path_from(struct inference_search *search, uint64_t start, uint64_t goal)
{
    TRY(start_search(search, (struct fork){start}));
    return find_path(search, goal);
}

int cfi_find_way(struct binary *binary, const struct unwind_machine *machine, uint64_t start,
                 uint64_t goal)
{
    CLEANUP(search_release) struct inference_search search = {binary, machine};
    return find_path_from(&search, start, goal);
}

static bool takes_stack(const struct cfi_instruction *instruction, unsigned sp)
{
    for (size_t i = 0; i < instruction->move_count; i++) {
        const struct cfi_move *move = &instruction->moves[i];
        if (move->kind == MOVE_ADD && move->value == sp && move->base == sp && move->offset < 0)
            return true;
    }
    return instruction->spoiled >> sp & 1;
}

/*
 * x86 is slow to decode. Where the rules do tell of a frame, look only at the rest of the prologue,
 * and as far as there are bytes like those of arithmetic on rsp, other than the row's own last.
 */
static size_t size_worth_decoding(const uint8_t *code, size_t size)
{
    for (size_t i = size; i > PROLOGUE_SIZE + 7; i--) {
        const uint8_t *at = code + i - 8;
        if (at[0] == 0x48 && (at[1] == 0x8d ? (at[2] & 0x3f) == 0x24 && at[3] == 0x24
                                            : (at[1] | 2) == 0x83 && (at[2] & 0xd7) == 0xc4))
            return i;
    }
    return MIN(size, PROLOGUE_SIZE);
}

int cfi_find_unruled_growth(struct binary *binary, const struct unwind_machine *machine,
                            uint64_t start, uint64_t size, int64_t depth, uint64_t *end)
{
    uint8_t code[MAX_CHECKED_SIZE + CFI_MAX_INSTRUCTION_SIZE] = {0};
    int count = binary_read_code(binary, start, code, MIN(size, MAX_CHECKED_SIZE));

    TRY(count);
    size_t reach = machine->has_link_register || depth == pushed_by_call(machine)
                       ? (size_t)count
                       : size_worth_decoding(code, (size_t)count);
    *end = UINT64_MAX;
    for (size_t at = 0; at < reach && *end == UINT64_MAX;) {
        struct cfi_instruction instruction = cfi_decode(machine, code + at, (size_t)count - at);

        at = instruction.size ? at + instruction.size : reach;
        if (takes_stack(&instruction, machine->sp) && at < size)
            *end = start + at;
    }
    return 0;
}

/* No call leads to f.cold or to an assembler's f.loop, but one does to a copy such as f.isra.0. */
static bool is_called(const char *name)
{
    const char *dot = strrchr(name, '.');
    return !dot || (dot[1 + strspn(dot + 1, "0123456789")] == '\0' && !strstr(name, ".cold"));
}

static int infer_from_entry(struct inference_search *search, uint64_t offset, bool may_use_fp,
                            struct cfi_row *row)
{
    /* A JIT's function can have further entries, with a frame already in place. */
    if (!search->function || !is_called(search->function->name) || binary_is_jit(search->binary))
        return 0;

    int is_found = find_path_from(search, search->function->start, offset);
    if (is_found <= 0)
        return is_found;
    return cfi_row_after_entry(search->machine, search->path.items, search->path.count, may_use_fp,
                               row);
}

int cfi_infer_signal_return(struct binary *binary, const struct unwind_machine *machine,
                            uint64_t offset, struct cfi_row *row)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t code[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    /* The registers of the ucontext at sp, which follow five other words. */
    static const uint8_t saved[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    uint8_t around[2 * sizeof(code)];

    if (!machine || machine->elf_machine != EM_X86_64 || offset < sizeof(code))
        return 0;
    int size = binary_read_code(binary, offset - sizeof(code), around, sizeof(around));
    TRY(size);
    if (!memmem(around, (size_t)size, code, sizeof(code)))
        return 0;

    cfi_row_start(row, machine, machine->sp, 0);
    row->kind = CFI_ROW_SIGNAL;
    for (size_t i = 0; i < COUNT_OF(saved); i++)
        cfi_row_add_saved(row, saved[i], machine->sp, (int64_t)(5 + i) * machine->word_size);
    return 1;
}

/*
 * Returns 1 if the offset is the last byte of a call. Bytes that end one instruction and begin the
 * next can look like an indirect call, but no way through the function leads into a real one.
 */
static int is_end_of_call(struct inference_search *search, uint64_t offset)
{
    struct call_site call;

    TRY(binary_find_call_before(search->binary, offset + 1, &call));
    if (call.kind != CALL_INDIRECT || !search->function || binary_is_jit(search->binary))
        return is_call(call);

    int starts_instruction = find_path_from(search, search->function->start, offset);
    TRY(starts_instruction);
    return !starts_instruction;
}

int cfi_infer_row(struct binary *binary, const struct unwind_machine *machine,
                  enum cfi_source source, uint64_t offset, uint64_t entry_point,
                  struct cfi_row *row)
{
    CLEANUP(search_release) struct inference_search search = {binary, machine};

    TRY(binary_find_symbol(binary, offset, &search.function));
    if (search.function && strcmp(search.function->name, ".plt") == 0)
        search.function = NULL; /* it is jumped to, with more than a return address on the stack */
    int follows_call = is_end_of_call(&search, offset);
    TRY(follows_call);
    if (machine->elf_machine == EM_AARCH64 && (offset + follows_call) % 4)
        return 0;
    if (source == CFI_FROM_PROLOGUE)
        return infer_from_entry(&search, offset + follows_call, false, row);

    /* glibc's loader runs on into this label from its entry point, and jumps to the program's. */
    if (search.function && strcmp(search.function->name, "_dl_start_user") == 0) {
        *row = (struct cfi_row){.kind = CFI_ROW_OUTERMOST};
        return 1;
    }

    int is_found =
        infer_from_exit(&search, (struct fork){offset + follows_call, 0, follows_call}, row);
    if (!is_found && entry_point && offset - entry_point < MAX_START_SIZE) {
        *row = (struct cfi_row){.kind = CFI_ROW_OUTERMOST};
        is_found = find_path_from(&search, entry_point, offset + follows_call);
    }
    return is_found ?: infer_from_entry(&search, offset + follows_call, true, row);
}
