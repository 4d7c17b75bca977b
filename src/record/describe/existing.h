/* Records for the threads, mappings and kernel code that were there before recording began. */
#pragma once

#include "base/notify.h"
#include "format/encode.h"
#include "kernel/target.h"

/*
 * Adds FORK and COMM records for the target's threads and MMAP2 records for their processes, with
 * a time of 0. The header's attrs say whether to add build-ids, mappings of data and namespaces.
 * What has exited, or may not be read, is left out. Call it once the kernel reports changes, so
 * that none falls in between. A build-id is that of the mapped file, even if it has been replaced.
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

/* Gives text on huge pages its file back. `mappings` are all of a process's, in order. */
void moved_text_restore(struct mmap_record *mappings, size_t count, pid_t tid);

/* Adds a PERF_RECORD_KSYMBOL for each BPF function. Without CAP_SYS_ADMIN there are none. */
void bpf_programs_encode(struct text *out, const struct event *event);

/* The kernel's mappings that a recording has. A zeroed one has none, and never gets any. */
struct kernel_maps {
    VEC(struct kernel_map) list;
    const char *root;
    bool has_build_ids;
    char change_count[24]; /* of devices and modules, when the list was read */
};

/*
 * Adds an mmap record for the kernel and one for each module, or a note if their addresses are
 * hidden. `root` is the folder with proc and sys, and "" for the machine's own. It is not copied.
 */
MUST_CHECK int kernel_maps_encode(struct kernel_maps *maps, struct text *out,
                                  const struct event *event, const char *root, bool wants_build_ids,
                                  const struct notifier *notifier);

/* Adds one for each module that has been loaded since the last call. Cheap if there is none. */
MUST_CHECK int kernel_maps_encode_new(struct kernel_maps *maps, struct text *out,
                                      const struct event *event);
void kernel_maps_release(struct kernel_maps *maps);
