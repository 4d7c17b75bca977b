/*
 * A flight recorder on the calling process. It samples all threads, and the threads and children
 * that start later, into memory. A snapshot writes the last moments as a perf.data file.
 *
 * Threads: any thread may take a snapshot at any time, though not in a signal handler; calls take
 * turns. perk_recorder_stop() must be the last call. A forked child must make none.
 */
#ifndef PERK_RECORDER_H
#define PERK_RECORDER_H

#include <perk/base.h>

#include <stddef.h>
#include <stdint.h>

PERK_BEGIN_DECLARATIONS

struct perk_recorder;

/* How stacks are recorded. */
enum perk_stacks {
    PERK_STACKS_NONE = 0,
    PERK_STACKS_FRAME_POINTERS = 1, /* the cheapest, for code that was built with them */
    PERK_STACKS_UNWOUND = 2         /* for any code; a thread of the recorder unwinds each sample */
};

/* Blocked time is recorded too, as by `perk record --off-cpu`. */
#define PERK_RECORDER_OFF_CPU 1U

/* A member that is 0 asks for the default. */
struct perk_recorder_options {
    size_t size;
    const char *events; /* in perf's syntax; cycles, or else cpu-clock */
    uint64_t frequency; /* samples a second; 4000 */
    /*
     * Each snapshot holds just this much time. By default it holds what the buffers do, less what
     * the snapshot before it took.
     */
    uint64_t last_ns;
    uint64_t buffer_size; /* bytes for each CPU, up to 4 GiB; enough for `last_ns` */
    uint64_t stacks;      /* an enum perk_stacks */
    uint64_t flags;       /* 0 or PERK_RECORDER_OFF_CPU */
};

/*
 * Starts recording, and a thread that keeps track of mappings and names. `options` may be NULL. On
 * failure *recorder is NULL.
 */
PERK_API int perk_recorder_start(const struct perk_recorder_options *options,
                                 struct perk_recorder **recorder);

/* A buffer was too small, so the snapshot lacks the start of `last_ns`. */
#define PERK_SNAPSHOT_SHORT 1U

/* What a snapshot holds. */
struct perk_snapshot {
    size_t size;
    uint64_t samples;
    uint64_t lost;  /* samples that the kernel dropped, as during an earlier snapshot */
    uint64_t flags; /* 0 or PERK_SNAPSHOT_SHORT */
};

/*
 * Writes the moments before the call to `path`, which is replaced only on success. `snapshot` may
 * be NULL. Fails with ENODATA if there is no sample to write. Recording goes on in any case.
 */
PERK_API int perk_recorder_snapshot(struct perk_recorder *recorder, const char *path,
                                    struct perk_snapshot *snapshot);

/* Ends recording and frees the recorder. Writes nothing. Accepts NULL. */
PERK_API void perk_recorder_stop(struct perk_recorder *recorder);

PERK_END_DECLARATIONS

#endif
