/* Says in words what the top-down metrics show, and what to run next. */
#include "stat/metrics/metrics.h"

#include <math.h>

/* The parts of a share follow it. Names are the vendors', each between blanks. */
static const struct topdown_share {
    unsigned level;
    const char *names;
    const char *cause;
    const char *command;
} shares[] = {
    {1, " tma_frontend_bound frontend_bound frontend_stalled_cycles ", "fetching instructions",
     "record -g -e L1-icache-load-misses"},
    {2, " tma_fetch_latency tma_ifetch_latency frontend_bound_latency frontend_mem_bound ",
     "waiting for code", "record -g -e L1-icache-load-misses"},
    {2, " tma_fetch_bandwidth tma_ifetch_bandwidth frontend_bound_bandwidth frontend_core_bound ",
     "decoding too slowly", "record -g"},
    {1, " tma_bad_speculation bad_speculation ", "wrong guesses", "record -g -e branch-misses"},
    {2, " tma_branch_mispredicts bad_speculation_mispredicts ", "mispredicted branches",
     "record -g -e branch-misses"},
    {2, " tma_machine_clears bad_speculation_pipeline_restarts ",
     "restarts of the pipeline, as for data that threads share", "c2c record"},
    {1, " tma_backend_bound backend_bound backend_stalled_cycles ", "waiting for data or execution",
     "record -g -e cache-misses"},
    {2, " tma_memory_bound tma_resource_bound backend_bound_memory backend_mem_bound ",
     "for memory", "mem record"},
    {2, " tma_core_bound backend_bound_cpu backend_core_bound ",
     "for execution units and earlier results", "record -g"},
    {1, " tma_retiring retiring unstalled_cycles ", "the number of its instructions",
     "record -g -e instructions"},
    {2, " tma_heavy_operations retiring_microcode ", "complex ones", "record -g"},
    {2, " tma_light_operations retiring_fastpath ", "simple ones", "record -g -e instructions"},
    {1, " smt_contention ", "the other thread of its core", "record -g -a"},
};

struct topdown_finding {
    const char *metric; /* NULL if none has a value */
    double percent;
};

static const struct topdown_share *find_share(const char *name)
{
    size_t length = strlen(name);

    for (size_t i = 0; i < COUNT_OF(shares) && length; i++) {
        for (const char *at = shares[i].names; (at = strstr(at + 1, name));) {
            if (at[-1] == ' ' && at[length] == ' ')
                return &shares[i];
        }
    }
    return NULL;
}

/* The top-down metric whose kind of core and cgroup had the most time. */
static const struct metric *find_busiest(const struct metrics *metrics, const struct bucket *bucket)
{
    const struct metric *busiest = NULL;

    vec_each(metric, &metrics->instances) {
        if (find_share(metrics->definitions.items[metric->definition].name) &&
            (!busiest ||
             bucket->cells[metric->host].possible > bucket->cells[busiest->host].possible))
            busiest = metric;
    }
    return busiest;
}

/* Of level 1, or else of the parts of `whole`. Returns SIZE_MAX if there is none. */
static size_t find_largest(const struct topdown_finding *findings, size_t whole)
{
    size_t largest = SIZE_MAX;
    unsigned level = whole == SIZE_MAX ? 1 : 2;

    for (size_t i = whole + 1; i < COUNT_OF(shares) && shares[i].level >= level; i++) {
        if (shares[i].level == level && findings[i].metric &&
            (largest == SIZE_MAX || findings[i].percent > findings[largest].percent))
            largest = i;
    }
    return largest;
}

static void add_finding(struct text *out, const struct topdown_finding *findings, size_t index)
{
    text_printf(out, "%s (%s ", shares[index].cause, findings[index].metric);
    text_add_fixed(out, findings[index].percent, 0, 0);
    text_add(out, "%)");
}

void topdown_explain(struct metrics *metrics, const struct counts *counts,
                     const struct totals *totals, const char *target, struct text *out)
{
    const struct bucket *bucket = *totals->buckets.items;
    const struct metric *busiest = find_busiest(metrics, bucket);
    struct topdown_finding findings[COUNT_OF(shares)] = {0};
    const struct stat_event *events = counts->events.items;

    vec_each(metric, &metrics->instances) {
        const char *name = metrics->definitions.items[metric->definition].name;
        const struct topdown_share *share = find_share(name);

        if (!share || strcmp(metric->kind ?: "", busiest->kind ?: "") != 0 ||
            !stat_events_share_cgroup(&events[metric->host], &events[busiest->host]))
            continue;
        double percent = metric_evaluate(metrics, metric, counts, totals, bucket).value;
        if (!isnan(percent))
            findings[share - shares] = (struct topdown_finding){name, percent};
        else if (share->level == 1) /* it might have been the largest */
            return;
    }

    size_t whole = find_largest(findings, SIZE_MAX);
    if (whole == SIZE_MAX)
        return;
    size_t part = find_largest(findings, whole);
    text_add(out, " Bound by ");
    add_finding(out, findings, whole);
    if (part != SIZE_MAX) {
        text_add(out, ", mostly ");
        add_finding(out, findings, part);
    }
    if (busiest->kind) {
        text_add(out, " on ");
        text_add_name(out, busiest->kind);
    }
    if (events[busiest->host].cgroup) {
        text_add(out, " in the cgroup ");
        text_add_name(out, events[busiest->host].cgroup);
    }
    text_printf(out, ". Next: perk %s ", shares[part == SIZE_MAX ? whole : part].command);
    text_add_name(out, target);
    text_add_char(out, '\n');
}
