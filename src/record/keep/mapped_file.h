/* Finds the file behind a mapping, wherever the process has it and whatever took its name since. */
#pragma once

#include "base/intern.h"
#include "symbols/binary.h"

struct mapped_place {
    pid_t pid;
    uint64_t start;
    uint64_t size;
};

/* What has been read of each version of a file, since most are mapped over and over. */
struct mapped_files {
    struct intern_table known;
};

void mapped_files_init(struct mapped_files *files);
void mapped_files_release(struct mapped_files *files);

/*
 * Finds the file with the spec's build-id or inode, and returns 1 with its facts, or 0 if it is
 * beyond reach. Fails only for want of memory.
 */
struct file_facts;
MUST_CHECK int mapped_file_examine(struct mapped_files *files, const struct binary_spec *spec,
                                   struct mapped_place place, struct file_facts *facts);

/* Opens the very file that the spec's stamp or fingerprint is of. Fails with ENOENT or ENOMEM. */
MUST_CHECK int mapped_file_open(struct mapped_files *files, const struct binary_spec *spec,
                                struct mapped_place place);

/* The same by its inode alone, for a file that is still being written. */
MUST_CHECK int mapped_file_open_growing(const struct binary_spec *spec, struct mapped_place place);

/* Returns 1 if that file is at its path for this process too, and else 0. */
MUST_CHECK int mapped_file_is_here(struct mapped_files *files, const struct binary_spec *spec);
