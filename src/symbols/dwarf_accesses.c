/*
 * From an instruction to the object that it reads or writes. Only what DWARF says of that very
 * instruction counts: no register is followed from one to the next.
 */
#include "base/scope_lock.h"
#include "symbols/dwarf_places.h"
#include "symbols/memory_operand.h"
#include "symbols/types_internal.h"

const struct data_type stack_operation_type = {"(stack operation)"};

struct access_search {
    struct data_index *index;
    struct binary *binary;
    uint64_t code_offset;
    struct dwarf_place code;
    struct memory_operand operand;
};

/*
 * Compilers move constants between an index and the displacement, so that of p->a[i - 1] is in the
 * member before `a`. It is beyond doubt only in the first element of an object's only array.
 */
static bool starts_only_array(const struct data_type *type, uint64_t offset)
{
    for (const struct data_member *member; type->array_count == 1; type = member->type) {
        if (type->element)
            return offset < type->element->size;
        if (!(member = data_type_member_at(type, offset)))
            break;
        offset -= member->offset;
    }
    return false;
}

/* Leaves `place` without a type unless the operand's register leads to the variable's bytes. */
static int place_by_variable(const struct access_search *search, const struct die *variable,
                             struct data_place *place)
{
    struct fetch fetch;
    struct die pointer;

    *place = (struct data_place){0};
    int result =
        fetch_in_binary(search->binary, search->code_offset, &search->code, variable, &fetch);
    if (result < 0)
        return result == -ENOMEM ? result : 0;
    if (fetch.base != FETCH_REGISTER || fetch.number != search->operand.base)
        return 0;

    if (fetch.load_count == 1 && !fetch.addend && !fetch.is_value) {
        place->offset = search->operand.offset - fetch.offsets[0];
        if (!fetch.piece_size || place->offset < fetch.piece_size)
            TRY(data_index_type_of(search->index, variable, &place->type));
    } else if (!fetch.load_count) {
        place->offset = search->operand.offset - fetch.addend;
        TRY(die_real_type(variable, &pointer));
        if (die_is_pointer(&pointer))
            TRY(data_index_type_of(search->index, &pointer, &place->type));
    }
    if (!place->type)
        return 0;

    bool indexes_pointer = !fetch.load_count && !place->type->array_count;
    if (place->offset >= place->type->size || (search->operand.has_index && !indexes_pointer &&
                                               !starts_only_array(place->type, place->offset)))
        place->type = NULL;
    return 0;
}

/* Several variables may point into one object. The one that shows most of it wins. */
static bool is_better(const struct data_place *a, const struct data_place *b)
{
    if (!a->type || !b->type)
        return a->type;
    return (COMPARE(a->offset, b->offset)
                ?: COMPARE(a->type->size, b->type->size)
                ?: COMPARE(a->type->member_count, b->type->member_count)) > 0;
}

static int search_function(const struct access_search *search, struct data_place *best)
{
    struct die_walk walk;
    struct die die;

    TRY(die_walk_begin(search->code.unit, search->code.function, &walk));
    while (die_walk_next(&walk, &die)) {
        bool is_block = die.tag == DW_TAG_lexical_block || die.tag == DW_TAG_inlined_subroutine;
        struct data_place place;

        if (!die.depth || (is_block && die_covers(&die, search->code.address)))
            continue;
        die_walk_skip_children(&walk, &die);
        if ((die.tag != DW_TAG_variable && die.tag != DW_TAG_formal_parameter) ||
            !die_has(&die, AT_LOCATION))
            continue;
        TRY(place_by_variable(search, &die, &place));
        if (is_better(&place, best))
            *best = place;
    }
    return 0;
}

static int find_by_register(struct access_search *search, struct data_place *place)
{
    struct sources *sources = search->index->sources;
    LOCK_SCOPE(&sources->lock);
    struct scope *unit = scopes_find_unit(sources->units, search->code.address);
    struct scope *function = NULL;

    if (unit)
        TRY(scope_find_function(&sources->own, unit, search->code.address, 0, &function));
    if (!function)
        return 0;
    search->code.unit = function->unit;
    search->code.function = function->offset;
    return search_function(search, place);
}

int binary_find_access(struct binary *binary, uint64_t offset, struct data_place *place)
{
    struct access_search search = {.binary = binary, .code_offset = offset};
    uint8_t bytes[LONGEST_INSTRUCTION];
    const struct symbol *symbol;
    uint64_t address;

    *place = (struct data_place){0};
    TRY(binary_find_symbol(binary, offset, &symbol));
    if (symbol)
        TRY(binary_data_index(binary, &search.index));
    if (!search.index)
        return 0;

    int size = binary_read_code(binary, offset, bytes, sizeof(bytes));
    TRY(size);
    TRY(binary_link_address(binary, offset, &address));
    search.operand = memory_operand_decode(search.index->machine, bytes, (size_t)size, address);
    search.code.address = address + search.index->sources->bias;
    if (search.operand.kind == OPERAND_STACK)
        place->type = &stack_operation_type;
    if (search.operand.kind == OPERAND_STATIC)
        return binary_find_variable(binary, search.operand.offset, place);

    /* Functions that the linker has folded into one may work on different types. */
    return search.operand.kind == OPERAND_BASED && !symbol->folded_names
               ? find_by_register(&search, place)
               : 0;
}
