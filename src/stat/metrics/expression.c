/* What the operations mean. NaN stands for a value that is not known, and follows perf's rules. */
#include "stat/metrics/expression.h"

#include <math.h>

unsigned expression_arity(enum expression_operation operation)
{
    if (operation < EXPRESSION_NEGATE)
        return 0;
    return operation == EXPRESSION_NEGATE ? 1 : operation == EXPRESSION_IF ? 3 : 2;
}

static bool is_true(double value)
{
    return isfinite(value) && value != 0;
}

static double apply(enum expression_operation operation, double a, double b, double c)
{
    bool are_known = isfinite(a) && isfinite(b);

    switch (operation) {
    case EXPRESSION_NEGATE:
        return -a;
    case EXPRESSION_OR:
        return is_true(a) || is_true(b) ? 1 : are_known ? 0 : NAN;
    case EXPRESSION_XOR:
        return are_known ? (double)(is_true(a) != is_true(b)) : NAN;
    case EXPRESSION_AND:
        return a == 0 || b == 0 ? 0 : are_known ? 1 : NAN;
    case EXPRESSION_LESS:
        return isunordered(a, b) ? NAN : (double)(a < b);
    case EXPRESSION_GREATER:
        return isunordered(a, b) ? NAN : (double)(a > b);
    case EXPRESSION_ADD:
        return a + b;
    case EXPRESSION_SUBTRACT:
        return a - b;
    case EXPRESSION_MULTIPLY:
        return a * b;
    case EXPRESSION_DIVIDE:
        return b == 0 ? NAN : a / b;
    case EXPRESSION_REMAINDER:
        return fmod(trunc(a), trunc(b));
    case EXPRESSION_D_RATIO:
        return b == 0 ? 0 : a / b;
    case EXPRESSION_MIN:
        return a < b ? a : b;
    case EXPRESSION_MAX:
        return a > b ? a : b;
    case EXPRESSION_IF:
        return a == 0 ? c : b;
    default:
        return NAN;
    }
}

/* An argument that is not used is step 0. */
static double compute(const struct expression_step *steps, const struct expression_step *step)
{
    const uint32_t *from = step->arguments;
    return apply(step->operation, steps[from[0]].value, steps[from[1]].value, steps[from[2]].value);
}

void expression_run(struct expression *expression)
{
    vec_each(step, &expression->steps) {
        if (expression_arity(step->operation))
            step->value = compute(expression->steps.items, step);
    }
}

/* Whether one argument that is a number settles the result, so that the other need not count. */
static bool is_settled_by(enum expression_operation operation, unsigned argument, double number)
{
    switch (operation) {
    case EXPRESSION_OR:
        return is_true(number);
    case EXPRESSION_AND:
        return number == 0;
    case EXPRESSION_DIVIDE:
    case EXPRESSION_D_RATIO:
        return argument == 1 && number == 0;
    default:
        return false;
    }
}

static bool is_constant(const struct expression_step *steps, const struct expression_step *step)
{
    unsigned arity = expression_arity(step->operation), numbers = 0;

    for (unsigned i = 0; i < arity; i++) {
        const struct expression_step *argument = &steps[step->arguments[i]];

        if (argument->operation != EXPRESSION_NUMBER)
            continue;
        if (is_settled_by(step->operation, i, argument->value))
            return true;
        numbers++;
    }
    return arity && numbers == arity;
}

int expression_add(struct expression *expression, struct expression_step step, uint32_t *result)
{
    const struct expression_step *steps = expression->steps.items;

    /* The events of the branch that is not taken may not even exist on this machine. */
    if (step.operation == EXPRESSION_IF && steps[*step.arguments].operation == EXPRESSION_NUMBER) {
        *result = step.arguments[steps[*step.arguments].value == 0 ? 2 : 1];
        return 0;
    }
    if (is_constant(steps, &step))
        step = (struct expression_step){EXPRESSION_NUMBER, .value = compute(steps, &step)};
    *result = (uint32_t)expression->steps.count;
    return vec_push(&expression->steps, step);
}

void expression_mark_needed(const struct expression *expression, uint32_t result, bool *is_needed)
{
    is_needed[result] = true;
    for (size_t i = result + 1; i--;) {
        const struct expression_step *step = &expression->steps.items[i];

        for (unsigned j = 0; is_needed[i] && j < expression_arity(step->operation); j++)
            is_needed[step->arguments[j]] = true;
    }
}

int expression_prune(struct expression *expression, uint32_t *results, size_t count)
{
    struct expression_step *steps = expression->steps.items;
    AUTO_FREE bool *is_needed = TRY_MEMORY(mem_zeroed(expression->steps.count, sizeof(bool)));
    AUTO_FREE uint32_t *moved = TRY_MEMORY(mem_zeroed(expression->steps.count, sizeof(uint32_t)));
    uint32_t kept = 0;

    for (size_t i = 0; i < count; i++)
        expression_mark_needed(expression, results[i], is_needed);
    for (size_t i = 0; i < expression->steps.count; i++) {
        if (!is_needed[i])
            continue;
        for (unsigned j = 0; j < expression_arity(steps[i].operation); j++)
            steps[i].arguments[j] = moved[steps[i].arguments[j]];
        moved[i] = kept;
        steps[kept++] = steps[i];
    }
    expression->steps.count = kept;
    for (size_t i = 0; i < count; i++)
        results[i] = moved[results[i]];
    return 0;
}

void expression_release(struct expression *expression)
{
    vec_release(&expression->steps);
}
