#include "session/jit_mappings.h"

#include "symbols/jit_dump.h"

#include <stdio.h>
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

bool mapping_may_be_moved_text(const struct mmap_record *mmap)
{
    /* libhugetlbfs and its like copy the code to a file without a name. */
    return path_is_anonymous(mmap->path) ||
           (!mmap->build_id && (mmap->flags & MAP_HUGETLB || starts_with(mmap->path, "/memfd:")));
}

bool mapping_moves_text_of_library(const struct mmap_record *mmap, const struct mapping *old)
{
    return binary_spec(old->binary)->kind == BINARY_FILE && mmap->size <= old->end - mmap->start &&
           (mmap->start | mmap->size) % HUGE_PAGE_SIZE == 0;
}

int catalog_find_jit_file(struct catalog *catalog, enum binary_kind kind,
                          const struct mmap_record *mmap, struct jit_process process,
                          struct binary **binary)
{
    char map_path[32];
    char name[32];
    bool is_dump = kind == BINARY_JIT_DUMP && is_jit_dump_path(mmap->path);

    snprintf(map_path, sizeof(map_path), "/tmp/perf-%d.map", mmap->pid);
    snprintf(name, sizeof(name), "[JIT] tid %d", mmap->pid);
    const struct binary_spec spec = {kind, is_dump ? mmap->path : map_path, name,
                                     .process = process};
    return catalog_find(catalog, spec, binary);
}
