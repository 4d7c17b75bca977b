/* The data type that a row's samples touched: by their data address, or else by the instruction. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"
#include "symbols/dwarf_types.h"

/* What is known of instructions so far. A zeroed one is empty. It is for one thread. */
struct row_types {
    struct map by_location;
    struct arena places;
};

void row_types_release(struct row_types *types);

/* The profile has TRAIT_STATIC_DATA. The place has no type if that is unknown. */
MUST_CHECK int row_types_find(struct row_types *types, const struct profile *profile,
                              const struct profile_row *row, struct data_place *place);
