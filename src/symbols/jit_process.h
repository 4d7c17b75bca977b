/* What a recording tells of a process that generates code, by which its JIT files are judged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Tells a process from others with its pid. Times are by the recording's clock, and may be 0. */
struct jit_process {
    uint64_t pid;
    uint64_t born_at; /* its fork or exec, if that was recorded */
    uint64_t seen_at; /* its first mapping of generated code, or the fork that gave it some */
};

static inline bool jit_process_has_inherited(const struct jit_process *process)
{
    return process->born_at && process->seen_at == process->born_at;
}

/* The same for all processes of a recording. Times are by CLOCK_REALTIME. */
struct jit_evidence {
    uid_t recording_owner;
    bool trusts_other_owners;

    uint64_t earliest_clock_start; /* a bound for clock_start that also holds for a copy, or 0 */
    uint64_t booted_at;            /* 0 unless the recording seems to be from this boot */
    bool is_dated;                 /* the first is proved, and not only likely */
    bool is_original;              /* the file was made before the recording began */

    bool is_from_this_boot; /* else the rest is unknown */
    uint64_t clock_start;   /* when the recording's clock showed 0 */
    uint64_t clock_error;
    uint64_t created_at;  /* after the next for a copy that kept its time */
    uint64_t finished_at; /* UINT64_MAX while it goes on */
};
