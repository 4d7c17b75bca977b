#include "stat/counts.h"

#include "base/clock.h"
#include "format/event.h"

int counts_add_events(struct counts *counts, struct event_specs *specs)
{
    vec_each(spec, &specs->list)
        TRY(vec_push(&counts->events, (struct stat_event){spec, generic_event_meant(spec)}));
    return 0;
}

void counts_release(struct counts *counts)
{
    vec_each(event, &counts->events) {
        vec_release(&event->readings);
        vec_release(&event->sites);
        vec_release(&event->metrics);
        expression_release(&event->plan.formulas);
    }
    vec_release(&counts->events);
    target_release(&counts->target);
}

const char *display_unit(const struct event_spec *spec)
{
    if (spec->unit)
        return spec->unit;
    if (spec->tool)
        return "ns";
    return attr_is_clock(&spec->attr) ? "msec" : "";
}

double display_scale(const struct event_spec *spec)
{
    return attr_is_clock(&spec->attr) ? 1 / (double)NS_PER_MS : spec->scale;
}

bool stat_event_is_blind(const struct stat_event *event)
{
    const struct perf_event_attr *attr = &event->spec->attr;
    bool is_of_scheduler =
        attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                             attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                             attr->config == PERF_COUNT_SW_CGROUP_SWITCHES);

    return event->is_narrowed && (attr->type == PERF_TYPE_TRACEPOINT || is_of_scheduler);
}
