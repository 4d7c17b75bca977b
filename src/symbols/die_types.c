#include "symbols/die_types.h"

#include "base/leb128.h"

int die_declared_type(const struct die *die, struct die *type)
{
    TRY(die_inherit(die, AT_TYPE, type));
    int found = die_follow(type, AT_TYPE);
    if (!found)
        *type = (struct die){die->unit};
    return found;
}

static bool is_qualifier(const struct die *type)
{
    return type->tag == DW_TAG_const_type || type->tag == DW_TAG_volatile_type ||
           type->tag == DW_TAG_restrict_type || type->tag == DW_TAG_atomic_type;
}

int die_unqualified_type(const struct die *die, struct die *type)
{
    TRY(die_declared_type(die, type));
    for (int i = 0; i < DEEPEST_TYPE && is_qualifier(type); i++)
        TRY(die_declared_type(type, type));
    return 0;
}

static bool is_other_name(const struct die *type)
{
    return type->tag == DW_TAG_typedef ||
           (type->tag == DW_TAG_enumeration_type && die_has(type, AT_TYPE));
}

int die_real_type(const struct die *die, struct die *type)
{
    TRY(die_unqualified_type(die, type));
    for (int i = 0; i < DEEPEST_TYPE && is_other_name(type); i++)
        TRY(die_unqualified_type(type, type));
    return 0;
}

int die_strip_type(struct die *type, char marks[static 2 * DEEPEST_TYPE + 1])
{
    marks[0] = '\0';
    for (int i = 0; i < DEEPEST_TYPE && !die_has(type, AT_NAME); i++) {
        const char *mark = die_is_reference(type)           ? "&"
                           : die_is_pointer(type)           ? "*"
                           : type->tag == DW_TAG_array_type ? "[]"
                                                            : NULL;
        if (!mark)
            break;
        memmove(marks + strlen(mark), marks, strlen(marks) + 1);
        memcpy(marks, mark, strlen(mark));
        TRY(die_unqualified_type(type, type));
    }
    return 0;
}

bool die_member_offset(const struct die *die, uint64_t *offset)
{
    struct cursor code = die_block(die, AT_MEMBER_LOCATION);
    bool is_computed = cursor_left(&code);

    if ((die->tag != DW_TAG_member && die->tag != DW_TAG_inheritance) ||
        die_has(die, AT_DECLARATION) || (is_computed && cursor_u8(&code) != DW_OP_plus_uconst))
        return false;
    *offset = is_computed ? cursor_uleb128(&code) : die_number(die, AT_MEMBER_LOCATION);
    return true;
}

uint64_t die_first_bit(const struct die *member, uint64_t size)
{
    if (!die_has(member, AT_BIT_OFFSET))
        return die_number(member, AT_DATA_BIT_OFFSET);
    /* Before DWARF 4, bits count from the top. */
    return 8 * size - die_number(member, AT_BIT_OFFSET) - die_number(member, AT_BIT_SIZE);
}

bool die_walk_next_child(struct die_walk *walk, struct die *child)
{
    while (die_walk_next(walk, child)) {
        if (child->depth) {
            die_walk_skip_children(walk, child);
            return true;
        }
    }
    return false;
}
