#include "stat/selection.h"

#include "kernel/intel_groups.h"

static const char DEFAULT_EVENTS[] = "task-clock,context-switches,cpu-migrations,page-faults,"
                                     "cycles,instructions,branches,branch-misses";

static const char *const detailed_events[SELECTION_MAX_DETAIL] = {
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    ("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
     "iTLB-load-misses"),
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

int selection_complete(struct event_specs *specs, unsigned detail)
{
    if (!specs->list.count)
        TRY(event_specs_parse(specs, DEFAULT_EVENTS));
    for (unsigned level = 0; level < detail && level < SELECTION_MAX_DETAIL; level++)
        TRY(event_specs_parse(specs, detailed_events[level]));
    return intel_groups_add_slots(specs, 0);
}

void selection_restrict(struct event_specs *specs, bool to_kernel)
{
    vec_each(spec, &specs->list) {
        if (spec->has_chosen_levels)
            continue;
        spec->attr.exclude_user = to_kernel;
        spec->attr.exclude_kernel = !to_kernel;
        spec->has_chosen_levels = true;
    }
}

bool selection_is_uncore(const struct event_specs *specs)
{
    vec_each(spec, &specs->list)
        if (!spec->is_uncore)
            return false;
    return specs->list.count > 0;
}
