#include "session/jit_mappings.h"

#include "session/catalog.h"

#include <sys/mman.h>

/*
 * A runtime that may not both write and run one page maps a file in memory twice. It has to share
 * the mappings, which a loader of ELF files never does.
 */
static bool is_shared_memory(const struct mmap_record *mmap)
{
    return mmap->flags & MAP_SHARED && !mmap->build_id &&
           (starts_with(mmap->path, "/memfd:") || starts_with(mmap->path, "/dev/shm/") ||
            ends_with(mmap->path, " (deleted)"));
}

bool mapping_is_generated_code(const struct mmap_record *mmap)
{
    return mmap->protection & PROT_EXEC &&
           (path_is_anonymous(mmap->path) || is_shared_memory(mmap));
}
