#include "profile/row_types.h"

void row_types_release(struct row_types *types)
{
    map_release(&types->by_location);
    arena_release(&types->places);
}

static int find_by_instruction(struct row_types *types, const struct location *code,
                               struct data_place *place)
{
    const struct data_place *known = map_get_pointer(&types->by_location, (uintptr_t)code);

    if (known) {
        *place = *known;
        return 0;
    }
    TRY(binary_find_access(code->key.binary, code->key.offset, place));
    known = TRY_MEMORY(arena_copy(&types->places, place, sizeof(*place)));
    return map_put_pointer(&types->by_location, (uintptr_t)code, known);
}

int row_types_find(struct row_types *types, const struct profile *profile,
                   const struct profile_row *row, struct data_place *place)
{
    const struct location *data = profile_location(profile, row, TRAIT_STATIC_DATA);

    *place = (struct data_place){0};
    if (!location_is_unmapped(data))
        TRY(binary_find_variable(data->key.binary, data->key.offset, place));
    if (place->type || data->key.follows_call)
        return 0;
    TRY(find_by_instruction(types, row->location, place));

    /* The data was elsewhere, so the sample has skidded to an instruction that did not use it. */
    if (place->variable && data->key.offset)
        *place = (struct data_place){0};
    return 0;
}
