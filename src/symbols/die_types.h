/* Steps between the entries that describe types. A type whose tag is 0 is void. */
#pragma once

#include "symbols/dwarf_unit.h"

#include <dwarf.h>

enum {
    DEEPEST_TYPE = 16 /* damage can make one hold itself */
};

/* The type that an entry names. `type` may be the entry itself, here and below. */
MUST_CHECK int die_declared_type(const struct die *die, struct die *type);

/* The same, past const, volatile and their like. */
MUST_CHECK int die_unqualified_type(const struct die *die, struct die *type);

/* The same, past other names too. */
MUST_CHECK int die_real_type(const struct die *die, struct die *type);

/* Takes "*", "&" and "[]" off a type, and puts them in `marks` as perf writes them. */
MUST_CHECK int die_strip_type(struct die *type, char marks[static 2 * DEEPEST_TYPE + 1]);

/* Where a member or a base class starts. Returns false for other entries, and a virtual base. */
bool die_member_offset(const struct die *die, uint64_t *offset);

/* Where a bit field of a type of `size` bytes starts, from its member's offset on. */
uint64_t die_first_bit(const struct die *member, uint64_t size);

/* Goes through the entries that are directly inside the one at which the walk began. */
bool die_walk_next_child(struct die_walk *walk, struct die *child);

static inline bool die_is_reference(const struct die *type)
{
    return type->tag == DW_TAG_reference_type || type->tag == DW_TAG_rvalue_reference_type;
}

static inline bool die_is_pointer(const struct die *type)
{
    return type->tag == DW_TAG_pointer_type || die_is_reference(type);
}

static inline bool die_has_members(const struct die *type)
{
    return type->tag == DW_TAG_structure_type || type->tag == DW_TAG_class_type ||
           type->tag == DW_TAG_union_type;
}

/* 0 for an array or a typedef, as a rule. */
static inline uint64_t die_byte_size(const struct die *type)
{
    return die_is_pointer(type) ? type->unit->address_size : die_number(type, AT_BYTE_SIZE);
}
