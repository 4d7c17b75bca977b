/* What a file asks of the dynamic linker, which tells whether a library can have been unloaded. */
#pragma once

#include "base/arena.h"
#include "symbols/binary.h"

/* Names are hashed. All is 0 for a file that cannot be read. */
struct linkage {
    bool calls_dlclose;
    bool stays_loaded;
    uint64_t own_name;
    size_t needed_count;
    uint64_t needed[];
};

MUST_CHECK int linkage_read(struct binary *binary, struct arena *arena, struct linkage **linkage);
