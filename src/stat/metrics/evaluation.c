/* Runs a metric's formula on the sums of one bucket. */
#include "stat/metrics/metrics.h"

#include "base/clock.h"

#include <math.h>

/* Counters are read one by one, so their times differ a little even if none had to wait. */
#define FULL_SHARE 0.99

struct metric_evaluation {
    const struct metric *metric;
    const struct counts *counts;
    const struct totals *totals;
    const struct bucket *bucket;
    uint64_t kind_time; /* spent on the metric's kind of core; UINT64_MAX if it has none */
};

struct operand_sum {
    double count; /* NaN unless all of it was counted */
    unsigned sources;
    unsigned places;
    bool took_turns;
};

static const struct count_cell *cell_of(const struct metric_evaluation *evaluation,
                                        const struct stat_event *event)
{
    const struct bucket *bucket = event->spec->tool ? evaluation->totals->tool_bucket : NULL;
    return &(bucket ?: evaluation->bucket)->cells[event->owner];
}

static uint64_t find_kind_time(const struct metric_evaluation *evaluation)
{
    vec_each(input, &evaluation->metric->inputs) {
        const struct stat_event *event = &evaluation->counts->events.items[input->event];
        const struct count_cell *cell = cell_of(evaluation, event);

        if (evaluation->metric->kind && event->spec->core_type && cell->enabled)
            return cell->possible;
    }
    return UINT64_MAX;
}

/* As in perf, a count is not scaled to its unit, but times are in seconds. */
static double weight_of(const struct metric_evaluation *evaluation, const struct event_spec *spec,
                        const struct count_cell *cell)
{
    if (spec->tool)
        return 1 / (double)NS_PER_SECOND;
    if (spec->core_type || spec->is_uncore || evaluation->kind_time >= cell->running)
        return 1;
    /* A clock, for one, also ran on the other kinds of core. */
    return (double)evaluation->kind_time / (double)cell->running;
}

/* The kernel's own events never wait, though in a cgroup their enabled time can be too long. */
static bool took_turns(const struct event_spec *spec, const struct count_cell *cell)
{
    return spec->attr.type != PERF_TYPE_SOFTWARE && spec->attr.type != PERF_TYPE_TRACEPOINT &&
           (double)cell->running < FULL_SHARE * (double)cell->possible;
}

static struct operand_sum sum_operand(const struct metric_evaluation *evaluation, uint32_t operand)
{
    struct operand_sum sum = {0};
    bool has_counted = false;

    vec_each(input, &evaluation->metric->inputs) {
        if (input->operand != operand)
            continue;

        const struct stat_event *event = &evaluation->counts->events.items[input->event];
        const struct count_cell *cell = cell_of(evaluation, event);
        sum.sources += event->readings.count > 0;
        if (event->owner != input->event) /* it is in the owner's sum */
            continue;
        sum.places += cell->places;
        sum.took_turns |= took_turns(event->spec, cell);
        /* A kind of core that had no time adds nothing, and one that got no counter is unknown. */
        if (!count_cell_absence(cell, event)) {
            sum.count += cell->values.mean * weight_of(evaluation, event->spec, cell);
            has_counted = true;
        } else if (cell->possible > cell->enabled / 100 || !event->readings.count) {
            sum.count = NAN;
        }
    }
    if (!has_counted)
        sum.count = NAN;
    return sum;
}

struct metric_value metric_evaluate(struct metrics *metrics, const struct metric *metric,
                                    const struct counts *counts, const struct totals *totals,
                                    const struct bucket *bucket)
{
    struct metric_definition *definition = &metrics->definitions.items[metric->definition];
    struct metric_evaluation evaluation = {metric, counts, totals, bucket};
    struct expression *expression = &definition->expression;
    bool is_estimate = false, lacks_value = false, lacks_threshold = false;

    evaluation.kind_time = find_kind_time(&evaluation);
    vec_each(step, &expression->steps) {
        if (!expression_step_has_event(step))
            continue;

        const struct metric_operand *operand = &definition->operands.items[step->event];
        struct operand_sum sum = sum_operand(&evaluation, step->event);
        if (operand->is_elapsed_time)
            sum.count = totals->elapsed.mean / (double)NS_PER_SECOND;
        step->value = step->operation == EXPRESSION_SOURCE_COUNT ? sum.sources
                      : step->operation == EXPRESSION_AGGR_NR    ? sum.places
                                                                 : sum.count;
        lacks_threshold |= isnan(sum.count);
        lacks_value |= operand->is_needed && isnan(sum.count);
        is_estimate |= operand->is_needed && sum.took_turns && !metric->is_one_group;
    }
    expression_run(expression);

    /* max() and its like would make a number of a count that is missing. */
    double value =
        expression->steps.items[definition->results[RESULT_VALUE]].value * definition->scale;
    double threshold = expression->steps.items[definition->results[RESULT_THRESHOLD]].value;
    if (lacks_value || !isfinite(value))
        return (struct metric_value){NAN, NAN};
    return (struct metric_value){value, lacks_threshold ? NAN : threshold, is_estimate};
}
