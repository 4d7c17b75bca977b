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
    uint8_t marked_state; /* of the frames that stand on it; WALL_RUNNING unless it is that mark */
    bool marks_waker;     /* those are the waker's */
    uint8_t unused[sizeof(void *) - 5]; /* a key has no padding */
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

    bool marks_waits; /* the caller's to set; those of wall-time always are */

    const struct session *session;
    _Atomic(const uint32_t *) (*by_location)[2]; /* expansions; without and with inlined calls */
};

void stack_namer_init(struct stack_namer *namer);
void stack_namer_release(struct stack_namer *namer);

/* Whether it is in no binary, and only says something of the frames that stand on it. */
static inline bool stack_namer_is_mark(const struct stack_namer *namer,
                                       const struct function *function)
{
    return function == namer->cut || function->marked_state || function->marks_waker;
}

/* Says whose rows are passed from now on. A function that was met before keeps its id. */
MUST_CHECK int stack_namer_use(struct stack_namer *namer, const struct session *session);

/*
 * Appends the row's functions to `stack`: at least one, since they end at the row's own location.
 * Unnamed frames of one binary that follow each other become one. They are preceded by [cut] if
 * the stack is cut, and then by [MARK] unless `mark` is NULL. Before all comes the state of a wait.
 */
MUST_CHECK int stack_namer_append(struct stack_namer *namer, const struct profile_row *row,
                                  const char *mark, named_stack *stack);

/* Counts the functions at a location, outermost first: none unless a stack has had it that way. */
uint32_t stack_namer_functions_at(const struct stack_namer *namer, uint32_t location, bool inlines,
                                  const uint32_t **functions);

/* Appends [woken by NAME] and the waker's functions, or nothing if it is not known. */
MUST_CHECK int stack_namer_append_waker(struct stack_namer *namer, const struct waker *waker,
                                        bool inlines, named_stack *stack);
