/*
 * A map has no times, but the recorder sees when it grows. That tells which of the functions that
 * it lists at one address was there at a sample's time.
 *
 * A line that was written whole, as by node and Python, applies from the poll that saw it. One from
 * a full buffer or a process's last 50 ms applies from the write before, and one of a rewritten
 * map, as by Java, from the old map's last write. Rewriting ends the old entries. After an exec,
 * each program has only its own lines. A forked child falls back on its parent's at the fork.
 */
#pragma once

#include "base/text.h"
#include "symbols/binary.h"

/* After the name of a map's copy: those of its growths, and of the maps that it has replaced. */
#define JIT_GROWTHS_SUFFIX "@"
#define JIT_EARLIER_SUFFIX "-"

enum {
    STDIO_BUFFER_SIZE = 4096
};

/* A growth of size 0 has one of these as `from`, and says what happened at `until`. */
enum jit_mark {
    JIT_MARK_REWRITE = 1, /* later sizes are those of the next map */
    JIT_MARK_EXEC,
    JIT_MARK_EXIT,
    JIT_MARK_STALE, /* code that the map lists may have been freed from then on */
    JIT_MARK_ASKED, /* has no time: the recorder asked for maps, so a later one does not count */
    JIT_MARK_FORK,  /* is not stored */
};

/* The lines that end by `size`, and by no earlier growth, came between these times. */
struct jit_growth {
    uint64_t size;
    uint64_t from; /* by the recording's clock */
    uint64_t until;
};

void jit_growth_encode(struct text *growths, struct jit_growth growth);

/* Blanks what other programs of the process wrote. Returns false if later maps do not count. */
bool jit_history_keep_own(struct text *map, struct cursor growths,
                          const struct jit_process *process);

struct jit_dump;

/*
 * Makes a dump, without code, of the entries for which the last map is not enough, or gives NULL if
 * there are none. Each of `maps` ends with a NUL.
 */
MUST_CHECK int jit_history_read(const struct text *maps, struct cursor growths,
                                const struct jit_process *process, struct jit_dump **dump);
