/* Indexes of DWARF entries by address: units, a unit's functions, a function's inlined calls. */
#pragma once

#include "symbols/symbol_table.h"

#include <elfutils/libdw.h>

struct scope {
    Dwarf_Die die;
    uint32_t caller;      /* of an inlined call: the number of the call around it, from 1 */
    struct scopes *inner; /* NULL until it is needed */
};

struct scopes {
    VEC(struct scope) all;
    struct symbol_table ranges; /* `name` is an index in `all` */
    bool is_thorough;
};

MUST_CHECK int scopes_of_units(Dwarf *dwarf, struct scopes **units);
void scopes_free(struct scopes *scopes);
DEFINE_AUTO(scopes)

/* Returns NULL if no scope covers the address. */
struct scope *scopes_find_unit(const struct scopes *units, uint64_t address);

/* Each indexes its first argument as needed, and yields NULL if no scope covers the address. */
MUST_CHECK int scope_find_function(struct scope *unit, uint64_t address, struct scope **function);
MUST_CHECK int scope_find_innermost_call(struct scope *function, uint64_t address,
                                         struct scope **call);

/* The inlined call that `call` is inside, or NULL if that is the function itself. */
static inline struct scope *scope_caller(const struct scope *function, const struct scope *call)
{
    return call->caller ? &function->inner->all.items[call->caller - 1] : NULL;
}
