#include "machine/jit_mappings.h"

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

static int find_name(struct location_key key, const char **name)
{
    const struct symbol *symbol;

    TRY(binary_find_symbol(key.binary, key.offset - key.follows_call, &symbol));
    *name = symbol ? symbol->name : NULL;
    return 0;
}

/* Until a child has listed its code, what it inherited may still be there. */
static int prefer_unless_contested(struct location_key childs, struct location_key *key)
{
    const char *own, *inherited;

    TRY(find_name(childs, &own));
    TRY(find_name(*key, &inherited));
    if (own && inherited && strcmp(own, inherited) != 0)
        childs.offset = binary_doubt_jit_code(childs.binary) + childs.follows_call;
    *key = childs;
    return 1;
}

int jit_find_code(const struct address_space *space, const struct sample *sample,
                  struct location_key unmapped, struct location_key *key)
{
    const struct binary_spec *mapped = binary_spec(key->binary);
    struct location_key coming = {0};
    bool may_change = false;

    /* Some runtimes write their code through a second mapping of one file in memory. */
    if (mapped->kind != BINARY_JIT && mapped->kind != BINARY_UNMAPPED &&
        !starts_with(mapped->path, "/memfd:"))
        return 0;
    for (size_t i = 0; i < JIT_LAYERS && space->jit[i].dump; i++) {
        struct binary *dump = space->jit[i].dump;
        bool is_map = jit_dump_is_of_map(dump);
        uint64_t time = is_map || event_is_timed_monotonically(sample->event)
                            ? space->jit[i].forked_at ?: sample->time
                            : JIT_NO_TIME;
        struct location_key there = {dump, 0, unmapped.cpumode, unmapped.follows_call};
        int match = binary_locate_jit_code(dump, unmapped.offset - unmapped.follows_call, time,
                                           &there.offset);
        TRY(match);

        bool is_last =
            mapped->kind != BINARY_JIT || mapped->process.pid == binary_spec(dump)->process.pid;
        there.offset += there.follows_call;
        may_change |= !i && (match == JIT_NOT_YET || match == JIT_FOR_NOW);
        if (match == JIT_FOR_NOW || match == JIT_FOR_GOOD ||
            (match == JIT_NOT_YET && is_map && is_last)) {
            *key = there;
            break;
        }
        if (match == JIT_NOT_YET && is_map && !coming.binary)
            coming = there;
        if (is_last)
            break;
    }
    return coming.binary ? prefer_unless_contested(coming, key) : may_change;
}
