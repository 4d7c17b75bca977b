/* Records for the threads and mappings that were there before recording began, made from /proc. */
#pragma once

#include "format/encode.h"
#include "kernel/target.h"

/*
 * Adds FORK and COMM records for the target's threads and MMAP2 records for their processes, with
 * a time of 0. The header's attrs say whether to add build-ids, mappings of data and namespaces.
 * What has exited, or may not be read, is left out. Call it once the kernel reports changes, so
 * that none falls in between.
 */
MUST_CHECK int existing_encode(struct text *out, const struct header *header,
                               const struct target *target);

/* The lines of /proc/TID/maps. A zeroed one is empty. */
struct proc_maps {
    VEC(struct mmap_record) list; /* without pid and tid; paths point into `text` */
    struct text text;
};

/* Replaces the list, which stays empty if the thread has exited or is off limits. */
MUST_CHECK int proc_maps_read(struct proc_maps *maps, pid_t tid);
void proc_maps_release(struct proc_maps *maps);

/* Adds a CGROUP record for each cgroup. */
MUST_CHECK int existing_encode_cgroups(struct text *out, const struct header *header);
