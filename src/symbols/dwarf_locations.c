/* From DWARF's expressions, and from the ABI, to a base and its loads. */
#include "symbols/dwarf_places.h"

#include "base/bits.h"
#include "base/leb128.h"
#include "symbols/cfi.h"
#include "symbols/sources_internal.h"

#include <dwarf.h>

struct location_search {
    struct executable *program; /* or NULL, and then `code_offset` is set */
    struct binary *binary;
    const struct dwarf_place *place;
    uint64_t offset;
    uint64_t code_offset;
};

int fetch_add_load(struct fetch *fetch, uint64_t offset)
{
    if (fetch->load_count == FETCH_MOST_LOADS)
        return failure(E2BIG, "it goes through too many pointers");
    fetch->offsets[fetch->load_count++] = fetch->addend + offset;
    fetch->addend = 0;
    return 0;
}

int fetch_of_argument(unsigned machine, uint64_t index, struct fetch *fetch)
{
    static const uint8_t x86_64[] = {5, 4, 1, 2, 8, 9};
    const struct unwind_machine *rules = unwind_machine_of_code(machine);
    uint64_t in_registers = machine == EM_X86_64 ? COUNT_OF(x86_64) : machine == EM_AARCH64 ? 8 : 0;

    if (!rules)
        return failure(ENOTSUP, "perk does not know how this machine passes arguments");
    *fetch = (struct fetch){FETCH_REGISTER, rules->sp, .style = 'x', .size = rules->word_size};
    if (index >= in_registers)
        return fetch_add_load(fetch,
                              pushed_by_call(rules) + (index - in_registers) * rules->word_size);
    fetch->number = machine == EM_X86_64 ? x86_64[index] : index;
    return 0;
}

static struct cursor location_at(const struct die *die, enum attribute attribute,
                                 const struct dwarf_place *place)
{
    /* An empty range is a state between two statements with no instruction in between. */
    for (struct die_ranges list = die_locations_begin(die, attribute); die_ranges_next(&list);) {
        if (list.start <= place->address &&
            (place->address < list.end || (place->starts_scope && list.start == place->address)))
            return list.expression;
    }
    return die_block(die, attribute);
}

static int evaluate(const struct location_search *search, const struct dwarf_unit *unit,
                    struct cursor code, bool is_frame, struct fetch *fetch);

static int find_frame_base(const struct location_search *search, struct fetch *fetch)
{
    const struct dwarf_place *place = search->place;
    struct die function;

    TRY(scope_read(&(struct scope){place->unit, place->function}, &function));
    return evaluate(search, place->unit, location_at(&function, AT_FRAME_BASE, place), true, fetch);
}

static int find_call_frame(const struct location_search *search, struct fetch *fetch)
{
    const struct cfi_row *row;
    uint64_t offset = search->code_offset;

    if (search->program)
        TRY(executable_offset(search->program, search->place->address, &offset));
    TRY(binary_find_cfi_row(search->binary, offset, &row));
    if (!row || row->kind != CFI_ROW_CALL || row->cfa.base >= CFI_REGISTER_COUNT ||
        row->cfa.in_memory)
        return failure(ENOTSUP, "it is in a frame that perk cannot find there");
    *fetch = (struct fetch){FETCH_REGISTER, row->cfa.base,
                            .addend = (uint64_t)row->cfa.offset + (uint64_t)row->cfa_addend};
    return 0;
}

/* Reads an operation that only starts a value. Returns false for any other. */
static bool take_base(uint8_t operation, const struct dwarf_unit *unit, struct cursor *code,
                      struct fetch *fetch)
{
    struct fetch base = {FETCH_CONSTANT};

    if (operation == DW_OP_addr) {
        base = (struct fetch){FETCH_ADDRESS, cursor_unsigned(code, unit->address_size)};
    } else if (operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index) {
        base = (struct fetch){FETCH_ADDRESS, dwarf_indexed_address(unit, cursor_uleb128(code))};
    } else if (operation >= DW_OP_reg0 && operation <= DW_OP_reg31) {
        base = (struct fetch){FETCH_REGISTER, operation - DW_OP_reg0};
    } else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
        base = (struct fetch){FETCH_REGISTER, operation - DW_OP_breg0,
                              .addend = (uint64_t)cursor_sleb128(code)};
    } else if (operation == DW_OP_regx) {
        base = (struct fetch){FETCH_REGISTER, cursor_uleb128(code)};
    } else if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
        base.number = operation - DW_OP_lit0;
    } else if (operation == DW_OP_constu || operation == DW_OP_consts) {
        base.number = cursor_leb128(code, operation == DW_OP_consts);
    } else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
        unsigned size = 1U << (operation - DW_OP_const1u) / 2;
        base.number = cursor_unsigned(code, size);
        if ((operation - DW_OP_const1u) % 2)
            base.number = (uint64_t)signed_bit_field(base.number, 0, 8 * size);
    } else {
        return false;
    }
    *fetch = base;
    return true;
}

/*
 * Runs an expression as far as the kernel could: one base, sums and loads. Of a variable in pieces
 * it takes the one with the wanted member. A frame's base is an address, and is not loaded.
 */
static int evaluate(const struct location_search *search, const struct dwarf_unit *unit,
                    struct cursor code, bool is_frame, struct fetch *fetch)
{
    uint64_t offset = is_frame ? 0 : search->offset;
    bool has_base = false, is_value = false;

    while (cursor_left(&code)) {
        uint8_t operation = cursor_u8(&code);

        if (operation == DW_OP_piece) {
            uint64_t size = cursor_uleb128(&code);
            fetch->piece_size = size;
            if (offset < size)
                break;
            offset -= size;
            has_base = false;
        } else if (!has_base && take_base(operation, unit, &code, fetch)) {
            has_base = true;
            is_value =
                operation == DW_OP_regx || (operation >= DW_OP_reg0 && operation <= DW_OP_reg31);
        } else if (!has_base && operation == (is_frame ? DW_OP_call_frame_cfa : DW_OP_fbreg)) {
            TRY(is_frame ? find_call_frame(search, fetch) : find_frame_base(search, fetch));
            fetch->addend += is_frame ? 0 : (uint64_t)cursor_sleb128(&code);
            has_base = true;
            is_value = false;
        } else if (has_base && operation == DW_OP_plus_uconst) {
            fetch->addend += cursor_uleb128(&code);
        } else if (has_base && operation == DW_OP_deref) {
            TRY(fetch_add_load(fetch, 0));
        } else if (operation == DW_OP_stack_value) {
            is_value = true;
        } else {
            return failure(ENOTSUP,
                           "it is in no register or memory there, only computed from them");
        }
    }
    if (!has_base || code.overrun)
        return failure(ENODATA, "the compiler has optimized it away there");
    fetch->is_value = is_value;
    if (is_frame || !is_value)
        return is_frame ? 0 : fetch_add_load(fetch, offset);
    return offset ? failure(ENOTSUP, "it shares a register with another member") : 0;
}

int fetch_of_variable(struct executable *program, const struct dwarf_place *place,
                      const struct die *variable, uint64_t offset, struct fetch *fetch)
{
    struct location_search search = {program, program->binary, place, offset};
    struct die holder;

    TRY(die_inherit(variable, AT_CONST_VALUE, &holder));
    *fetch = (struct fetch){FETCH_CONSTANT, die_number(&holder, AT_CONST_VALUE)};
    if (die_is_constant(&holder, AT_CONST_VALUE) && !offset)
        return 0;
    TRY(die_inherit(variable, AT_LOCATION, &holder));
    return evaluate(&search, holder.unit, location_at(&holder, AT_LOCATION, place), false, fetch);
}

int fetch_in_binary(struct binary *binary, uint64_t code_offset, const struct dwarf_place *place,
                    const struct die *variable, struct fetch *fetch)
{
    struct location_search search = {.binary = binary, .place = place, .code_offset = code_offset};

    return evaluate(&search, variable->unit, location_at(variable, AT_LOCATION, place), false,
                    fetch);
}
