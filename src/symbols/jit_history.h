/*
 * A map has no times, but the recorder sees when it grows. That tells which of the functions that
 * it lists at one address was there at a sample's time.
 */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

/* After the name of a map's copy: that of its growths. */
#define JIT_GROWTHS_SUFFIX "@"

/* The lines that end by `size`, and by no earlier growth, came between these times. */
struct jit_growth {
    uint64_t size;
    uint64_t from; /* by the recording's clock */
    uint64_t until;
};

void jit_growth_encode(struct text *growths, struct jit_growth growth);

struct jit_dump;

/*
 * Makes a dump, without code, of the entries that share addresses, or gives NULL if there are none.
 * While it is unsure which of them was there, it has one without a name. `lines` ends with a NUL.
 */
MUST_CHECK int jit_history_read(const char *lines, struct cursor growths, struct jit_dump **dump);
