/* Lines and inlined calls, from DWARF. */
#pragma once

#include "base/vec.h"
#include "symbols/binary.h"

struct sources;

struct source_frames {
    VEC(struct source_frame) inner_first;
};

/* Yields NULL if the binary has no DWARF. */
MUST_CHECK int sources_open(struct binary *binary, struct sources **sources);
void sources_free(struct sources *sources);

/*
 * Adds the frames at a link address, or none if nothing describes it. Their strings live as long
 * as `sources`. Any thread may call it.
 */
MUST_CHECK int sources_find(struct sources *sources, uint64_t address,
                            struct source_frames *frames);
