/* Turns the rows of a profile into stacks of functions, as people read them. */
#pragma once

#include "profile/profile.h"

/* Interned: functions compare by pointer, and their ids follow the order of first use. */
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

/* For one thread at a time. Its functions are its own, and outlive the profiles. */
struct stack_namer;

/* `profile` may be NULL, until stack_namer_use(). */
MUST_CHECK int stack_namer_new(const struct profile *profile, struct stack_namer **namer);
void stack_namer_free(struct stack_namer *namer);
DEFINE_AUTO(stack_namer)

/* Goes on with the rows of another profile. A function that was met before keeps its id. */
MUST_CHECK int stack_namer_use(struct stack_namer *namer, const struct profile *profile);

/*
 * Appends the row's functions to `stack`: at least one, since they end at the row's own location.
 * Unnamed frames of one binary that follow each other become one.
 */
MUST_CHECK int stack_namer_append(struct stack_namer *namer, const struct profile_row *row,
                                  named_stack *stack);

/* Appends a frame called [NAME], like that of a binary's unnamed code. */
MUST_CHECK int stack_namer_append_mark(struct stack_namer *namer, const char *name,
                                       named_stack *stack);

uint32_t stack_namer_function_count(const struct stack_namer *namer);
const struct function *stack_namer_function(const struct stack_namer *namer, uint32_t id);
