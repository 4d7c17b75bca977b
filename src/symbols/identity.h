/* Tells a file from its successors where no build-id can. */
#pragma once

#include "symbols/binary.h"

/* A stamp that no file has: the recorder could not tell which version was mapped. */
#define STAMP_OF_NO_FILE UINT32_MAX

struct file_version {
    struct identity identity;
    uint64_t size;
    uint64_t modified_at; /* by CLOCK_REALTIME. A writer can set it at will. */
    uint64_t changed_at;  /* this one it cannot, but chmod, rename and unlink move it too */
    bool is_deleted;
};

MUST_CHECK int file_version_of(int fd, struct file_version *version);

/* Whether `fd` is that file, and nothing has been written to it since. */
bool file_version_is_current(const struct file_version *version, int fd);

/* By number and generation. Contents can still have been overwritten. */
bool identity_is_same_inode(const struct identity *a, const struct identity *b);

/* Whether the file at `path` is the one that was mapped, as far as the recording tells. */
bool identity_matches(const struct binary_spec *spec, const struct symbol_options *options,
                      const char *path);

/* Whether another file took the mapped one's place between these times. */
bool identity_was_replaced(const struct binary_spec *spec, uint64_t from, uint64_t to);

/* What a binary without a build-id is kept under. */
struct build_id identity_stand_in(const struct binary_spec *spec);
