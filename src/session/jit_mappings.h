/* Which mappings hold code that a runtime generated, and which a file's code that was moved. */
#pragma once

#include "session/catalog.h"

bool mapping_is_generated_code(const struct mmap_record *mmap);

/* Whether the memory may be a file's code, copied to huge pages in the place where it was. */
bool mapping_may_be_moved_text(const struct mmap_record *mmap);

/*
 * Whether it is so for `old`, which has the address where the new mapping starts. A library can
 * also be unloaded, of which there is no record, and a JIT then be given its addresses.
 */
bool mapping_moves_text_of_library(const struct mmap_record *mmap, const struct mapping *old);

/* The binary for a process's perf-PID.map. A dump is the one that `mmap` marks, or the map's
 * history. */
MUST_CHECK int catalog_find_jit_file(struct catalog *catalog, enum binary_kind kind,
                                     const struct mmap_record *mmap, struct jit_process process,
                                     struct binary **binary);
