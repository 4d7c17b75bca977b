/*
 * Runs instructions on unknown values, to see where they leave a function's return address and its
 * caller's registers.
 */
#include "symbols/cfi_internal.h"

enum {
    MAX_SLOTS = 128
};

/* An unknown plus a constant. The first unknowns are what the registers held at the start. */
struct replay_term {
    uint32_t unknown;
    int64_t offset;
};

/* A word of the stack. */
struct replay_slot {
    struct replay_term address;
    struct replay_term value;
    bool is_untouched; /* it holds what it did at the start */
};

struct replay {
    const struct unwind_machine *machine;
    struct replay_term registers[CFI_REGISTER_COUNT];
    struct replay_slot slots[MAX_SLOTS];
    size_t slot_count;
    uint32_t unknown_count;
};

static bool is_same(struct replay_term a, struct replay_term b)
{
    return a.unknown == b.unknown && a.offset == b.offset;
}

static struct replay_term new_unknown(struct replay *replay)
{
    return (struct replay_term){replay->unknown_count++};
}

static struct replay_term read_register(struct replay *replay, unsigned number, int64_t offset)
{
    struct replay_term term =
        number == NO_REGISTER ? new_unknown(replay) : replay->registers[number];
    return (struct replay_term){term.unknown, term.offset + offset};
}

/* Returns NULL for memory that is not followed. */
static struct replay_slot *find_slot(struct replay *replay, const struct cfi_move *move)
{
    if (move->base != replay->machine->sp && move->base != replay->machine->fp)
        return NULL;

    struct replay_term address = read_register(replay, move->base, move->offset);
    for (size_t i = 0; i < replay->slot_count; i++)
        if (is_same(replay->slots[i].address, address))
            return &replay->slots[i];
    if (replay->slot_count == MAX_SLOTS)
        return NULL;
    replay->slots[replay->slot_count] = (struct replay_slot){address, new_unknown(replay), true};
    return &replay->slots[replay->slot_count++];
}

static void run_move(struct replay *replay, const struct cfi_move *move)
{
    struct replay_slot *slot = move->kind == MOVE_ADD ? NULL : find_slot(replay, move);

    if (move->kind == MOVE_STORE) {
        if (slot)
            *slot = (struct replay_slot){slot->address, read_register(replay, move->value, 0)};
    } else if (move->value != NO_REGISTER) {
        replay->registers[move->value] = move->kind == MOVE_ADD
                                             ? read_register(replay, move->base, move->offset)
                                         : slot ? slot->value
                                                : new_unknown(replay);
    }
}

static void run(struct replay *replay, const struct unwind_machine *machine,
                const struct cfi_instruction *path, size_t count)
{
    replay->machine = machine;
    replay->slot_count = replay->unknown_count = 0;
    for (size_t i = 0; i < CFI_REGISTER_COUNT; i++)
        replay->registers[i] = new_unknown(replay);

    for (size_t index = 0; index < count; index++) {
        const struct cfi_instruction *step = &path[index];

        for (size_t i = 0; i < step->move_count; i++)
            run_move(replay, &step->moves[i]);
        for (uint64_t left = step->spoiled; left; left &= left - 1)
            replay->registers[__builtin_ctzll(left)] = new_unknown(replay);
    }
}

static const struct replay_slot *slot_holding(const struct replay *replay, struct replay_term value,
                                              bool is_untouched)
{
    for (const struct replay_slot *slot = replay->slots; slot < replay->slots + replay->slot_count;
         slot++)
        if (slot->is_untouched == is_untouched && is_same(slot->value, value))
            return slot;
    return NULL;
}

/* Says that the register is saved in `slot`, which may be NULL, if that lies in the frame. */
static bool add_rule(struct cfi_row *row, unsigned number, const struct replay_slot *slot,
                     struct replay_term cfa)
{
    if (!slot || slot->address.unknown != cfa.unknown || slot->address.offset >= cfa.offset)
        return false;
    cfi_row_add_saved(row, number, CFI_BASE_CFA, slot->address.offset - cfa.offset);
    return true;
}

bool cfi_row_before_exit(const struct unwind_machine *machine, const struct cfi_instruction *path,
                         size_t count, struct cfi_row *row)
{
    struct replay replay;

    run(&replay, machine, path, count);
    struct replay_term cfa = replay.registers[machine->sp];
    cfi_row_start(row, machine, cfa.unknown, cfa.offset);

    /* Code that aligns its frame may keep the old stack pointer in it. */
    if (cfa.unknown >= CFI_REGISTER_COUNT) {
        const struct replay_slot *kept =
            slot_holding(&replay, (struct replay_term){cfa.unknown}, true);
        if (!kept || kept->address.unknown >= CFI_REGISTER_COUNT)
            return false;
        cfi_row_start(row, machine, kept->address.unknown, kept->address.offset);
        row->cfa.in_memory = true;
        row->cfa_addend = cfa.offset;
    }
    for (unsigned number = 0; number < CFI_REGISTER_COUNT; number++) {
        struct replay_term value = replay.registers[number];

        if (number == machine->sp || add_rule(row, number, slot_holding(&replay, value, true), cfa))
            continue;
        if (number != machine->return_column || is_same(value, (struct replay_term){number}))
            continue;
        if (value.unknown >= CFI_REGISTER_COUNT || value.offset)
            return false;
        row->rules[row->rule_count++] = (struct cfi_rule){number, value.unknown};
    }
    return true;
}

bool cfi_row_after_entry(const struct unwind_machine *machine, const struct cfi_instruction *path,
                         size_t count, bool may_use_fp, struct cfi_row *row)
{
    const struct replay_term cfa = {machine->sp, pushed_by_call(machine)};
    struct replay replay;

    /* Another way here may have moved sp further, as alloca() does, but not a frame pointer. */
    run(&replay, machine, path, count);
    const struct replay_slot *record =
        slot_holding(&replay, (struct replay_term){machine->fp}, false);
    unsigned base = may_use_fp && record && is_same(record->address, replay.registers[machine->fp])
                        ? machine->fp
                        : machine->sp;
    if (replay.registers[base].unknown != cfa.unknown)
        return false;
    cfi_row_start(row, machine, base, cfa.offset - replay.registers[base].offset);

    for (unsigned number = 0; number < CFI_REGISTER_COUNT; number++) {
        const struct replay_term original = {number};

        if (number == machine->sp ||
            add_rule(row, number, slot_holding(&replay, original, false), cfa) ||
            number != machine->return_column)
            continue;
        if (!machine->has_link_register)
            cfi_row_add_saved(row, number, CFI_BASE_CFA, -cfa.offset);
        else if (!is_same(replay.registers[number], original))
            return false;
    }
    return true;
}
