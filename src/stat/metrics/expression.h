/* perf's language for metrics, compiled once into a list of steps. */
#pragma once

#include "base/vec.h"

/* Recordings hold these numbers, so a new one goes last. */
enum expression_operation {
    EXPRESSION_NUMBER,
    EXPRESSION_COUNT, /* this and the next two ask about an event */
    EXPRESSION_SOURCE_COUNT,
    EXPRESSION_AGGR_NR,
    EXPRESSION_NEGATE,
    EXPRESSION_OR,
    EXPRESSION_XOR,
    EXPRESSION_AND,
    EXPRESSION_LESS,
    EXPRESSION_GREATER,
    EXPRESSION_ADD,
    EXPRESSION_SUBTRACT,
    EXPRESSION_MULTIPLY,
    EXPRESSION_DIVIDE,
    EXPRESSION_REMAINDER,
    EXPRESSION_D_RATIO,
    EXPRESSION_MIN,
    EXPRESSION_MAX,
    EXPRESSION_IF, /* of the condition, the value if it holds, and the other */
    EXPRESSION_OPERATION_COUNT,
};

struct expression_step {
    enum expression_operation operation;
    uint32_t event;        /* the number that the scope gave it */
    uint32_t arguments[3]; /* earlier steps */
    double value;          /* a number's, or else that of the latest run */
};

/* It can hold several formulas, which then share steps. A zeroed one is empty. */
struct expression {
    VEC(struct expression_step) steps;
};

enum expression_question {
    QUESTION_LITERAL, /* the name lacks its '#' */
    QUESTION_HAS_EVENT,
    QUESTION_CPUID,
};

/* What names mean. They arrive without their backslashes. Each call yields a negative errno. */
struct expression_scope {
    /* Yields 1 and the step of the metric with that name, or 0 for an event. May be NULL. */
    int (*find_metric)(void *context, const char *name, uint32_t *step);
    int (*number_event)(void *context, const char *name, uint32_t *event);
    int (*answer)(void *context, enum expression_question question, const char *name,
                  double *value);
    void *context;
    unsigned parameter; /* takes the place of '?' in names */
    unsigned depth;     /* start with 0; it bounds the nesting, also through other metrics */
};

/* Appends the steps of `text`, and gives the one that has its result. A failure names the place. */
MUST_CHECK int expression_compile(struct expression *expression, const char *text,
                                  struct expression_scope *scope, uint32_t *result);

/* Drops the steps that none of `results` needs, and renumbers those. */
MUST_CHECK int expression_prune(struct expression *expression, uint32_t *results, size_t count);

/* Sets `is_needed` of each step that step `result` is made from, and of itself. */
void expression_mark_needed(const struct expression *expression, uint32_t result, bool *is_needed);

/* Sets the value of every step. The caller has set it for those that ask about an event. */
void expression_run(struct expression *expression);

/* How many of its `arguments` a step with this operation uses. */
unsigned expression_arity(enum expression_operation operation);

static inline bool expression_step_has_event(const struct expression_step *step)
{
    return step->operation >= EXPRESSION_COUNT && step->operation <= EXPRESSION_AGGR_NR;
}

/* For the parser: appends a step, or gives one that has the same value whatever the counts are. */
MUST_CHECK int expression_add(struct expression *expression, struct expression_step step,
                              uint32_t *result);

void expression_release(struct expression *expression);
