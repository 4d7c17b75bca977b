/* Indexes of DWARF entries by address: units, a unit's functions, a function's inlined calls. */
#pragma once

#include "symbols/dwarf_unit.h"
#include "symbols/symbol_table.h"

struct scope {
    struct dwarf_unit *unit;
    uint64_t offset;      /* of its entry in the unit */
    uint32_t caller;      /* of an inlined call: the number of the call around it, from 1 */
    struct scopes *inner; /* NULL until it is needed */
};

struct scopes {
    VEC(struct scope) all;
    struct symbol_table ranges; /* `name` is an index in `all` */
    bool is_thorough;
};

/* Has a scope for each of `units`, in their order. */
MUST_CHECK int scopes_of_units(const struct dwarf_file *file, const struct dwarf_units *units,
                               struct scopes **scopes);
void scopes_free(struct scopes *scopes);

/* Returns NULL if no scope covers the address. */
struct scope *scopes_find_unit(const struct scopes *units, uint64_t address);

/*
 * Each indexes the scope that it is given as needed, and yields NULL if none inside it covers the
 * address. `start` is that of the symbol around the address, or 0.
 */
MUST_CHECK int scope_find_function(const struct dwarf_file *file, struct scope *unit,
                                   uint64_t address, uint64_t start, struct scope **function);
MUST_CHECK int scope_find_innermost_call(const struct dwarf_file *file, struct scope *function,
                                         uint64_t address, struct scope **call);

MUST_CHECK int scope_read(const struct scope *scope, struct die *die);

/* The inlined call that `call` is inside, or NULL if that is the function itself. */
static inline struct scope *scope_caller(const struct scope *function, const struct scope *call)
{
    return call->caller ? &function->inner->all.items[call->caller - 1] : NULL;
}

/* Goes on to a unit's next function. Unless `is_thorough`, it passes over types and bodies. */
bool die_walk_next_function(struct die_walk *walk, bool is_thorough, struct die *die);
