#include "symbols/cfi_go.h"

static bool is_outermost(const struct go_function *function)
{
    /* The scheduler starts afresh under mcall, which never returns. A signal handler does. */
    if (strcmp(function->name, "runtime.mcall") == 0)
        return true;
    return function->flags & GO_TOP_FRAME && strcmp(function->name, "runtime.sigtramp") != 0;
}

bool cfi_find_go_row(const struct go_table *table, unsigned elf_machine, uint64_t address,
                     struct cfi_row *row)
{
    const struct unwind_machine *machine = unwind_machine_of_code(elf_machine);
    struct go_function function;

    if (!machine || !go_find_function(table, address, &function))
        return false;
    if (is_outermost(&function) || function.flags & GO_WRITES_SP) {
        *row =
            (struct cfi_row){.kind = is_outermost(&function) ? CFI_ROW_OUTERMOST : CFI_ROW_SWITCH};
        return true;
    }
    int64_t size = go_frame_size(table, &function, address);
    if (size < 0)
        return false;

    /* A link register is saved at the bottom of the frame, if there is one. */
    cfi_row_start(row, machine, machine->sp, size + pushed_by_call(machine));
    if (row->cfa.offset)
        cfi_row_add_saved(row, machine->return_column, CFI_BASE_CFA,
                          machine->has_link_register ? -size : -(int64_t)machine->word_size);
    return true;
}
