/* What a binary keeps to tell its data. */
#pragma once

#include "symbols/die_types.h"
#include "symbols/dwarf_types.h"
#include "symbols/sources_internal.h"

struct static_variable {
    struct scope entry;
    const char *name;                       /* set before the type */
    _Atomic(const struct data_type *) type; /* NULL until it is asked for */
};

struct data_index {
    struct sources *sources; /* with the lists of locations; its lock guards what lookups fill in */
    unsigned machine;        /* EM_* */
    VEC(struct static_variable) variables;
    struct symbol_table starts; /* `name` is an index in `variables`; each has a size of 1 */

    struct arena arena;
    struct map types;       /* by entry_key() */
    struct map qualifiers;  /* likewise: the "a::b::" before an entry's name */
    struct map named_units; /* has the units whose entries are in `qualifiers` */
    struct map definitions; /* the hash of a C++ class's whole name -> its struct scope */
};

/* Yields NULL if the binary has no DWARF. */
MUST_CHECK int binary_data_index(struct binary *binary, struct data_index **index);

/* Entries have no address of their own, but their bytes do. */
static inline uint64_t entry_key(const struct die *die)
{
    return (uintptr_t)die->unit->bytes.next + die->offset;
}

/* The callers of the rest hold the lock. This one adds nothing for an entry without a name. */
MUST_CHECK int data_index_add_name(struct data_index *index, const struct die *die,
                                   struct text *text);

/* Replaces the declaration of a C++ class with its definition, if any unit has that. */
MUST_CHECK int data_index_complete(struct data_index *index, struct die *type);

/* The type that a variable, a member or a pointer names. It is never NULL. */
MUST_CHECK int data_index_type_of(struct data_index *index, const struct die *die,
                                  const struct data_type **type);
