/*
 * Copies of the files that recordings need, in one folder of bounded size. Any number of threads
 * and processes may use it at once. docs/reference/store.md describes it.
 */
#pragma once

#include "base/vec.h"
#include "symbols/file_copy.h"
#include "symbols/image.h"

#include <limits.h>

/* The path of `name` in perk's cache folder. Returns false if the environment names none. */
bool cache_path(const char *name, char path[PATH_MAX]);

/* Makes the folder that holds `path`, but not inside another user's, where sudo can lead. */
bool make_own_folder(char *path);

/* The size to which a variable of the environment limits a part of that folder. */
MUST_CHECK int cache_read_cap(const char *variable, uint64_t usual, uint64_t *cap);

/* The same in the store and among a recording's attachments. */
struct store_name {
    char text[64];
};

/* `kind` is "elf", "debug", "vdso" or "kallsyms", as in perf's cache. */
struct store_name store_name(const struct build_id *id, const char *kind);

/* That of a binary's own file: by its build-id and fingerprint, or else by its identity. "" if it
 * has no file. */
struct store_name store_name_of(const struct binary_spec *spec);

/* That of its debug file. `id` is the build-id that its own file turned out to have, if any. */
struct store_name store_name_of_debug_file(const struct binary_spec *spec,
                                           const struct build_id *id);

/* A file to read through `path`, until it is released. */
struct kept_file {
    enum file_source source;
    int fd; /* of a private one */
    char path[PATH_MAX];
};

static inline void kept_file_release(struct kept_file *file)
{
    if (file->source == FILE_IS_PRIVATE)
        close(file->fd);
}

#define AUTO_KEPT CLEANUP(kept_file_release)

/*
 * Looks among the recording's attachments, then in the store, and returns 1 if it is found. `file`
 * starts zeroed. This and the next three fail only for want of memory.
 */
MUST_CHECK int store_find(const struct symbol_options *options, const char *name,
                          struct kept_file *file);

/* Opens the ELF file that begins at `start` of what that finds, if anything. */
MUST_CHECK int store_open(const struct symbol_options *options, const char *name, uint64_t start,
                          struct image *image);

/* The same if the recording has the file. */
MUST_CHECK int store_open_attached(const struct symbol_options *options, const char *name,
                                   struct image *image);

/* Opens a binary's own file or, failing that, the fullest other copy of its program. */
MUST_CHECK int store_open_binary(const struct binary_spec *spec,
                                 const struct symbol_options *options, struct image *image);

/* Whether the store has it, in which case it counts as just used. */
bool store_touch(const char *name);

/* Whether the user has left it on, with a size above 0. */
bool store_is_wanted(void);

/*
 * Copies the file in. `origin` says where it came from. Fails with EFBIG if it passes the cap, and
 * with ESTALE if it is no longer that version.
 */
MUST_CHECK int store_add(const char *name, int fd, const struct file_version *version,
                         const char *origin);

void store_remove(const char *name);

/*
 * Removes what was used longest ago, until the rest is within the cap. Fails with EFBIG if that
 * took a file that was used since `needed_since`, by CLOCK_REALTIME.
 */
MUST_CHECK int store_trim(uint64_t needed_since);

/* The same for another folder of files with such names. Its path ends with a slash. */
MUST_CHECK int store_trim_folder(const char *folder, uint64_t cap, uint64_t needed_since);

struct store_entry {
    struct store_name name;
    uint64_t size;
    uint64_t last_use;
};

struct store_listing {
    VEC(struct store_entry) entries; /* the latest used first */
};

MUST_CHECK int store_list(struct store_listing *listing);

/* Only the programs with this build-id, the largest first. */
MUST_CHECK int store_list_programs(const struct build_id *id, struct store_listing *listing);

/* Yields "" if it is not known. */
void store_origin(const char *name, char origin[PATH_MAX]);
