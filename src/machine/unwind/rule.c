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

static int work_out_rule(struct binary *binary, uint64_t offset, uint64_t *rule)
{
    const struct cfi_row *row;

    TRY(binary_find_cfi_row(binary, offset, &row));
    enum binary_kind kind = binary_spec(binary)->kind;
    *rule = kind == BINARY_UNMAPPED || kind == BINARY_NONE ? RULE_NOT_CODE : pack(row);
    if (!row || !row->goes_on)
        *rule |= RULE_NO_CALL_SEEN;
    return row && row->is_from_eh_frame && rule_is_packed(*rule)
               ? rule_cache_add(binary, offset, *rule)
               : 0;
}

int location_find_rule(struct location *location)
{
    uint64_t rule;

    TRY(rule_cache_find(location->key.binary, location->key.offset, &rule));
    if (!rule)
        TRY(work_out_rule(location->key.binary, location->key.offset, &rule));
    atomic_store_explicit(&location->unwind_rule, rule, memory_order_release);
    return 0;
}
