/* Which mappings hold code that a runtime generated, and which a file's code that was moved. */
#pragma once

#include "format/sample.h"
#include "machine/catalog.h"
#include "machine/location.h"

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

/*
 * Moves `key` from the mapping to the code that a dump or a map's history has there at the sample's
 * time. Returns 1 if a later sample may get another answer.
 */
MUST_CHECK int jit_find_code(const struct address_space *space, const struct sample *sample,
                             struct location_key unmapped, struct location_key *key);
