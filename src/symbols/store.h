/*
 * Copies of the files that recordings need, in one folder of bounded size. Any number of threads
 * and processes may use it at once. docs/store.md describes it.
 */
#pragma once

#include "base/vec.h"
#include "symbols/image.h"

#include <limits.h>

/* The same in the store and among a recording's attachments. */
struct store_name {
    char text[64];
};

/* `kind` is "elf", "debug", "vdso" or "kallsyms", as in perf's cache. */
struct store_name store_name(const struct build_id *id, const char *kind);

/* That of a binary's own file: by its build-id, or else by its identity. "" if it has no file. */
struct store_name store_name_of(const struct binary_spec *spec);

/* A file to read through `path`, until it is released. */
struct kept_file {
    int fd;
    char path[32];
};

static inline void kept_file_release(struct kept_file *file)
{
    if (file->path[0])
        close(file->fd);
}

#define AUTO_KEPT CLEANUP(kept_file_release)

/*
 * Looks among the recording's attachments, then in the store, and returns 1 if it is found. Always
 * fills `file`. This and the next fail only for want of memory.
 */
MUST_CHECK int store_find(const struct symbol_options *options, const char *name,
                          struct kept_file *file);

/* Where to read a JIT map or dump: in the recording, if that has it under `path`, or else there. */
MUST_CHECK int store_prefer_attached(const struct symbol_options *options, const char **path,
                                     struct kept_file *file);

/* Opens a binary's own file from there, if it can. Fails only for want of memory. */
MUST_CHECK int store_open_binary(const struct binary_spec *spec,
                                 const struct symbol_options *options, struct image *image);

/* Whether the store has it, in which case it counts as just used. */
bool store_touch(const char *name);

/* Copies the file in. `origin` says where it came from. Fails with EFBIG if it passes the cap. */
MUST_CHECK int store_add(const char *name, int fd, const char *origin);

void store_remove(const char *name);

/* Removes what was used longest ago, until the rest is within the cap. */
MUST_CHECK int store_trim(void);

struct store_entry {
    struct store_name name;
    uint64_t size;
    uint64_t last_use;
};

struct store_listing {
    VEC(struct store_entry) entries; /* the latest used first */
};

MUST_CHECK int store_list(struct store_listing *listing);

/* Yields "" if it is not known. */
void store_origin(const char *name, char origin[PATH_MAX]);
