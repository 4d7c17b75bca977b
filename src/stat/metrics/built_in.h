/* The metrics that need no tables, from the formulas that the vendors publish. */
#pragma once

#include "stat/metric_catalog.h"

/* Appends those of a processor. A step that only other formulas use has no description. */
MUST_CHECK int built_in_add_metrics(struct metric_catalog *catalog, const struct processor_id *id);

/* The formula of a metric that every processor has, or NULL. */
const char *built_in_common_formula(const char *name);

/* The raw code of an event that these formulas name, or 0. `pmu` is that of their metric. */
uint64_t built_in_event_code(const struct processor_id *id, const char *pmu, const char *name);

/* How many events can surely run at once, beside slots and its parts. 0 if that is not known. */
unsigned built_in_counter_count(const struct processor_id *id, const char *pmu);
