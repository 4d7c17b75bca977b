#include "symbols/cfi.h"

#include "base/intern.h"
#include "base/map.h"
#include "base/vec.h"
#include "symbols/binary_internal.h"
#include "symbols/cfi_go.h"
#include "symbols/cfi_inference.h"
#include "symbols/elf_file.h"
#include "symbols/jit_dump.h"
#include "symbols/libdw_guard.h"

#include <dwarf.h>

struct address_range {
    uint64_t start;
    uint64_t size;
};

struct cfi_table {
    struct binary *binary;
    uint16_t machine;
    uint64_t entry_point; /* a link address, or 0 */
    VEC(struct address_range) stubs;

    pthread_mutex_t lock; /* guards the rest */
    bool lacked_memory;   /* libdw may have lost entries then */
    struct image code;
    Dwarf_CFI *eh_frame;
    bool looked_for_go;
    struct go_table *go;
    bool looked_for_debug_frame;
    struct image debug;
    Dwarf *dwarf;
    struct intern_table rows; /* their expressions belong to libdw's handles */
    struct map rows_by_offset[CFI_SOURCE_COUNT];
    struct address_range last_row; /* the link addresses of the latest that DWARF gave */
    struct map sound_until;        /* by the offset at which such a row ends */
    struct map ways;               /* 1 more than call_leads_to() gave */
};

/* In rows_by_offset, which cannot hold NULL. */
static const struct cfi_row no_row;

union row_buffer {
    struct cfi_row row;
    char bytes[sizeof(struct cfi_row) + CFI_REGISTER_COUNT * sizeof(struct cfi_rule)];
};

static bool set_register_base(struct cfi_rule *rule, uint64_t number, uint64_t offset)
{
    rule->base = (uint16_t)number;
    rule->offset = (int64_t)offset;
    return number < CFI_REGISTER_COUNT;
}

static bool read_cfa_rule(Dwarf_Frame *frame, struct cfi_rule *rule)
{
    Dwarf_Op *operations;
    size_t count;

    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
        return false;
    if (count == 1 && operations->atom == DW_OP_bregx)
        return set_register_base(rule, operations->number, operations->number2);
    rule->base = CFI_BASE_EXPRESSION;
    rule->expression = (struct cfi_expression){operations, count};
    return true;
}

enum register_state {
    REGISTER_HAS_RULE,
    REGISTER_SAME,
    REGISTER_UNDEFINED,
    REGISTER_UNREADABLE,
};

static enum register_state read_register_rule(Dwarf_Frame *frame, int number, struct cfi_rule *rule)
{
    Dwarf_Op simple[3];
    Dwarf_Op *operations;
    size_t count;

    if (dwarf_frame_register(frame, number, simple, &operations, &count) != 0)
        return REGISTER_UNREADABLE;
    if (count == 0)
        return operations ? REGISTER_UNDEFINED : REGISTER_SAME;

    *rule = (struct cfi_rule){.target = (uint16_t)number};
    if (operations == simple && simple[0].atom == DW_OP_regx)
        return set_register_base(rule, simple[0].number, 0) ? REGISTER_HAS_RULE
                                                            : REGISTER_UNREADABLE;
    rule->in_memory = operations[count - 1].atom != DW_OP_stack_value;
    count -= !rule->in_memory;
    if (operations == simple) {
        rule->base = CFI_BASE_CFA;
        rule->offset = count == 2 ? (int64_t)simple[1].number : 0;
    } else {
        rule->base = CFI_BASE_EXPRESSION;
        rule->expression = (struct cfi_expression){operations, count};
    }
    return REGISTER_HAS_RULE;
}

static bool read_row(Dwarf_Frame *frame, uint64_t address, struct cfi_row *row,
                     struct address_range *range)
{
    Dwarf_Addr start, end;
    bool is_signal;
    int return_column = dwarf_frame_info(frame, &start, &end, &is_signal);

    if (return_column < 0 || return_column >= CFI_REGISTER_COUNT ||
        !read_cfa_rule(frame, &row->cfa))
        return false;
    row->kind = is_signal ? CFI_ROW_SIGNAL : CFI_ROW_CALL;
    row->return_column = (uint8_t)return_column;

    /* libdw calls an untouched rbx undefined, so that is believed only of the return address. */
    for (int number = 0; number < CFI_REGISTER_COUNT; number++) {
        enum register_state state = read_register_rule(frame, number, &row->rules[row->rule_count]);

        if (state == REGISTER_HAS_RULE)
            row->rule_count++;
        if (state == REGISTER_UNREADABLE && (number == return_column || errno == ENOMEM))
            return false;
        if (number == return_column && state == REGISTER_UNDEFINED) {
            *row = (struct cfi_row){.kind = CFI_ROW_OUTERMOST};
            break;
        }
    }
    row->goes_on = address + 1 < end;
    *range = (struct address_range){start, end - start};
    return true;
}

struct query {
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* for .debug_frame, in its place */
    uint64_t address;
    struct cfi_row *row;
    struct address_range *range;
    Dwarf_Frame *frame;
};

static int answer_query(void *context)
{
    struct query *query = context;
    Dwarf_CFI *section = query->eh_frame ?: dwarf_getcfi(query->dwarf);
    bool is_found;

    *query->row = (struct cfi_row){0};
    TRY_ALLOCATING(!(is_found = section &&
                                dwarf_cfi_addrframe(section, query->address, &query->frame) == 0 &&
                                read_row(query->frame, query->address, query->row, query->range)));
    return is_found;
}

/* Returns 1 if the section has a row for the address. */
static int find_in_section(struct query query)
{
    int result = libdw_guard(answer_query, &query);
    free(query.frame);
    return result;
}

/* libdw inflates every debug section that it sees as it opens a file. */
static int open_if_it_has_debug_frame(Elf *elf, Dwarf **dwarf)
{
    struct elf_section section;

    if (!section_named(elf, ".debug_frame", &section) &&
        !section_named(elf, ".zdebug_frame", &section))
        return 0;
    for (section = (struct elf_section){0}; section_next(elf, &section);) {
        if (strstr(section.name, "debug_") && !strstr(section.name, "debug_frame")) {
            section.header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section.handle, &section.header);
        }
    }
    return libdw_begin(elf, dwarf);
}

static int open_debug_frame(struct cfi_table *table)
{
    if (table->looked_for_debug_frame)
        return 0;
    TRY(open_if_it_has_debug_frame(table->code.elf, &table->dwarf));
    if (!table->dwarf) {
        TRY(image_open(table->binary, IMAGE_DEBUG, &table->debug));
        TRY(open_if_it_has_debug_frame(table->debug.elf, &table->dwarf));
    }
    table->looked_for_debug_frame = true;
    return 0;
}

static bool is_in_stub(const struct cfi_table *table, uint64_t address)
{
    vec_each(stub, &table->stubs)
        if (address - stub->start < stub->size)
            return true;
    return false;
}

/* Returns 1 if the file says how to unwind the offset. */
static int find_in_file(struct cfi_table *table, uint64_t offset, uint64_t address,
                        struct cfi_row *row)
{
    TRY(dwarf_check_headroom());
    int result =
        find_in_section((struct query){table->eh_frame, NULL, address, row, &table->last_row});
    if (result)
        return result;
    if (is_in_stub(table, address)) {
        *row = (struct cfi_row){.kind = CFI_ROW_STUB};
        return 1;
    }

    result =
        cfi_infer_signal_return(table->binary, unwind_machine_of_code(table->machine), offset, row);
    if (result)
        return result;

    /* Go's .debug_frame does not tell which functions switch stacks. */
    if (!table->looked_for_go)
        TRY(go_table_open(table->code.elf, &table->go));
    table->looked_for_go = true;
    if (table->go && cfi_find_go_row(table->go, table->machine, address, row))
        return 1;

    TRY(open_debug_frame(table));
    return find_in_section((struct query){NULL, table->dwarf, address, row, &table->last_row});
}

/*
 * Assembly often moves sp without a rule for it. The row then points into the frame, where old
 * calls have left return addresses that unwind as well as the real one.
 */
static int keeps_up_with_code(struct cfi_table *table, uint64_t offset, uint64_t address,
                              const struct cfi_row *row)
{
    const struct unwind_machine *machine = unwind_machine_of_code(table->machine);
    uint64_t bias = offset - address, start = table->last_row.start + bias;
    uint64_t limit = start + table->last_row.size;
    union row_buffer scratch;

    if (!machine || row->kind != CFI_ROW_CALL || row->is_made_up || row->cfa.base != machine->sp ||
        table->binary->spec.kind != BINARY_FILE)
        return true;
    uint64_t end = map_get(&table->sound_until, limit);
    while (!end) {
        TRY(cfi_find_unruled_growth(table->binary, machine, start, limit - start, row->cfa.offset,
                                    &end));
        /* After DW_CFA_restore_state, libdw gives the start of the row that was remembered. */
        if (end < limit)
            TRY(find_in_file(table, end - 1, end - 1 - bias, &scratch.row));
        if (end < limit && table->last_row.start + table->last_row.size + bias < limit) {
            start = end;
            end = 0;
        } else {
            TRY(map_put(&table->sound_until, limit, end));
        }
    }
    return offset < end;
}

static int look_up_row(struct cfi_table *table, enum cfi_source source, uint64_t offset,
                       const struct cfi_row **found)
{
    const struct unwind_machine *machine = unwind_machine_of_code(table->machine);
    union row_buffer buffer;
    struct cfi_row *row = &buffer.row;
    uint64_t address;

    *found = &no_row;
    TRY(binary_link_address(table->binary, offset, &address));
    int result =
        table->code.elf && source == CFI_FROM_ANY ? find_in_file(table, offset, address, row) : 0;
    uint64_t entry_point = table->entry_point ? table->entry_point - address + offset : 0;

    if (result > 0)
        result = keeps_up_with_code(table, offset, address, row);

    /* A vdso has rules for all but the way back from a signal, which is no function. */
    if (!result && machine && table->binary->spec.kind != BINARY_VDSO)
        result = cfi_infer_row(table->binary, machine, source, offset, entry_point, row);
    if (result <= 0)
        return result;

    row->machine = table->machine;
    *found = intern(&table->rows, row, sizeof(*row) + row->rule_count * sizeof(*row->rules));
    return *found ? 0 : -ENOMEM;
}

static int find_row(struct cfi_table *table, enum cfi_source source, uint64_t offset,
                    const struct cfi_row **row)
{
    struct map *known = &table->rows_by_offset[source];

    *row = map_get_pointer(known, offset);
    if (*row)
        return 0;
    TRY(look_up_row(table, source, offset, row));
    return map_put_pointer(known, offset, *row);
}

/* Only GNU's linkers describe a PLT, and only on x86. */
static int list_stubs(struct cfi_table *table)
{
    for (struct elf_section section = {0}; section_next(table->code.elf, &section);) {
        struct address_range range = {section.header.sh_addr, section.header.sh_size};

        if (starts_with(section.name, ".plt") || strcmp(section.name, ".iplt") == 0)
            TRY(vec_push(&table->stubs, range));
    }
    return 0;
}

static int open_file(struct cfi_table *table)
{
    GElf_Ehdr header;

    TRY(image_open(table->binary, IMAGE_CODE, &table->code));
    if (!table->code.elf || !gelf_getehdr(table->code.elf, &header) ||
        !elf_load_eh_frame(table->code.elf))
        return 0;
    table->machine = header.e_machine;
    table->entry_point = header.e_entry;
    TRY_ALLOCATING(!(table->eh_frame = dwarf_getcfi_elf(table->code.elf)));
    return list_stubs(table);
}

static int load_table(struct binary *binary)
{
    AUTO(cfi_table) struct cfi_table *table = mem_new(struct cfi_table);
    const struct jit_dump *dump = NULL;

    if (!table)
        return -ENOMEM;
    table->binary = binary;
    pthread_mutex_init(&table->lock, NULL);
    intern_init(&table->rows, 0);

    if (binary->spec.kind == BINARY_JIT_DUMP)
        TRY(binary_jit_dump(binary, &dump));
    else if (binary->spec.kind == BINARY_FILE || binary->spec.kind == BINARY_VDSO)
        TRY(open_file(table));
    if (dump)
        table->machine = dump->machine;
    if (table->machine != EM_NONE)
        binary->cfi = TAKE(table);
    return 0;
}

int binary_code_machine(struct binary *binary, unsigned *machine)
{
    TRY(binary_load_once(binary, &binary->cfi_once, load_table));
    *machine = binary->cfi ? binary->cfi->machine : EM_NONE;
    return 0;
}

int binary_find_cfi_row_from(struct binary *binary, enum cfi_source source, uint64_t offset,
                             const struct cfi_row **row)
{
    *row = NULL;
    TRY(binary_load_once(binary, &binary->cfi_once, load_table));
    if (!binary->cfi)
        return 0;

    pthread_mutex_lock(&binary->cfi->lock);
    int result =
        binary->cfi->lacked_memory ? out_of_memory() : find_row(binary->cfi, source, offset, row);
    binary->cfi->lacked_memory = result < 0;
    pthread_mutex_unlock(&binary->cfi->lock);
    if (*row == &no_row)
        *row = NULL;
    return result;
}

int binary_find_cfi_row(struct binary *binary, uint64_t offset, const struct cfi_row **row)
{
    return binary_find_cfi_row_from(binary, CFI_FROM_ANY, offset, row);
}

static int call_leads_to(struct cfi_table *table, uint64_t target, uint64_t offset)
{
    const struct cfi_row *row;

    /* Expressions are not shared, so such a row stands for a piece of one function. */
    TRY(find_row(table, CFI_FROM_ANY, offset, &row));
    uint64_t key = target << 32 | intern_id(row), known = map_get(&table->ways, key);
    if (known)
        return (int)known - 1;
    int is_found =
        cfi_find_way(table->binary, unwind_machine_of_code(table->machine), target, offset);
    TRY(is_found);
    TRY(map_put(&table->ways, key, 1 + (uint64_t)is_found));
    return is_found;
}

int binary_call_leads_to(struct binary *binary, uint64_t target, uint64_t offset)
{
    pthread_mutex_lock(&binary->cfi->lock);
    int result = call_leads_to(binary->cfi, target, offset);
    pthread_mutex_unlock(&binary->cfi->lock);
    return result;
}

void cfi_table_free(struct cfi_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < CFI_SOURCE_COUNT; i++)
        map_release(&table->rows_by_offset[i]);
    map_release(&table->sound_until);
    map_release(&table->ways);
    intern_release(&table->rows);
    dwarf_end(table->dwarf);
    image_close(&table->debug);
    go_table_free(table->go);
    dwarf_cfi_end(table->eh_frame);
    image_close(&table->code);
    pthread_mutex_destroy(&table->lock);
    vec_release(&table->stubs);
    free(table);
}
