/* What follows from the counts: instructions per cycle, GHz, miss rates, events a second. */
#include "stat/layout.h"

#include "base/clock.h"
#include "format/event.h"
#include "stat/metrics/built_in.h"

#include <math.h>

/* A common metric, as it is shown beside an event that no metric asked for. */
static const struct ratio {
    const char *event;
    const char *metric;
    struct figure form; /* its value is the factor */
} ratios[] = {
    {"instructions", "insn_per_cycle", {"insn per cycle", 1, 2, " "}},
    {"instructions", "stalled_cycles_per_instruction", {"stalled cycles per insn", 1, 2, " "}},
    {"branch-misses", "branch_miss_rate", {"of all branches", 100, 2, "%"}},
    {"cache-misses", "cache_miss_rate", {"of all cache refs", 100, 3, " %"}},
    {"stalled-cycles-frontend", "frontend_cycles_idle", {"frontend cycles idle", 100, 2, "%"}},
    {"stalled-cycles-backend", "backend_cycles_idle", {"backend cycles idle", 100, 2, "%"}},
    {"L1-dcache-load-misses", "l1d_miss_rate", {"of all L1-dcache accesses", 100, 2, "%"}},
    {"L1-icache-load-misses", "l1i_miss_rate", {"of all L1-icache accesses", 100, 2, "%"}},
    {"LLC-load-misses", "llc_miss_rate", {"of all LL-cache accesses", 100, 2, "%"}},
    {"dTLB-load-misses", "dtlb_miss_rate", {"of all dTLB cache accesses", 100, 2, "%"}},
    {"iTLB-load-misses", "itlb_miss_rate", {"of all iTLB cache accesses", 100, 2, "%"}},
};

static const struct generic_code CYCLES = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES};

static struct generic_code code_of(const char *name)
{
    struct event_spec spec = {0};

    generic_event_find(name, &spec);
    return (struct generic_code){spec.attr.type, (uint32_t)spec.attr.config};
}

static bool is_event(const struct stat_event *event, struct generic_code wanted)
{
    return event->meant.type == wanted.type && event->meant.config == wanted.config;
}

/* Whether they watch the same code on the same kind of core. */
static bool are_comparable(const struct stat_event *a, const struct stat_event *b)
{
    const struct perf_event_attr *x = &a->spec->attr, *y = &b->spec->attr;

    return a->kinds == b->kinds && x->exclude_user == y->exclude_user &&
           x->exclude_kernel == y->exclude_kernel && x->exclude_hv == y->exclude_hv &&
           x->exclude_host == y->exclude_host && x->exclude_idle == y->exclude_idle &&
           stat_events_share_cgroup(a, b);
}

struct figure_planner {
    const struct counts *counts;
    uint32_t event;
};

/* Prefers a member of the event's own group, which ran at the same times. */
static int find_partner(void *context, const char *name, uint32_t *partner)
{
    const struct figure_planner *planner = context;
    const struct stat_event *events = planner->counts->events.items, *own = &events[planner->event];
    size_t count = planner->counts->events.count, leader = planner->event;
    struct generic_code wanted = code_of(name);

    while (events[leader].spec->is_member)
        leader--;
    *partner = is_event(own, wanted) ? planner->event : NO_EVENT;
    for (size_t step = 0; step < count && *partner == NO_EVENT; step++) {
        size_t other = (leader + step) % count;
        if (is_event(&events[other], wanted) && are_comparable(&events[other], own))
            *partner = (uint32_t)other;
    }
    return 0;
}

static uint32_t find_clock(const struct counts *counts, const struct stat_event *event)
{
    vec_each(other, &counts->events)
        if (attr_is_clock(&other->spec->attr) && stat_events_share_cgroup(event, other))
            return (uint32_t)(other - counts->events.items);
    return NO_EVENT;
}

int figures_plan(struct counts *counts, size_t event)
{
    struct stat_event *own = &counts->events.items[event];
    struct figure_planner planner = {counts, (uint32_t)event};
    struct expression_scope scope = {.number_event = find_partner, .context = &planner};
    struct figure_plan *plan = &own->plan;
    size_t found = 0;

    plan->clock = find_clock(counts, own);
    for (const struct ratio *ratio = ratios; ratio < ratios + COUNT_OF(ratios); ratio++) {
        if (!is_event(own, code_of(ratio->event)))
            continue;
        TRY(expression_compile(&plan->formulas, built_in_common_formula(ratio->metric), &scope,
                               &plan->results[found]));
        plan->ratios[found++] = ratio;
    }
    return 0;
}

static double mean_of(const struct bucket *bucket, uint32_t event)
{
    return event == NO_EVENT ? 0 : bucket->cells[event].values.mean;
}

static struct figure rate(double per_second)
{
    static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    size_t step = 0;

    for (; per_second > 1000 && step + 1 < COUNT_OF(units); step++)
        per_second /= 1000;
    return (struct figure){units[step], per_second, 3, ""};
}

static struct figure figure_over_time(const struct stat_event *event, const struct bucket *bucket,
                                      const struct count_cell *cell, double elapsed)
{
    double value = cell->values.mean;
    double busy = mean_of(bucket, event->plan.clock);

    if (attr_is_clock(&event->spec->attr) && elapsed > 0)
        return (struct figure){"CPUs utilized", value / elapsed, 3, ""};
    if (busy <= 0)
        return (struct figure){0};
    /* The clock also ran on the other kinds of core. */
    if (event->spec->core_type && cell->possible)
        busy = (double)cell->possible / (double)cell->values.count;
    if (is_event(event, CYCLES))
        return (struct figure){"GHz", value / busy, 3, ""};
    return rate(value * event->spec->scale * (double)NS_PER_SECOND / busy);
}

static struct figure ratio_figure(const struct figure_plan *plan, size_t index)
{
    struct figure figure = plan->ratios[index]->form;

    figure.value *= plan->formulas.steps.items[plan->results[index]].value;
    return isnan(figure.value) ? (struct figure){0} : figure;
}

size_t figures_derive(struct stat_event *event, const struct bucket *bucket,
                      const struct count_cell *cell, double elapsed, struct figure figures[2])
{
    struct figure_plan *plan = &event->plan;

    vec_each(step, &plan->formulas.steps) {
        if (expression_step_has_event(step))
            step->value = mean_of(bucket, step->event);
    }
    expression_run(&plan->formulas);
    figures[0] =
        plan->ratios[0] ? ratio_figure(plan, 0) : figure_over_time(event, bucket, cell, elapsed);
    figures[1] = plan->ratios[1] ? ratio_figure(plan, 1) : (struct figure){0};
    return figures[1].value > 0 ? 2 : 1;
}
