/* What a trace says happened: taken branches, and a few other things in their place among them. */
#pragma once

#include "base/vec.h"

/* The values are those of perf's plugin interface. */
enum branch_flag {
    BRANCH_TAKEN = 1 << 0,
    BRANCH_CALL = 1 << 1,
    BRANCH_RETURN = 1 << 2,
    BRANCH_CONDITIONAL = 1 << 3,
    BRANCH_SYSCALL = 1 << 4,
    BRANCH_ASYNC = 1 << 5,
    BRANCH_INTERRUPT = 1 << 6,
    BRANCH_TX_ABORT = 1 << 7,
    BRANCH_TRACE_BEGIN = 1 << 8,
    BRANCH_TRACE_END = 1 << 9,
    BRANCH_IN_TX = 1 << 10,
    BRANCH_VM_ENTRY = 1 << 11,
    BRANCH_VM_EXIT = 1 << 12,
    BRANCH_INTERRUPTS_OFF = 1 << 13,
    BRANCH_TOGGLES_INTERRUPTS = 1 << 14,
    BRANCH_MISPREDICTED = 1 << 15,
    BRANCH_NOT_TAKEN = 1 << 16, /* BRANCH_TAKEN then only says that it is a branch */
};

/* The numbers are perf's. */
enum flow_error {
    FLOW_BAD_PACKET = 3,
    FLOW_NO_CODE = 5,
    FLOW_MISMATCH = 6,
    FLOW_OVERFLOW = 7,
    FLOW_LOST_DATA = 8,
    FLOW_ENDLESS_LOOP = 10,
};

enum flow_kind {
    /* These follow `instructions` that ran in a straight line, up to `ip`. */
    FLOW_BRANCH,  /* from `ip`, which is the last of them if it has a `length`, to `value` */
    FLOW_PATH,    /* stands for the `length` branches of flow_path(); the last goes to `value` */
    FLOW_ADVANCE, /* nothing else */
    FLOW_CLOCK,   /* a packet says that the TSC is `value`; time periods count from here */
    FLOW_TIME,    /* the next instruction has that TSC, and so have all until the next of these */
    FLOW_ERROR,   /* `value` is a flow_error; the flow is lost until the next FLOW_SYNC */
    FLOW_PSB,     /* `value` is its offset in the trace */
    FLOW_TRANSACTION, /* BRANCH_IN_TX says whether one began or was committed */
    FLOW_PTWRITE,     /* for these five `value` is the payload, and `flags` 1 if `ip` is exact */
    FLOW_MWAIT,       /* they are in the order of their synthetic events */
    FLOW_PWRE,
    FLOW_EXSTOP,
    FLOW_PWRX,
    FLOW_EVENT, /* of Event Trace; `value` has its type and, from bit 8, its vector; `flags`
                   likewise */
    FLOW_INTERRUPT_FLAG, /* the instruction at `ip` sets it to `value` */
    FLOW_PEBS,           /* ends the items of a record */

    /* These have no instructions. */
    FLOW_SYNC, /* the flow is at `ip`, which may be no news; `value` is 0 if the code is missing */
    FLOW_HOP,  /* without decoding code: `ip` ran, or led to `value` as `flags` say */
    FLOW_CYCLES,       /* `value` more have passed; `flags` are CYCLES_* */
    FLOW_RATIO,        /* `value` is the ratio of the core's clock to the bus's */
    FLOW_CONTEXT,      /* `value` is the id of the code context from here on */
    FLOW_MODE,         /* `value` is 16, 32 or 64 */
    FLOW_COMING_EVENT, /* as FLOW_EVENT, but it is the next asynchronous branch */
    FLOW_EVENT_DATA,   /* for the next of either; `flags` is its type */
    FLOW_INTERRUPTS,   /* the interrupt flag is `value`; if `flags` is 1, after the next branch */
    FLOW_PEBS_ITEM,    /* of `length` bytes; `flags` is 32 times its block's type, plus its id */
    FLOW_PACKETS,      /* for a log: `flags` bytes at `ip`, from offset `value` of the trace */
};

enum {
    CYCLES_ARE_EXACT = 1 << 0,     /* they end with the next event */
    CYCLES_ARE_ESTIMATED = 1 << 1, /* from the time, so no place is better for them than another */
};

struct flow_event {
    uint64_t ip;
    uint64_t value;
    uint32_t instructions;
    uint16_t flags;
    uint8_t length;
    uint8_t kind;
};

enum {
    FLOW_MAX_PATH_BRANCHES = 32
};

/* They neither begin nor end tracing, nor cross the kernel's border. */
static inline const struct flow_event *flow_path(const struct flow_event *event)
{
    return (const struct flow_event *)(uintptr_t)event->ip;
}

typedef VEC(struct flow_event) flow_events;
