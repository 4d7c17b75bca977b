/* Which lock an address stands for, and the name of its variable. */
#include "views/lock/lock.h"

#include "format/side_band.h"
#include "machine/variables.h"

#include <sys/mman.h>

enum {
    MOST_RESOLVED = 1 << 16
};

/* The machine does not tell one anonymous mapping from another. A child shares its parent's list.
 */
struct shared_memory {
    struct mapping mapping;
    uint64_t file;
    const struct shared_memory *earlier;
};

int lock_follow_memory(struct lock_view *view, const struct delivery *delivery)
{
    const struct record *record = delivery->sample.record;
    struct map *lists = &view->shared_memory;
    struct task_record task;
    struct mmap_record mmap;

    if (record->type == PERF_RECORD_FORK) {
        TRY(task_record_parse(record, &task));
        uint64_t list = map_get(lists, (uint32_t)task.parent_pid);
        return list ? map_put(lists, (uint32_t)task.pid, list) : 0;
    }
    if (record->type != PERF_RECORD_MMAP2)
        return 0;
    TRY(mmap_record_parse(record, &mmap));
    const struct mapping *mapped = address_space_find(delivery->thread->user_space, mmap.start);
    if (!(mmap.flags & MAP_SHARED) || !mapped)
        return 0;

    /* System V segments have their ids for inodes, beside the real ones of the same device. */
    struct shared_memory shared = {
        {mmap.start, mmap.start + mmap.size, mmap.offset, mapped->binary},
        hash_mix(hash_u64(mmap.inode), (uint64_t)mmap.major << 32 | mmap.minor) +
            starts_with(mmap.path, "/SYSV"),
        map_get_pointer(lists, (uint32_t)mmap.pid)};
    return map_put_pointer(lists, (uint32_t)mmap.pid,
                           TRY_MEMORY(arena_copy(&view->arena, &shared, sizeof(shared))));
}

/* As the kernel tells futexes apart: by file and offset if they are shared, or else by process. */
static uint64_t futex_key(const struct lock_view *view, const struct delivery *delivery,
                          uint64_t address, bool is_private)
{
    const struct mapping *mapped = address_space_find(delivery->thread->user_space, address);
    const struct shared_memory *shared =
        map_get_pointer(&view->shared_memory, (uint32_t)delivery->sample.pid);

    for (; !is_private && mapped && shared; shared = shared->earlier) {
        const struct mapping *mapping = &shared->mapping;
        if (mapping->binary == mapped->binary && address >= mapping->start &&
            address < mapping->end)
            return hash_mix(shared->file, address - mapping->start + mapping->offset);
    }
    return hash_mix(hash_u64((uint32_t)delivery->sample.pid), address);
}

static int name_variable(const struct address_space *space, struct lock *lock)
{
    const struct symbol *symbol = NULL;
    struct binary *binary;
    uint64_t linked;

    TRY(address_space_find_linked(space, lock->address, &binary, &linked));
    if (binary)
        TRY(binary_find_linked_symbol(binary, linked, &symbol, &lock->offset));
    lock->name = symbol ? symbol->name : NULL;
    return 0;
}

static int add_lock(struct lock_view *view, struct lock made, bool is_user, struct lock **lock)
{
    const struct lock_options *options = view->options;

    made.is_selected = !options->lock_count;
    for (size_t i = 0; i < options->lock_count; i++) {
        char *end;
        made.is_selected |= strtoull(options->locks[i], &end, 16) == made.address && !*end;
        made.is_selected |=
            made.name && (is_user || !made.offset) && !strcmp(made.name, options->locks[i]);
    }
    *lock = TRY_MEMORY(arena_copy(&view->arena, &made, sizeof(made)));
    return map_put_pointer(&view->locks, made.key, *lock);
}

int lock_find_in_process(struct lock_view *view, const struct delivery *delivery, uint64_t address,
                         bool is_private, struct lock **lock)
{
    const struct address_space *space = delivery->thread->user_space;
    uint64_t meaning = hash_mix(hash_u64(space->lineage * 2 + is_private), address);
    struct lock made = {.address = address};

    meaning = hash_mix(meaning, (uint32_t)delivery->sample.pid);
    *lock = map_get_pointer(&view->resolved, meaning);
    if (*lock)
        return 0;

    /* After an exec or a dlclose(), the same address can be another variable's. */
    TRY(name_variable(space, &made));
    made.key = futex_key(view, delivery, address, is_private) ^
               (made.name ? hash_bytes(made.name, strlen(made.name)) : 0);
    *lock = map_get_pointer(&view->locks, made.key);
    if (!*lock)
        TRY(add_lock(view, made, true, lock));
    if (view->resolved.count >= MOST_RESOLVED)
        map_clear(&view->resolved);
    return map_put_pointer(&view->resolved, meaning, *lock);
}

int lock_find_in_kernel(struct lock_view *view, const struct delivery *delivery, uint64_t address,
                        const struct trace_field *name, struct lock **lock)
{
    struct lock made = {.address = address};
    const struct symbol *symbol = NULL;

    /* Unless rows, -L or `info` need them, the kernel's many locks are not told apart or named. */
    bool is_needed =
        view->options->by_address || view->options->lock_count || view->options->lists_locks;
    made.key = is_needed ? address : 0;
    *lock = map_get_pointer(&view->locks, made.key);
    if (*lock)
        return 0;
    struct cursor text = name ? trace_field_value(name, &delivery->sample) : (struct cursor){0};
    if (cursor_left(&text)) {
        made.name =
            TRY_MEMORY(arena_strndup(&view->arena, (const char *)text.next, cursor_left(&text)));
        return add_lock(view, made, false, lock);
    }

    /* The kernel's data lies past the mapping of its code. */
    const struct address_space *space = delivery->thread->kernel_space;
    const struct mapping *mapping =
        address_space_find(space, address) ?: address_space_find(space, delivery->sample.ip);
    uint64_t offset = mapping ? address - mapping->start + mapping->offset : 0;
    if (mapping && is_needed)
        TRY(binary_find_symbol(mapping->binary, offset, &symbol));

    /* Without CONFIG_KALLSYMS_ALL, the only symbols among the data are the bounds of sections. */
    if (symbol && !starts_with(symbol->name, "__start_") && !starts_with(symbol->name, "__stop_")) {
        made.name = symbol->name;
        made.offset = offset - symbol->start;
    }
    return add_lock(view, made, false, lock);
}
