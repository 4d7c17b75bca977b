#include "symbols/held_files.h"

#include "base/vec.h"

enum {
    SWEEPS_OF_GRACE = 2 /* a mapping can still be on its way to the session */
};

struct held_file {
    int fd;
    unsigned idle_sweeps;
    char name[];
};

void held_files_init(struct held_files *held, size_t limit)
{
    *held = (struct held_files){PTHREAD_MUTEX_INITIALIZER, .limit = limit};
}

static void held_file_free(struct held_file *file)
{
    close(file->fd);
    free(file);
}

void held_files_release(struct held_files *held)
{
    map_each(slot, &held->files)
        held_file_free((struct held_file *)(uintptr_t)slot->value);
    map_release(&held->files);
}

static uint64_t key_of(const char *name)
{
    return hash_bytes(name, strlen(name));
}

bool held_files_touch(struct held_files *held, const char *name)
{
    return held_files_find(held, name) >= 0;
}

int held_files_add(struct held_files *held, const char *name, int fd)
{
    AUTO_CLOSE int owned = fd;
    LOCK_SCOPE(&held->lock);

    if (held->files.count >= held->limit || map_get(&held->files, key_of(name)))
        return 0;

    AUTO_FREE struct held_file *file = TRY_MEMORY(mem_zeroed(1, sizeof(*file) + strlen(name) + 1));
    memcpy(file->name, name, strlen(name) + 1);
    TRY(map_put_pointer(&held->files, key_of(name), file));
    TAKE(file)->fd = take_fd(&owned);
    return 0;
}

int held_files_find(struct held_files *held, const char *name)
{
    LOCK_SCOPE(&held->lock);
    struct held_file *file = map_get_pointer(&held->files, key_of(name));

    if (!file || strcmp(file->name, name) != 0)
        return -1;
    file->idle_sweeps = 0;
    return file->fd;
}

int held_files_sweep(struct held_files *held)
{
    AUTO_VEC VEC(struct held_file *) idle = {0};
    LOCK_SCOPE(&held->lock);

    map_each(slot, &held->files) {
        struct held_file *file = (struct held_file *)(uintptr_t)slot->value;
        if (++file->idle_sweeps > SWEEPS_OF_GRACE)
            TRY(vec_push(&idle, file));
    }
    vec_each(file, &idle) {
        map_remove(&held->files, key_of((*file)->name));
        held_file_free(*file);
    }
    return 0;
}
