/* What --source adds to a page: the text around each hot line, and the hot instructions. */
#pragma once

#include "views/annotate/annotation.h"
#include "views/flamegraph/lines.h"

/* Interned by all but its text. Line 0 says why some of the file's text is missing. */
struct flame_source_text {
    const char *text;
    struct flame_text_key {
        const struct flame_file *file;
        uint32_t number;
        uint32_t is_old;
    } key;
};

struct flame_listing_line {
    const char *text; /* NULL stands for lines that are left out */
    enum line_kind kind;
    uint32_t offset;
    uint64_t period;
};

/* A function's instructions, with what one event of one recording cost in each. */
struct flame_listing {
    uint64_t function; /* a flame_function_key() */
    uint32_t event;
    uint32_t recording;
    const char *failure; /* why it has no lines, or NULL */
    size_t first;        /* among the `listing_lines` */
    size_t end;
};

struct flame_code {
    struct intern_table texts;
    VEC(struct flame_listing) listings;
    VEC(struct flame_listing_line) listing_lines;
    struct arena strings;
};

void flame_code_init(struct flame_code *code);
void flame_code_release(struct flame_code *code);

struct flame_source;

/* The profile is the one that was last added to the source. */
MUST_CHECK int flame_code_add(struct flame_source *source, const struct profile *profile,
                              const struct annotate_options *options);
