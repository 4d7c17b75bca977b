/* A metric in a recording. It is stored as compiled, so it reads the same on any machine. */
#include "stat/metrics/metrics.h"

#include "format/encode.h"

enum {
    METRIC_ONE_GROUP = 1,
    METRIC_OF_TOPDOWN = 2,
    OPERAND_NEEDED = 1,
    OPERAND_ELAPSED_TIME = 2,
    MOST_DECIMALS = 9,
};

static void encode_double(struct text *out, double value)
{
    text_add_bytes(out, &value, sizeof(value));
}

static void encode_name(struct text *out, const char *name)
{
    text_add_bytes(out, name, strlen(name) + 1);
}

static void encode_step(struct text *out, const struct expression_step *step)
{
    text_add_char(out, (char)step->operation);
    if (step->operation == EXPRESSION_NUMBER)
        encode_double(out, step->value);
    if (expression_step_has_event(step))
        encode_u32(out, step->event);
    for (unsigned i = 0; i < expression_arity(step->operation); i++)
        encode_u32(out, step->arguments[i]);
}

void metric_encode(const struct metrics *metrics, const struct metric *metric, struct text *out)
{
    const struct metric_definition *definition = &metrics->definitions.items[metric->definition];

    encode_name(out, definition->name);
    encode_name(out, definition->label);
    encode_name(out, metric->kind ?: "");
    encode_double(out, definition->scale);
    encode_u32(out, definition->decimals);
    encode_u32(out, (metric->is_one_group ? METRIC_ONE_GROUP : 0) |
                        (metrics->explains_topdown ? METRIC_OF_TOPDOWN : 0));
    encode_u32(out, (uint32_t)definition->operands.count);
    vec_each(operand, &definition->operands)
        encode_u32(out, (operand->is_needed ? OPERAND_NEEDED : 0) |
                            (operand->is_elapsed_time ? OPERAND_ELAPSED_TIME : 0));
    encode_u32(out, (uint32_t)definition->expression.steps.count);
    vec_each(step, &definition->expression.steps)
        encode_step(out, step);
    for (size_t i = 0; i < RESULT_COUNT; i++)
        encode_u32(out, definition->results[i]);
    encode_u32(out, (uint32_t)metric->inputs.count);
    vec_each(input, &metric->inputs) {
        encode_u32(out, input->operand);
        encode_u32(out, input->event);
    }
}

static double take_double(struct cursor *body)
{
    uint64_t bits = cursor_u64(body);
    double value;

    memcpy(&value, &bits, sizeof(value));
    return value;
}

/* One that is out of range spoils the cursor, as the end of the record does. */
static uint32_t take_index(struct cursor *body, size_t count)
{
    uint32_t index = cursor_u32(body);

    body->overrun |= index >= count;
    return index;
}

static int take_steps(struct metric_definition *definition, struct cursor *body)
{
    for (uint32_t count = cursor_u32(body), index = 0; index < count && !body->overrun; index++) {
        struct expression_step step = {cursor_u8(body)};

        body->overrun |= step.operation >= EXPRESSION_OPERATION_COUNT;
        if (step.operation == EXPRESSION_NUMBER)
            step.value = take_double(body);
        if (expression_step_has_event(&step))
            step.event = take_index(body, definition->operands.count);
        for (unsigned i = 0; i < expression_arity(step.operation); i++)
            step.arguments[i] = take_index(body, index);
        TRY(vec_push(&definition->expression.steps, step));
    }
    for (size_t i = 0; i < RESULT_COUNT; i++)
        definition->results[i] = take_index(body, definition->expression.steps.count);
    return 0;
}

int metric_decode(struct metrics *metrics, struct counts *counts, size_t host, struct cursor *body)
{
    CLEANUP(metric_release)
    struct metric metric = {(uint32_t)metrics->definitions.count, (uint32_t)host};

    TRY(vec_push(&metrics->definitions, (struct metric_definition){0}));
    struct metric_definition *definition = vec_last(&metrics->definitions);
    definition->name = TRY_MEMORY(arena_strdup(&metrics->strings, cursor_string(body)));
    definition->label = TRY_MEMORY(arena_strdup(&metrics->strings, cursor_string(body)));
    const char *kind = TRY_MEMORY(arena_strdup(&metrics->strings, cursor_string(body)));
    metric.kind = *kind ? kind : NULL;
    definition->scale = take_double(body);
    definition->decimals = take_index(body, MOST_DECIMALS + 1);

    uint32_t flags = cursor_u32(body);
    metric.is_one_group = flags & METRIC_ONE_GROUP;
    metrics->explains_topdown |= !!(flags & METRIC_OF_TOPDOWN);
    for (uint32_t left = cursor_u32(body); left && !body->overrun; left--) {
        flags = cursor_u32(body);
        TRY(vec_push(&definition->operands,
                     (struct metric_operand){.is_needed = flags & OPERAND_NEEDED,
                                             .is_elapsed_time = flags & OPERAND_ELAPSED_TIME}));
    }
    TRY(take_steps(definition, body));
    for (uint32_t left = cursor_u32(body); left && !body->overrun; left--) {
        uint32_t operand = take_index(body, definition->operands.count);
        uint32_t event = take_index(body, counts->events.count);
        TRY(vec_push(&metric.inputs, (struct metric_input){operand, event}));
    }
    if (body->overrun)
        return failure(EBADMSG, "a metric is damaged");
    return metrics_add_instance(metrics, counts, &metric);
}
