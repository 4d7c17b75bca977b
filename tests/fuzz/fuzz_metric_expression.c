/* Compiles the input as a metric's formula. Pruning it must not change its value. */
#include "stat/metrics/expression.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int number_event(void *context, const char *name, uint32_t *event)
{
    (void)context;
    *event = (uint32_t)strlen(name) - 1;
    return 0;
}

static int answer(void *context, enum expression_question question, const char *name, double *value)
{
    (void)context;
    (void)question;
    *value = (double)(strlen(name) % 2);
    return 0;
}

static double run(struct expression *expression, uint32_t result)
{
    vec_each(step, &expression->steps) {
        if (expression_step_has_event(step))
            step->value = step->event;
    }
    expression_run(expression);
    return expression->steps.items[result].value;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(expression_release) struct expression expression = {0};
    struct expression_scope scope = {.number_event = number_event, .answer = answer};
    AUTO_FREE char *text = mem_strndup((const char *)data, size);
    uint32_t result;

    if (!text || expression_compile(&expression, text, &scope, &result) < 0)
        return 0;
    double whole = run(&expression, result);
    if (expression_prune(&expression, &result, 1) == 0 && run(&expression, result) != whole &&
        !isnan(whole))
        abort();
    return 0;
}
