/* What a program did, as pt_step saw it and pt_encode replays it. A flow file is an array of these.
 */
#pragma once

#include <stdint.h>

enum flow_kind {
    FLOW_PLAIN, /* any other instruction; these are only counted */
    FLOW_UNTAKEN,
    FLOW_TAKEN,
    FLOW_JUMP,
    FLOW_INDIRECT_JUMP,
    FLOW_CALL,
    FLOW_INDIRECT_CALL,
    FLOW_RETURN,
    FLOW_SYSCALL,
    FLOW_BREAKPOINT,
    FLOW_ASYNC,   /* a signal or a fault came before `from` could run */
    FLOW_RESUME,  /* the kernel hands over to `to` */
    FLOW_MAPPING, /* code appears between `from` and `to` */
};

struct flow_event {
    enum flow_kind kind;
    uint32_t instructions; /* since the event before, this one included */
    uint64_t from;
    uint64_t to;
    union {
        uint64_t next; /* the instruction after `from` */
        uint64_t file_offset;
    };
    uint64_t path_size; /* of the string that follows a mapping, padded to a multiple of 8 */
};
