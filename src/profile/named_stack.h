/* Turns the rows of a profile into stacks of functions, as people read them. */
#pragma once

#include "profile/profile.h"

/* Interned: functions compare by pointer, and no output may depend on their ids. */
struct function {
    const char *name;   /* as recorded; "[BINARY]" for all the unnamed code of a binary */
    const char *binary; /* its short name */
    bool is_inlined;
    bool is_kernel;
    bool is_unnamed;
    uint8_t unused[sizeof(void *) - 3]; /* a key has no padding */
};

static inline uint32_t function_id(const struct function *function)
{
    return intern_id(function);
}

/* Function ids, outermost first. */
typedef VEC(uint32_t) named_stack;

/* Workers may share it. Its functions are its own, and outlive the profiles. */
struct stack_namer {
    struct intern_table strings;
    struct intern_table functions;
    struct intern_table expansions; /* the ids of the functions at a location, outermost first */
    const struct function *cut;     /* [cut], once there is a session */

    const struct session *session;
    _Atomic(const uint32_t *) (*by_location)[2]; /* expansions; without and with inlined calls */
};

void stack_namer_init(struct stack_namer *namer);
void stack_namer_release(struct stack_namer *namer);

/* Says whose rows are passed from now on. A function that was met before keeps its id. */
MUST_CHECK int stack_namer_use(struct stack_namer *namer, const struct session *session);

/*
 * Appends the row's functions to `stack`: at least one, since they end at the row's own location.
 * Unnamed frames of one binary that follow each other become one. They are preceded by [cut] if
 * the stack is cut, and then by [MARK] unless `mark` is NULL.
 */
MUST_CHECK int stack_namer_append(struct stack_namer *namer, const struct profile_row *row,
                                  const char *mark, named_stack *stack);
