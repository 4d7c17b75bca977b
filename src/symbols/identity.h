/*
 * What proves that a file is the one that a process had mapped. The recorder, the store and every
 * reader ask identity_matches(), and docs/reference/store.md says the same in words.
 *
 * perf's end is the recording's mtime or, if earlier, about a second after its command's exit, so a
 * copy or a bundle has the names of its original.
 */
#pragma once

#include "symbols/file_copy.h"
#include "symbols/image.h"

/* A stamp that no file has: it cannot be told which version was mapped. */
#define STAMP_OF_NO_FILE UINT32_MAX

/* All that a proof can ask of a file. One that is no ELF file has only a version. */
struct file_facts {
    struct file_version version;
    struct build_id build_id;
    uint32_t fingerprint;
};

/* Leaves out the fingerprint if `spec` is given and has no use for it. */
struct file_facts file_facts_of_image(const struct image *image, const struct binary_spec *spec);

/* What a recording says of a file without a build-id, beside its inode. */
uint32_t file_facts_stamp(const struct file_facts *facts);

/* `recorded_by` is when the recorder had finished, or 0. */
bool identity_matches(const struct binary_spec *spec, uint64_t recorded_by,
                      const struct file_facts *found);

/* Whether the file had its contents by `time`, which is by CLOCK_REALTIME. */
bool identity_was_written_by(const struct file_version *version, uint64_t time);

/* Whether it is known that no file can be proved to be this binary's. */
bool identity_is_lost(const struct binary_spec *spec);

/* By number and generation. Contents can still have been overwritten. */
bool identity_is_same_inode(const struct identity *a, const struct identity *b);

/* Whether another file took the mapped one's place between these times. */
bool identity_was_replaced(const struct binary_spec *spec, uint64_t from, uint64_t to);

/* When the mapped inode may last have been written, by CLOCK_REALTIME; 0 if it is not at its path.
 */
uint64_t identity_last_write(const struct binary_spec *spec);

/* What a binary without a build-id is kept under. */
struct build_id identity_stand_in(const struct binary_spec *spec);
