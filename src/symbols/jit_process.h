/* What a recording tells of a process that generates code, by which its JIT files are judged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Tells a process from others with its pid. Times are by the recording's clock, and may be 0. */
struct jit_process {
    uint64_t pid;
    uint64_t born_at; /* its fork or exec, if that was recorded */
    uint64_t seen_at; /* its first mapping of generated code */
};

/* The same for all processes of a recording. */
struct jit_evidence {
    uint64_t clock_start; /* by CLOCK_REALTIME; 0 unless it was recorded here, since the boot */
    uint64_t clock_error;
    uid_t recording_owner;
    bool trusts_other_owners;
};
