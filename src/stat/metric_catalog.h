/* The metrics that `stat -M` knows: those built in for a processor, and those of its tables. */
#pragma once

#include "kernel/vendor_tables.h"

/* A zeroed one is empty. Its strings are static, or belong to the tables. */
struct metric_catalog {
    VEC(struct vendor_metric) metrics;
};

#define AUTO_METRIC_CATALOG CLEANUP(metric_catalog_release)

/*
 * For a listing: the metrics of `tables`, which may be NULL, and those built in for this processor
 * that have other names. They are sorted by name, then by PMU. A built-in one has "" as its `file`.
 */
MUST_CHECK int metric_catalog_load(struct metric_catalog *catalog,
                                   const struct vendor_tables *tables);
void metric_catalog_release(struct metric_catalog *catalog);

/* Yields "" for a group that has no description. `tables` may be NULL. */
const char *metric_catalog_describe_group(const struct vendor_tables *tables, const char *group);
