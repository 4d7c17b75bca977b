/*
 * Finds the programs that ran unmeasured. The kernel takes a task's events away when it executes a
 * file that is set-id, has capabilities or is unreadable. All that shows is an exit between the
 * exec and the mapping of the program's code.
 */
#pragma once

#include "base/map.h"
#include "base/notify.h"
#include "base/vec.h"
#include "format/header.h"

enum {
    NAMED_DROPPED_PROGRAMS = 8,
    COMM_SIZE = 16,
};

struct dropped_program {
    char comm[COMM_SIZE];
    uint64_t runs;
};

struct dropped_tally {
    struct dropped_program named[NAMED_DROPPED_PROGRAMS];
    uint64_t runs; /* of all, named or not */
};

/* A zeroed one has seen nothing. */
struct dropped_programs {
    struct map processes;                 /* by pid */
    VEC(struct watched_process *) exited; /* those before `first_exited` are gone */
    size_t first_exited;
    uint64_t latest_time;
    uint64_t last_round_time; /* the latest time as of the end of the last round */
    bool may_lack_mappings;
    struct dropped_tally sure;
    struct dropped_tally likely; /* unless records of mappings are missing */
};

/* Takes any record but a sample. Nothing to come is older than the round before this. */
MUST_CHECK int dropped_programs_see(struct dropped_programs *dropped, const struct header *header,
                                    const struct record *record);
void dropped_programs_end_round(struct dropped_programs *dropped);

/* After the last record. */
struct dropped_tally dropped_programs_finish(struct dropped_programs *dropped,
                                             const struct header *header);
void dropped_programs_release(struct dropped_programs *dropped);

void dropped_tally_add(struct dropped_tally *tally, const char *comm, uint64_t runs);
void dropped_tally_merge(struct dropped_tally *tally, const struct dropped_tally *other);

/* Unless the tally is empty, says that a result is partial. `result` is as "the recording is". */
MUST_CHECK int dropped_tally_note(const struct dropped_tally *tally, const char *result,
                                  const struct notifier *notifier);
