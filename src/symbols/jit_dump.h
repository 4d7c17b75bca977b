/*
 * A jit-PID.dump: the code that a runtime compiled, with where it was and from when. As a binary,
 * its offsets are those of the code in the file. The resolver turns an address and a time into such
 * an offset, and caches that once no later code takes the address. A map's history has this form.
 */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "symbols/binary.h"
#include "symbols/symbol_table.h"

/* In place of a time that is not by CLOCK_MONOTONIC. */
#define JIT_NO_TIME UINT64_MAX

struct jit_code {
    const char *name;
    uint64_t offset; /* of its bytes, in the dump */
    uint64_t size;
    uint64_t index;      /* the runtime's number for it */
    uint64_t lines_base; /* the address from which its lines count */
    struct cursor lines;
    struct cursor eh_frame; /* with one function, or empty */
    const char *script;     /* the file that V8 puts in the name, or NULL */
};

/* Code that was loaded at an address, or moved there. */
struct jit_placement {
    uint64_t address;
    uint64_t time;
    uint32_t code;     /* an index in `codes` */
    uint64_t earliest; /* that it may have come: `time`, except in a map */
    uint64_t gone_at;  /* when its map was written anew or went stale, or 0 */
    bool was_absent;   /* from an earlier map, so what ran there before `earliest` was other code */
    bool goes_stale;   /* at `gone_at`, and no later map tells what was there */
};

/* Immutable once it is open. */
struct jit_dump {
    const uint8_t *bytes; /* NULL for the history of a map */
    size_t size;
    uint16_t machine; /* EM_* */
    bool is_monotonic;
    VEC(struct jit_code) codes;
    VEC(struct jit_placement) placements;
    struct arena strings;
    struct symbol_table ranges; /* by address; `name` is an index in `placements` */
};

/* Whether a mapping of this file is a runtime's sign that it writes a dump. */
bool is_jit_dump_path(const char *path);

/* Whether a BINARY_JIT_DUMP stands for the history of a map, which has the recording's own clock.
 */
static inline bool jit_dump_is_of_map(const struct binary *binary)
{
    return ends_with(binary_spec(binary)->path, ".map");
}

/* The last step in making one. */
MUST_CHECK int jit_dump_index_placements(struct jit_dump *dump);

/* Keeps what comes before any damage, or before the record that is being written. */
MUST_CHECK int jit_dump_open(const char *path, struct jit_dump **dump);
void jit_dump_free(struct jit_dump *dump);
DEFINE_AUTO(jit_dump)

enum jit_match {
    JIT_NO_CODE,   /* the dump never has code there */
    JIT_NOT_YET,   /* it has, but only later */
    JIT_AMBIGUOUS, /* several functions were there, and no time tells which */
    JIT_FOR_NOW,   /* other code takes its place later */
    JIT_FOR_GOOD,
};

/* Sets `offset`, in the dump, for the last two, and for JIT_NOT_YET to the first that comes. */
enum jit_match jit_dump_locate(const struct jit_dump *dump, uint64_t address, uint64_t time,
                               uint64_t *offset);

/* The functions, by offset. Unless `keeps_tiers`, all compilations of one have the same name. */
MUST_CHECK int jit_dump_symbols(const struct jit_dump *dump, bool keeps_tiers,
                                struct symbol_table *table);

/* NULL if the offset is in no code. */
const struct jit_code *jit_dump_find_code(const struct jit_dump *dump, uint64_t offset);

/* The file is NULL if the dump has no line for the offset. */
struct source_frame jit_dump_find_line(const struct jit_dump *dump, uint64_t offset);

/* Of a BINARY_JIT_DUMP; NULL if it cannot be read. The contract is that of binary.h. */
MUST_CHECK int binary_jit_dump(struct binary *binary, const struct jit_dump **dump);

/* Notes that a map cannot tell what ran, and gives an offset in its history that has no name. */
uint64_t binary_doubt_jit_code(struct binary *history);

/* jit_dump_locate() for such a binary. Returns an enum jit_match. */
MUST_CHECK int binary_locate_jit_code(struct binary *binary, uint64_t address, uint64_t time,
                                      uint64_t *offset);
