#include "machine/unwind/rule.h"

static uint64_t pack_stub(const struct unwind_machine *machine)
{
    uint64_t pushed = pushed_by_call(machine);
    return RULE_FROM_SP | pushed << RULE_CFA_OFFSET | pushed << RULE_RETURN_DEPTH;
}

bool rule_is_frameless(const struct unwind_machine *machine, uint64_t rule)
{
    return (rule & ~RULE_NO_CALL_SEEN) == pack_stub(machine);
}

/* Returns 0 if the row does not fit. */
static uint64_t pack_call(const struct unwind_machine *machine, const struct cfi_row *row)
{
    const struct cfi_rule *cfa = &row->cfa;

    if ((cfa->base != machine->sp && cfa->base != machine->fp) || cfa->in_memory ||
        cfa->offset < 0 || cfa->offset > UINT16_MAX || row->return_column != machine->return_column)
        return 0;

    uint64_t packed = cfa->base == machine->sp ? RULE_FROM_SP : RULE_FROM_FP;
    packed |= (uint64_t)cfa->offset << RULE_CFA_OFFSET;
    for (const struct cfi_rule *rule = row->rules; rule < row->rules + row->rule_count; rule++) {
        bool from_cfa = rule->base == CFI_BASE_CFA;

        if (rule->target == machine->sp && (!from_cfa || rule->in_memory || rule->offset))
            return 0;
        if (rule->target != machine->fp && rule->target != row->return_column)
            continue;
        if (!from_cfa || !rule->in_memory || rule->offset >= 0 || rule->offset < -UINT16_MAX)
            return 0;
        packed |= (uint64_t)-rule->offset
                  << (rule->target == machine->fp ? RULE_FP_DEPTH : RULE_RETURN_DEPTH);
    }
    return packed;
}

/* The machine is the binary's and not the sample's, so it does not matter who asks first. */
static uint64_t pack(const struct cfi_row *row)
{
    const struct unwind_machine *machine = row ? unwind_machine_of_code(row->machine) : NULL;

    if (!machine)
        return RULE_MISSING;
    if (row->kind == CFI_ROW_OUTERMOST)
        return RULE_OUTERMOST;
    if (row->kind == CFI_ROW_SWITCH)
        return RULE_SWITCH;
    if (row->kind == CFI_ROW_STUB)
        return pack_stub(machine);
    uint64_t packed = row->kind == CFI_ROW_CALL ? pack_call(machine, row) : 0;
    return packed ? packed : (uintptr_t)row;
}

int location_find_rule(struct location *location)
{
    struct binary *binary = location->key.binary;
    const struct cfi_row *row;

    TRY(binary_find_cfi_row(binary, location->key.offset, &row));
    enum binary_kind kind = binary_spec(binary)->kind;
    uint64_t rule = kind == BINARY_UNMAPPED || kind == BINARY_NONE ? RULE_NOT_CODE : pack(row);
    if (!row || !row->goes_on)
        rule |= RULE_NO_CALL_SEEN;
    atomic_store_explicit(&location->unwind_rule, rule, memory_order_release);
    return 0;
}
