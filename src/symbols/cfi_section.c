/*
 * Reads .eh_frame and .debug_frame. An open section is never changed, so any thread may ask it.
 * libdw does not serve: after DW_CFA_restore_state, the range of its rule can start too early.
 */
#include "symbols/cfi_internal.h"

#include "base/bits.h"
#include "base/leb128.h"
#include "symbols/elf_file.h"

#include <dwarf.h>

enum {
    MAX_REMEMBERED = 8, /* compilers nest one deep */
    OPERAND_BITS = 0x3f,
    SORTED_ENTRY_SIZE = 2 * sizeof(int32_t),
    BASE_UNDEFINED = CFI_BASE_EXPRESSION + 1,
    BASE_UNKNOWN, /* a register that no sample has */
};

/* An FDE, with what its CIE says. */
struct frame_description {
    struct address_range range;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t encoding;
    bool has_augmentation;
    bool is_signal;
    struct cursor initial_instructions;
    struct cursor instructions;
};

/* A register without a rule keeps its value. Those that no sample has share a spare one. */
struct rule_set {
    struct cfi_rule cfa;
    uint64_t has_rule;
    struct cfi_rule of[CFI_REGISTER_COUNT + 1];
};

struct cfi_interpreter {
    const struct cfi_section *section;
    const struct frame_description *function;
    uint64_t location;
    struct rule_set rules;
    struct rule_set initial;
    size_t remembered_count;
    struct rule_set remembered[MAX_REMEMBERED];
};

static uint64_t take_number(struct cursor *bytes, uint8_t encoding, uint8_t word_size)
{
    unsigned width = encoding & 7;
    bool is_signed = encoding & DW_EH_PE_signed;

    if (width == DW_EH_PE_uleb128)
        return cursor_leb128(bytes, is_signed);

    unsigned size = width == DW_EH_PE_absptr ? word_size : 1U << (width - 1);
    uint64_t number = cursor_unsigned(bytes, size);
    return is_signed ? (uint64_t)signed_bit_field(number, 0, 8 * MIN(size, 8)) : number;
}

static uint64_t take_pointer(const struct cfi_section *section, struct cursor *bytes,
                             uint8_t encoding)
{
    uint64_t place = section->address + (uint64_t)(bytes->next - section->bytes.next);
    uint64_t pointer = take_number(bytes, encoding, section->word_size);

    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        pointer += place;
    return section->word_size == sizeof(uint32_t) ? (uint32_t)pointer : pointer;
}

/* Returns the entry after its id. `common` gets the offset of its CIE, or UINT64_MAX for a CIE. */
static struct cursor take_entry(const struct cfi_section *section, struct cursor *rest,
                                uint64_t *common)
{
    uint8_t offset_size;
    struct cursor entry = dwarf_take_contribution(rest, &offset_size);
    uint64_t offset = (uint64_t)(entry.next - section->bytes.next);
    uint64_t id = cursor_unsigned(&entry, offset_size);

    if (section->is_eh_frame)
        *common = id ? offset - id : UINT64_MAX;
    else
        *common = id == UINT32_MAX ? UINT64_MAX : id;
    return entry;
}

static void read_augmentation(const struct cfi_section *section, const char *letters,
                              struct cursor data, struct frame_description *function)
{
    for (; *letters && strchr("RPLSBG", *letters); letters++) {
        if (*letters == 'R')
            function->encoding = cursor_u8(&data);
        else if (*letters == 'P')
            take_number(&data, cursor_u8(&data), section->word_size);
        else if (*letters == 'L')
            cursor_u8(&data);
        function->is_signal |= *letters == 'S';
    }
}

static bool read_common(const struct cfi_section *section, uint64_t offset,
                        struct frame_description *function)
{
    struct cursor rest = cursor_at(section->bytes, offset);
    struct cursor entry = take_entry(section, &rest, &offset);
    uint8_t version = cursor_u8(&entry);
    const char *letters = cursor_string(&entry);
    struct cursor data = cursor_over(NULL, 0, false);

    if (version == 4)
        cursor_u16(&entry); /* the sizes of an address and a segment */
    *function = (struct frame_description){.has_augmentation = letters[0] == 'z'};
    function->code_alignment = cursor_uleb128(&entry);
    function->data_alignment = cursor_sleb128(&entry);
    function->return_column = version == 1 ? cursor_u8(&entry) : cursor_uleb128(&entry);
    if (function->has_augmentation)
        data = cursor_split(&entry, cursor_uleb128(&entry));
    read_augmentation(section, letters + function->has_augmentation, data, function);
    function->initial_instructions = entry;
    return offset == UINT64_MAX && !entry.overrun && version >= 1 && version <= 4;
}

/* Steps over any entry, and returns false unless it describes a function. */
static bool take_description(const struct cfi_section *section, struct cursor *rest,
                             struct frame_description *function)
{
    uint64_t common;
    struct cursor entry = take_entry(section, rest, &common);

    if (entry.overrun || !read_common(section, common, function))
        return false;
    function->range.start = take_pointer(section, &entry, function->encoding);
    function->range.size = take_number(&entry, function->encoding, section->word_size);
    if (function->has_augmentation)
        cursor_take(&entry, cursor_uleb128(&entry));
    function->instructions = entry;
    return !entry.overrun;
}

static int index_functions(struct cfi_section *section)
{
    AUTO_SYMBOL_BUILDER struct symbol_builder builder = {0};
    struct frame_description function;

    for (struct cursor rest = section->bytes; cursor_left(&rest);) {
        uint32_t offset = (uint32_t)(rest.next - section->bytes.next);

        /* What the linker discarded starts at 0. */
        if (take_description(section, &rest, &function) && function.range.start)
            TRY(symbol_builder_add_range(&builder, function.range.start, function.range.size,
                                         offset));
    }
    return symbol_builder_finish(&builder, &section->functions);
}

static struct cursor segment_bytes(Elf *elf, const GElf_Phdr *segment)
{
    GElf_Shdr place = {.sh_offset = segment->p_offset, .sh_size = segment->p_filesz};
    struct cursor bytes = section_unread(&(struct elf_section){.header = place, .elf = elf});

    return elf_load(elf, bytes.next, cursor_left(&bytes)) ? bytes : cursor_over(NULL, 0, false);
}

/* Linkers write only this kind of table. */
static void read_header(struct cursor header, struct cfi_section *section)
{
    const uint8_t *start = cursor_take(&header, 4);

    if (!start || start[0] != 1 || start[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return;
    take_number(&header, start[1], section->word_size);
    uint32_t count = (uint32_t)take_number(&header, start[2], section->word_size);
    section->sorted = cursor_split(&header, (uint64_t)count * SORTED_ENTRY_SIZE);
}

int cfi_section_open_eh_frame(Elf *elf, struct cfi_section *section)
{
    struct elf_section rules;
    GElf_Phdr header = {0};
    GElf_Phdr segment;

    *section = (struct cfi_section){.word_size = elf_word_size(elf), .is_eh_frame = true};
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            header = segment;
    }
    section->header_address = header.p_vaddr;
    read_header(segment_bytes(elf, &header), section);
    if (section_named(elf, ".eh_frame", &rules)) {
        section->bytes = section_bytes(&rules);
        section->address = rules.header.sh_addr;
        return cursor_left(&section->sorted) ? 0 : index_functions(section);
    }
    /* Without section headers, the rules are somewhere in the segment that holds their table. */
    section->bytes = cursor_over(NULL, 0, false);
    for (int i = 0; header.p_filesz && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && header.p_offset - segment.p_offset < segment.p_filesz) {
            section->bytes = segment_bytes(elf, &segment);
            section->address = segment.p_vaddr;
        }
    }
    return 0;
}

int cfi_section_open_debug_frame(struct dwarf_file *file, struct cfi_section *section)
{
    TRY(dwarf_file_begin(file, 1 << DEBUG_FRAME));
    *section = (struct cfi_section){.bytes = file->sections.of[DEBUG_FRAME],
                                    .word_size = elf_word_size(file->image.elf)};
    return index_functions(section);
}

/* The words of the table are pairs: where a function starts, and where its description is. */
static uint64_t sorted_word(const struct cfi_section *section, size_t index)
{
    struct cursor word = cursor_at(section->sorted, index * sizeof(int32_t));
    return section->header_address + (uint64_t)(int32_t)cursor_u32(&word);
}

/* The offset of the one description that may cover the address. */
static uint64_t find_description(const struct cfi_section *section, uint64_t address)
{
    size_t count = cursor_left(&section->sorted) / SORTED_ENTRY_SIZE;
    size_t first = 0;

    if (!count) {
        const struct symbol_entry *function = symbol_table_find(&section->functions, address);
        return function ? function->name : UINT64_MAX;
    }
    for (; count > 1; count -= count / 2)
        first += sorted_word(section, 2 * (first + count / 2)) <= address ? count / 2 : 0;
    return sorted_word(section, 2 * first + 1) - section->address;
}

static uint16_t take_base(struct cursor *program)
{
    uint64_t number = cursor_uleb128(program);
    return number < CFI_REGISTER_COUNT ? (uint16_t)number : BASE_UNKNOWN;
}

static int64_t take_factored(const struct cfi_interpreter *state, struct cursor *program,
                             bool is_signed)
{
    return (int64_t)(cursor_leb128(program, is_signed) * (uint64_t)state->function->data_alignment);
}

static struct cfi_rule take_expression(struct cursor *program, bool in_memory)
{
    struct cursor block = cursor_split(program, cursor_uleb128(program));
    return (struct cfi_rule){.base = CFI_BASE_EXPRESSION,
                             .in_memory = in_memory,
                             .expression = {block.next, cursor_left(&block)}};
}

/* Returns false if the opcode is none that is about a register. */
static bool set_rule(struct cfi_interpreter *state, uint8_t opcode, uint64_t number,
                     struct cursor *program)
{
    uint16_t target = (uint16_t)MIN(number, CFI_REGISTER_COUNT);
    struct cfi_rule rule = {.base = CFI_BASE_CFA};
    uint64_t bit = UINT64_C(1) << target;
    bool has_rule = true;

    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_GNU_negative_offset_extended:
        rule.in_memory = true;
        rule.offset = take_factored(state, program, opcode == DW_CFA_offset_extended_sf);
        if (opcode == DW_CFA_GNU_negative_offset_extended)
            rule.offset = (int64_t)(0 - (uint64_t)rule.offset);
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        rule.offset = take_factored(state, program, opcode == DW_CFA_val_offset_sf);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        rule = take_expression(program, opcode == DW_CFA_expression);
        break;
    case DW_CFA_register:
        rule.base = take_base(program);
        break;
    case DW_CFA_undefined:
        rule.base = BASE_UNDEFINED;
        break;
    case DW_CFA_same_value:
        has_rule = false;
        break;
    case DW_CFA_restore_extended:
        has_rule = state->initial.has_rule & bit;
        rule = has_rule ? state->initial.of[target] : rule;
        break;
    default:
        return false;
    }
    rule.target = target;
    state->rules.of[target] = rule;
    state->rules.has_rule = (state->rules.has_rule & ~bit) | (has_rule ? bit : 0);
    return true;
}

/* Returns false for an instruction that is unknown or out of place. */
static bool interpret(struct cfi_interpreter *state, struct cursor *program)
{
    uint64_t code_alignment = state->function->code_alignment;
    struct cfi_rule *cfa = &state->rules.cfa;
    uint8_t opcode = cursor_u8(program);

    switch (opcode) {
    case DW_CFA_advance_loc ... DW_CFA_advance_loc | OPERAND_BITS:
        state->location += (opcode & OPERAND_BITS) * code_alignment;
        return true;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        state->location +=
            cursor_unsigned(program, 1U << (opcode - DW_CFA_advance_loc1)) * code_alignment;
        return true;
    case DW_CFA_set_loc:
        state->location = take_pointer(state->section, program, state->function->encoding);
        return true;
    case DW_CFA_offset ... DW_CFA_offset | OPERAND_BITS:
        return set_rule(state, DW_CFA_offset_extended, opcode & OPERAND_BITS, program);
    case DW_CFA_restore ... DW_CFA_restore | OPERAND_BITS:
        return set_rule(state, DW_CFA_restore_extended, opcode & OPERAND_BITS, program);
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        *cfa = (struct cfi_rule){.base = take_base(program)};
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        cfa->offset = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset
                          ? (int64_t)cursor_uleb128(program)
                          : take_factored(state, program, true);
        return cfa->base != CFI_BASE_EXPRESSION;
    case DW_CFA_def_cfa_register:
        cfa->base = take_base(program);
        return !cfa->expression.bytes;
    case DW_CFA_def_cfa_expression:
        *cfa = take_expression(program, false);
        return true;
    case DW_CFA_remember_state:
        if (state->remembered_count == MAX_REMEMBERED)
            return false;
        state->remembered[state->remembered_count++] = state->rules;
        return true;
    case DW_CFA_restore_state:
        if (!state->remembered_count)
            return false;
        state->rules = state->remembered[--state->remembered_count];
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb128(program);
        return true;
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: /* on arm64 it tells of a signature, which is always masked off */
        return true;
    default:
        return set_rule(state, opcode, cursor_uleb128(program), program);
    }
}

/* Stops at the first row that starts after `address`, and narrows `range` to the one before. */
static bool interpret_until(struct cfi_interpreter *state, struct cursor program, uint64_t address,
                            struct address_range *range)
{
    uint64_t end = range->start + range->size;

    while (cursor_left(&program) && state->location <= address) {
        if (!interpret(state, &program) || program.overrun)
            return false;
        if (state->location <= address)
            range->start = state->location;
        else
            end = state->location;
    }
    range->size = end - range->start;
    return true;
}

static bool make_row(const struct rule_set *rules, const struct frame_description *function,
                     struct cfi_row *row)
{
    *row = (struct cfi_row){.kind = function->is_signal ? CFI_ROW_SIGNAL : CFI_ROW_CALL,
                            .return_column = (uint8_t)function->return_column,
                            .cfa = rules->cfa};
    if (function->return_column >= CFI_REGISTER_COUNT || rules->cfa.base > CFI_BASE_EXPRESSION)
        return false;

    for (unsigned number = 0; number < CFI_REGISTER_COUNT; number++) {
        const struct cfi_rule *rule = &rules->of[number];

        if (!(rules->has_rule >> number & 1))
            continue;
        if (rule->base <= CFI_BASE_EXPRESSION) {
            row->rules[row->rule_count++] = *rule;
        } else if (number == function->return_column) {
            *row = (struct cfi_row){.kind = CFI_ROW_OUTERMOST};
            return rule->base == BASE_UNDEFINED;
        }
    }
    return true;
}

static bool find_row(const struct cfi_section *section, const struct frame_description *function,
                     uint64_t address, struct cfi_row *row, struct address_range *range)
{
    struct cfi_interpreter state; /* too large to clear for each lookup */

    if (address - function->range.start >= function->range.size)
        return false;
    state.section = section;
    state.function = function;
    state.location = function->range.start;
    state.rules = (struct rule_set){.cfa.base = BASE_UNDEFINED};
    state.initial.has_rule = state.remembered_count = 0;
    *range = function->range;
    if (!interpret_until(&state, function->initial_instructions, address, range))
        return false;
    state.initial = state.rules;
    if (!interpret_until(&state, function->instructions, address, range) ||
        !make_row(&state.rules, function, row))
        return false;
    row->goes_on = address + 1 - range->start < range->size;
    return true;
}

/*
 * On arm64 the PLT pushes two words, of which the second is the return address. The rules of
 * glibc's _dl_runtime_resolve find that above the CFA, and so leave the caller's sp short by both.
 */
static void count_words_of_plt(struct cfi_row *row)
{
    const struct unwind_machine *arm64 = unwind_machine_of_code(EM_AARCH64);
    const struct cfi_rule *end = row->rules + row->rule_count;
    const int64_t word = arm64->word_size;
    bool is_above = false;

    for (const struct cfi_rule *rule = row->rules; rule < end; rule++)
        is_above |= rule->target == arm64->return_column && rule->base == CFI_BASE_CFA &&
                    rule->in_memory && rule->offset == word;
    if (!is_above || row->kind != CFI_ROW_CALL || row->cfa.base != arm64->sp)
        return;
    row->cfa.offset = (int64_t)((uint64_t)row->cfa.offset + 2 * word);
    for (struct cfi_rule *rule = row->rules; rule < end; rule++) {
        if (rule->base == CFI_BASE_CFA)
            rule->offset = (int64_t)((uint64_t)rule->offset - 2 * word);
    }
}

bool cfi_section_find(const struct cfi_section *section, uint64_t address, struct cfi_row *row,
                      struct address_range *range)
{
    struct cursor rest = cursor_at(section->bytes, find_description(section, address));
    struct frame_description function;

    if (!take_description(section, &rest, &function) ||
        !find_row(section, &function, address, row, range))
        return false;
    row->is_from_eh_frame = section->is_eh_frame;
    count_words_of_plt(row);
    return true;
}

bool cfi_find_in_sole_function(struct cursor eh_frame, uint8_t word_size, uint64_t offset,
                               struct cfi_row *row)
{
    const struct cfi_section section = {
        .bytes = eh_frame, .word_size = word_size, .is_eh_frame = true};
    struct frame_description function;
    struct address_range range;

    while (cursor_left(&eh_frame)) {
        if (!take_description(&section, &eh_frame, &function))
            continue;
        function.range.start = 0; /* in place of where `perf inject` would put the code */
        return find_row(&section, &function, offset, row, &range);
    }
    return false;
}
