/* The text for an address: ip, sym, symoff, dso, dsoff and srcline. */
#pragma once

#include "session/session.h"
#include "views/rendered.h"
#include "views/script/selection.h"

struct place_style {
    field_set fields;
    bool in_stack; /* a line of its own, and one more for each inlined function */
    bool inlines;
    bool full_source_paths;
};

struct place_cache {
    struct place_style style;
    struct rendered_cache rendered; /* by location id; the variant is the address */
};

/* Parts of a place, rendered anew. The last adds nothing for an unmapped one. */
MUST_CHECK int place_add_function(struct text *text, struct location *location, field_set fields);
void place_add_binary(struct text *text, const struct location *location, field_set fields);
MUST_CHECK int place_add_source_line(struct text *text, const char *prefix,
                                     struct location *location, bool full_path);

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
