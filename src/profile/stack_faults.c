/* Finds the code that has cost a row some of its callers. */
#include "profile/faults.h"
#include "symbols/cfi.h"

/* Enough to know a share within a point or two. Finding a rule costs more than summing a row. */
enum {
    EXAMINED_SAMPLES = 2000
};

static bool saves_register(const struct cfi_row *row, unsigned number)
{
    for (size_t i = 0; i < row->rule_count; i++)
        if (row->rules[i].target == number)
            return true;
    return false;
}

static bool hides_caller(const struct cfi_row *row, const struct event *event)
{
    const struct unwind_machine *machine = row ? unwind_machine_of_code(row->machine) : NULL;

    if (!machine || (row->kind != CFI_ROW_CALL && row->kind != CFI_ROW_STUB))
        return false;
    /* The resolver puts the caller in from a sampled link register. */
    if (machine->has_link_register)
        return !saves_register(row, machine->return_column) &&
               !(event->attr.sample_regs_user >> machine->return_column & 1);
    if (row->is_made_up)
        return row->cfa.base == machine->sp && row->cfa.offset == pushed_by_call(machine);
    return row->cfa.base == machine->sp || !saves_register(row, machine->fp);
}

static int examine(const struct session *session, struct profile_row row, uint64_t samples,
                   frameless_leaves *leaves)
{
    for (uint32_t i = 0; i < row.depth; i++) {
        struct location *location = session_location(session, row.stack[i]);
        const struct cfi_row *rules;

        if (location->key.cpumode != PERF_RECORD_MISC_USER)
            continue;
        TRY(binary_find_cfi_row(location->key.binary, location->key.offset, &rules));
        if (!hides_caller(rules, row.event))
            return 0;
        if (samples != row.samples)
            row.period = row.period / row.samples * samples;
        row.samples = samples;
        return vec_push(leaves, (struct frameless_leaf){row, location});
    }
    return 0;
}

int list_frameless_leaves(const struct profile *profile, frameless_leaves *leaves)
{
    uint64_t total = 0, passed = 0;

    vec_each(row, &profile->rows)
        total += row->samples;

    uint64_t stride = MAX(total / EXAMINED_SAMPLES, 1);
    vec_each(row, &profile->rows) {
        uint64_t hits = (passed + row->samples) / stride - passed / stride;

        passed += row->samples;
        if (hits && stack_source_of(row->event) == STACKS_FROM_FRAME_POINTERS)
            TRY(examine(profile->session, *row, hits * stride, leaves));
    }
    return 0;
}

struct location *location_before_gap(const struct session *session, const struct profile_row *row)
{
    uint32_t gap = session_gap_marker(session).location_id;

    for (uint32_t i = 1; i < row->depth; i++)
        if (row->stack[i] == gap)
            return session_location(session, row->stack[i - 1]);
    return NULL;
}
