/*
 * The binaries, functions and places that an export refers to. Each is interned by its contents,
 * so several recordings share them, and intern_id() follows the order of first use. All strings are
 * printable UTF-8, and compare by pointer. For one thread at a time.
 */
#pragma once

#include "base/map.h"
#include "session/session.h"

struct listed_binary {
    uint64_t lowest; /* of the offsets of its places */
    uint64_t highest;
    bool has_names;
    bool has_lines;
    struct listed_binary_key {
        const char *path;
        const char *name;
        struct build_id build_id;
        bool is_kernel;
        bool has_addresses; /* its offsets are the addresses that the code ran at */
        bool is_file;
    } key;
};

struct listed_function {
    const char *file; /* the first that one of its frames had, or NULL */
    struct listed_function_key {
        const char *name; /* "[BINARY]" for all the unnamed code of a binary */
        const struct listed_binary *binary;
    } key;
};

struct listed_frame {
    const struct listed_function *function;
    const char *file; /* NULL if unknown */
    uint32_t line;    /* 0 if unknown */
    uint16_t inline_depth;
    bool is_unnamed;
    bool unused; /* a key has no padding */
};

struct listed_place {
    uint64_t offset; /* for a return address, one within the call; 0 if it is secret */
    const struct listed_binary *binary;
    const struct listed_frame *frames[]; /* innermost first; at least one */
};

static inline uint32_t listed_place_depth(const struct listed_place *place)
{
    return (uint32_t)((intern_key_size(place) - sizeof(*place)) / sizeof(void *));
}

struct inventory {
    struct intern_table strings; /* the first is "" */
    struct intern_table binaries;
    struct intern_table functions;
    struct intern_table frames;
    struct intern_table places;

    const struct session *session;
    VEC(const struct listed_place *) places_by_location;
    struct map functions_by_location;
    struct map session_strings; /* by address */
    struct text printable;
    struct text key;
};

/* It is to be released even if this fails. */
MUST_CHECK int inventory_init(struct inventory *inventory);
void inventory_release(struct inventory *inventory);

/* Says whose locations are passed from now on. */
void inventory_use(struct inventory *inventory, const struct session *session);

/* Makes a name from a recording printable. NULL if memory ran out. */
MUST_CHECK const char *inventory_string(struct inventory *inventory, const char *name);

/* With lines and inlined calls, unless the session shows none. */
MUST_CHECK int inventory_place(struct inventory *inventory, uint32_t location,
                               const struct listed_place **place);

/* The function that was compiled. It takes no debug information. */
MUST_CHECK int inventory_function(struct inventory *inventory, uint32_t location,
                                  const struct listed_function **function);

/* What exports say about a location: only its symbol, if the session shows no inlined calls. */
static inline enum frame_detail exported_detail(const struct session *session)
{
    return session_options(session)->inlines == INLINE_ALWAYS ? FRAMES_INLINED : FRAMES_SYMBOL;
}
