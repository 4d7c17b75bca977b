#include "stat/metric_catalog.h"

#include "stat/metrics/built_in.h"

static const char *const group_descriptions[][2] = {
    {"Caches", "Miss rates of the caches"},
    {"Default", "The figures of a plain 'stat'"},
    {"Default2", "Those that -d adds"},
    {"Default3", "Those that -dd adds"},
    {"Default4", "Those that -ddd adds"},
    {"PipelineL1", "AMD's name for TopdownL1"},
    {"PipelineL2", "AMD's name for TopdownL2"},
    {"Stalls", "Cycles in which the frontend or the backend stalled"},
    {"TopdownL1", "What the pipeline's slots were spent on"},
    {"TopdownL2", "The parts of each share of TopdownL1"},
    {"smi", "The cost of system management interrupts"},
    {"transaction", "Transactional memory"},
};

static bool has_metric(const struct vendor_tables *tables, const char *name)
{
    vec_each(metric, &tables->metrics) {
        if (!strcmp(metric->name, name))
            return true;
    }
    return false;
}

static int compare_metrics(const void *a, const void *b)
{
    const struct vendor_metric *x = a, *y = b;
    return strcmp(x->name, y->name) ?: strcmp(x->pmu, y->pmu);
}

int metric_catalog_load(struct metric_catalog *catalog, const struct vendor_tables *tables)
{
    AUTO_METRIC_CATALOG struct metric_catalog built_in = {0};
    struct processor_id id = processor_id_read();

    TRY(built_in_add_metrics(&built_in, &id));
    vec_each(metric, &built_in.metrics) {
        if (*metric->description && !(tables && has_metric(tables, metric->name)))
            TRY(vec_push(&catalog->metrics, *metric));
    }
    for (size_t i = 0; tables && i < tables->metrics.count; i++)
        TRY(vec_push(&catalog->metrics, tables->metrics.items[i]));
    vec_sort(&catalog->metrics, compare_metrics);
    return 0;
}

void metric_catalog_release(struct metric_catalog *catalog)
{
    vec_release(&catalog->metrics);
}

const char *metric_catalog_describe_group(const struct vendor_tables *tables, const char *group)
{
    const char *description = tables ? vendor_tables_describe_group(tables, group) : "";

    for (size_t i = 0; i < COUNT_OF(group_descriptions) && !*description; i++) {
        if (!strcmp(group_descriptions[i][0], group))
            description = group_descriptions[i][1];
    }
    return description;
}
