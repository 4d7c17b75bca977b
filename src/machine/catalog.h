/* The binaries of a recording, one for each path and build-id, under the names that perf uses. */
#pragma once

#include "base/intern.h"
#include "base/text.h"
#include "format/header.h"
#include "format/side_band.h"
#include "machine/address_space.h"

struct catalog {
    const struct symbol_options *options;
    struct intern_table binaries;
    struct intern_table build_ids;  /* by path */
    const char *kernel_path;        /* of a vmlinux that the recording names, or NULL */
    struct binary *unknown;         /* where unmapped addresses are */
    uint64_t duration;              /* from the first sample to the last, or 0 */
    uint64_t last_time;             /* of that sample or the command's exit, or 0 */
    struct binary *kernel;          /* NULL until it is mapped */
    struct binary *unproved_kernel; /* until a vdso has had need of it */
    struct build_id proved_vdso;
    struct text key;
};

/* `options` outlives the catalog, which is to be released even if this fails. */
MUST_CHECK int catalog_init(struct catalog *catalog, const struct header *header,
                            const struct symbol_options *options);
void catalog_release(struct catalog *catalog);

/*
 * Takes in entries as FEATURE_BUILD_ID and RECORD_BUILD_ID hold them. They also go to binaries that
 * were mapped without one, so no worker may be running.
 */
MUST_CHECK int catalog_add_build_ids(struct catalog *catalog, struct cursor entries);
bool catalog_lists_build_id(struct catalog *catalog, const char *path);

/* Yields the one binary for this spec, which is made at the first call. */
MUST_CHECK int catalog_find(struct catalog *catalog, struct binary_spec spec,
                            struct binary **binary);

/* Each fills in `mapping`. Its binary is NULL if the record is of no use. */
MUST_CHECK int catalog_map_user(struct catalog *catalog, const struct mmap_record *mmap,
                                struct mapping *mapping);
MUST_CHECK int catalog_map_kernel(struct catalog *catalog, const struct mmap_record *mmap,
                                  struct mapping *mapping);
MUST_CHECK int catalog_map_ksymbol(struct catalog *catalog, const struct ksymbol_record *ksymbol,
                                   struct mapping *mapping);

/* What the record says about its file. It points into the record. */
struct binary_spec spec_of_mapping(enum binary_kind kind, const struct mmap_record *mmap);
bool path_is_anonymous(const char *path);

enum binary_use {
    BINARY_IS_MAPPED = 1,
    BINARY_IS_SAMPLED, /* it has locations */
};

/*
 * For a live session, while no worker runs. `uses` has an enum binary_use by the binary's address.
 * Frees those without one, and unloads those that are long idle and JITs whose files have changed.
 */
MUST_CHECK int catalog_sweep(struct catalog *catalog, const struct map *uses, bool keeps_names);
