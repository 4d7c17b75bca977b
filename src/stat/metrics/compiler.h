/* Turns a metric of a table into a definition, with the metrics that it refers to worked in. */
#pragma once

#include "stat/metric_catalog.h"
#include "stat/metrics/metrics.h"

/* Whose metrics these are, and what they are for. */
struct metric_source {
    struct metrics *metrics;
    const struct metric_options *options;
    const struct metric_machine *machine;
    struct processor_id processor;
    const struct vendor_metric *items;
    size_t count;
    const struct metric_source *fallback; /* for names that it lacks; NULL for the built-in ones */
};

/*
 * Fills in a zeroed definition, which is to be released in any case. `modifiers` go to each event,
 * and `parameter` takes the place of '?'. Fails with ENOENT if the machine lacks an event.
 */
MUST_CHECK int metric_compile(const struct metric_source *source,
                              const struct vendor_metric *metric, const char *modifiers,
                              unsigned parameter, struct metric_definition *definition);

/* What this machine calls a kind of core's PMU: "cpu" if the other kinds are absent. */
const char *metric_local_pmu(const struct metric_machine *machine, const char *pmu);

static inline bool is_core_kind(const char *pmu)
{
    return starts_with(pmu, "cpu_");
}
