/* How the page's data is written. */
#pragma once

#include "base/text.h"
#include "views/flamegraph/graph.h"

/* A string that has been through text_add_name(). Without a '<', it cannot end the script. */
void page_add_string(struct text *out, const char *name);

/* Five bits a character, lowest first; the sixth says that more follow. */
static inline void page_add_packed(struct text *out, uint64_t value)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (; value >= 32; value >>= 5)
        text_add_char(out, digits[32 | (value & 31)]);
    text_add_char(out, digits[value]);
}

/* The files that the page has referred to so far. */
typedef VEC(const struct flame_file *) page_files;

/* The members "lines" and "listings" of a graph; lines.js describes them. */
MUST_CHECK int page_add_lines(struct text *out, const struct flame_source *source,
                              struct flame_content content, const struct flame_graph *graph,
                              page_files *files);

/* The members "files" and "texts" of the page, after its last graph. */
MUST_CHECK int page_add_files(struct text *out, const struct flame_source *source,
                              const page_files *files);
