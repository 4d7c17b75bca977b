/* From DWARF's entries to types with sizes and members, and from an offset to a member. */
#include "symbols/types_internal.h"

#include <inttypes.h>

enum {
    DEEPEST_NESTING = 64, /* of members in members; damage can make a type hold itself */
    MOST_DIMENSIONS = 8,
};

static const struct data_type nested_too_deeply = {"(unknown)"};

static int read_type_of(struct data_index *index, const struct die *die, unsigned depth,
                        const struct data_type **type);

static int name_type(struct data_index *index, const struct die *die, const char **name)
{
    AUTO_TEXT struct text text = {0};
    char marks[2 * DEEPEST_TYPE + 1];
    struct die core = *die;

    TRY(die_strip_type(&core, marks));
    text_add(&text, core.tag == DW_TAG_structure_type     ? "struct "
                    : core.tag == DW_TAG_union_type       ? "union "
                    : core.tag == DW_TAG_enumeration_type ? "enum "
                                                          : "");
    if (starts_with(die_string(&core, AT_NAME) ?: "", "struct {"))
        text.size = 0; /* Go's name for a struct that has none */
    TRY(data_index_add_name(index, &core, &text));
    if (core.tag == DW_TAG_subroutine_type && !text.size)
        text_add(&text, "(function_type)");
    else
        text_printf(&text, "%s%s", text.size ? "" : core.tag ? "(anonymous)" : "void", marks);
    *name = TRY_MEMORY(arena_strdup(&index->arena, text_string(&text)));
    return text_status(&text);
}

static int read_members(struct data_index *index, const struct die *die, unsigned depth,
                        struct data_type *type)
{
    AUTO_VEC VEC(struct data_member) members = {0};
    struct die_walk walk;
    struct die child;

    TRY(die_walk_begin(die->unit, die->offset, &walk));
    while (die_walk_next_child(&walk, &child)) {
        struct data_member member = {die_string(&child, AT_NAME)};

        if (!die_member_offset(&child, &member.offset))
            continue;
        TRY(read_type_of(index, &child, depth + 1, &member.type));
        member.size = member.type->size;
        member.bit_count = die_number(&child, AT_BIT_SIZE);
        if (member.bit_count) {
            uint64_t bit = 8 * member.offset + die_first_bit(&child, member.size);

            member.offset = bit / 8;
            member.first_bit = bit % 8;
            member.size = (member.bit_count + 7) / 8;
        }
        type->array_count = MIN(type->array_count + member.type->array_count, 2);

        /* An empty base class has a size of 1, but shares its byte with what follows. */
        if (child.tag == DW_TAG_member || member.size > 1 || member.type->member_count)
            TRY(vec_push(&members, member));
    }
    type->member_count = members.count;
    if (members.count)
        type->members = TRY_MEMORY(
            arena_copy(&index->arena, members.items, members.count * sizeof(*members.items)));
    return 0;
}

/* Fortran counts from 1 without saying so, and stores a matrix by columns. */
static bool is_fortran(struct dwarf_unit *unit)
{
    struct die root;

    dwarf_unit_root(unit, &root);
    uint64_t language = die_number(&root, AT_LANGUAGE);
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

/* 0 if it is only known when the program runs. */
static uint64_t count_elements(const struct die *range)
{
    if (die_is_constant(range, AT_ELEMENT_COUNT))
        return die_number(range, AT_ELEMENT_COUNT);
    if (!die_is_constant(range, AT_UPPER_BOUND) || die_number(range, AT_LOWER_BOUND))
        return 0;
    return die_number(range, AT_UPPER_BOUND) + 1;
}

static int read_array(struct data_index *index, const struct die *die, unsigned depth,
                      struct data_type *type)
{
    uint64_t counts[MOST_DIMENSIONS];
    size_t dimensions = 0;
    struct die_walk walk;
    struct die range;

    TRY(die_walk_begin(die->unit, die->offset, &walk));
    while (die_walk_next_child(&walk, &range)) {
        if (dimensions == MOST_DIMENSIONS || is_fortran(die->unit))
            return 0;
        counts[dimensions++] = count_elements(&range);
    }
    TRY(read_type_of(index, die, depth + 1, &type->element));
    type->array_count = type->element->array_count ? 2 : 1;
    while (dimensions--) {
        if (__builtin_mul_overflow(counts[dimensions], type->element->size, &type->size))
            type->size = 0;
        if (dimensions)
            type->element = TRY_MEMORY(arena_copy(&index->arena, type, sizeof(*type)));
    }
    return 0;
}

static int read_type_of(struct data_index *index, const struct die *die, unsigned depth,
                        const struct data_type **type)
{
    struct data_type made = {0};
    struct die named, real;

    TRY(die_unqualified_type(die, &named));
    *type = depth == DEEPEST_NESTING ? &nested_too_deeply
                                     : map_get_pointer(&index->types, entry_key(&named));
    if (*type)
        return 0;

    TRY(map_put_pointer(&index->types, entry_key(&named), &nested_too_deeply));
    TRY(name_type(index, &named, &made.name));
    TRY(die_real_type(die, &real));
    TRY(data_index_complete(index, &real));
    made.size = die_byte_size(&real);
    if (die_has_members(&real))
        TRY(read_members(index, &real, depth, &made));
    else if (real.tag == DW_TAG_array_type)
        TRY(read_array(index, &real, depth, &made));
    *type = TRY_MEMORY(arena_copy(&index->arena, &made, sizeof(made)));
    return map_put_pointer(&index->types, entry_key(&named), *type);
}

int data_index_type_of(struct data_index *index, const struct die *die,
                       const struct data_type **type)
{
    return read_type_of(index, die, 0, type);
}

/* C++ puts members in the padding at the end of a base class. */
static bool holds_byte(const struct data_member *member, uint64_t offset)
{
    offset -= member->offset;
    if (member->bit_count)
        return offset < (member->first_bit + member->bit_count + 7) / 8;
    return offset < member->size && (member->name || data_type_member_at(member->type, offset));
}

const struct data_member *data_type_member_at(const struct data_type *type, uint64_t offset)
{
    for (size_t i = 0; i < type->member_count; i++) {
        if (holds_byte(&type->members[i], offset))
            return &type->members[i];
    }
    return NULL;
}

/* For a member that holds the byte. One without a name goes by its first part that does. */
static const char *name_at(const struct data_member *member, uint64_t offset)
{
    while (member && !member->name) {
        offset -= member->offset;
        member = data_type_member_at(member->type, offset);
    }
    return member ? member->name : "?";
}

/* The path began at `start`. perf's form has no indexes, but the widths of bit fields. */
static void add_path(struct text *text, size_t start, bool is_perfs, const struct data_type *type,
                     uint64_t offset)
{
    for (; !is_perfs && type->element && type->element->size; type = type->element) {
        text_printf(text, "[%" PRIu64 "]", offset / type->element->size);
        offset %= type->element->size;
    }

    const struct data_member *member = data_type_member_at(type, offset);
    if (!member)
        return;
    if (member->name) {
        text_add(text, text->size > start ? "." : "");
        text_add_name(text, member->name);
    }
    if (member->bit_count && is_perfs)
        text_printf(text, ":%" PRIu64, member->bit_count);
    add_path(text, start, is_perfs, member->type, offset - member->offset);

    /* In a union, and among bit fields, an address does not tell which member was meant. */
    while (++member < type->members + type->member_count) {
        if (!holds_byte(member, offset))
            continue;
        text_add_char(text, '/');
        text_add_name(text, name_at(member, offset));
    }
}

void text_add_data_path(struct text *text, const struct data_place *place)
{
    size_t start = text->size;

    text_add_name(text, place->variable);
    add_path(text, start, false, place->type, place->offset);
}

bool text_add_member_names(struct text *text, const struct data_place *place)
{
    size_t start = text->size;

    add_path(text, start, true, place->type, place->offset);
    return text->size > start;
}
