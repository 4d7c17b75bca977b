/* The text for an address: ip, sym, symoff, dso, dsoff and srcline. */
#pragma once

#include "session/session.h"
#include "views/script/rendered.h"
#include "views/script/selection.h"

struct place_style {
    field_set fields;
    bool in_stack; /* a line of its own, and one more for each inlined function */
    bool inlines;
};

struct place_cache {
    struct place_style style;
    struct rendered_cache rendered; /* by location id; the variant is the address */
};

MUST_CHECK int place_render(struct place_cache *cache, struct frame frame, struct rendered *piece);

MUST_CHECK static inline int place_print(struct place_cache *cache, const struct frame *frame,
                                         struct text *output)
{
    struct rendered *piece;

    TRY(rendered_find(&cache->rendered, frame->location_id, &piece));
    if (UNLIKELY(piece->variant != frame->address || !piece->size))
        TRY(place_render(cache, *frame, piece));
    rendered_copy(&cache->rendered, piece, output);
    return 0;
}
