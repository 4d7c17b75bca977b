/*
 * Finds the stack of a thread's wait. With privilege the kernel samples it at the switch. Otherwise
 * it is read from outside while the thread is blocked, which takes only the right to debug it.
 * That sees about a hundred short waits a second in each thread. The others get estimates.
 */
#pragma once

#include "format/waits.h"
#include "profile/call_chain.h"

enum {
    WAIT_LENGTH_CLASSES = 12 /* each four times as long as the one before, from a microsecond */
};

/* A zeroed one has none. */
struct wait_stack {
    call_chain chain; /* it belongs to the wait, if any, that includes the next two times */
    uint64_t from;
    uint64_t until;
    struct cut_tally cut;
    enum no_stack excuse; /* for a wait that it does not belong to */
    bool is_forbidden;

    /* Only where stacks are read from outside. */
    call_chain running;                      /* of the thread's last sample */
    call_chain similar[WAIT_LENGTH_CLASSES]; /* of the last wait of that length that had one */
};

void wait_stack_release(struct wait_stack *stack);

static inline void wait_stack_forget(struct wait_stack *stack)
{
    stack->chain.count = stack->from = stack->until = 0;
    stack->cut = (struct cut_tally){0};
}

/* What /proc has shown of a thread between two times. The top of its stack follows. */
struct stack_look {
    uint64_t from;
    uint64_t until;
    uint64_t sp_and_pc[2];
    uint32_t size; /* of the copy; 0 if the thread runs, has gone or is closed to this process */
    bool is_forbidden;
    char state; /* only where the caller sets it */
};

/* Appends a look. `out` holds a multiple of 8 bytes, and the result lasts until it grows. */
MUST_CHECK int stack_look_take(int32_t pid, int32_t tid, clockid_t clock, struct text *out,
                               struct stack_look **look);

/* Replaces the stack with that of the look, by the mappings of `delivery`. */
MUST_CHECK int wait_stack_unwind(struct wait_stack *stack, const struct delivery *delivery,
                                 const struct stack_look *look);

/* Gives the sample of a wait its own stack, or an estimate, or the excuse. Returns 1 for the
 * second. */
MUST_CHECK int wait_stack_assign(struct wait_stack *stack, struct sample *sample,
                                 struct cut_tally *cuts);

void sample_set_no_stack(struct sample *sample, enum no_stack reason);
