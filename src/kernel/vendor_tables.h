/* A vendor's tables of events and metrics for this processor, read from the user's files. */
#pragma once

#include "base/arena.h"
#include "kernel/sysfs.h"

/* Names a file or a folder of tables, for every command and for the library. */
#define VENDOR_TABLES_VARIABLE "PERK_EVENT_TABLES"

/* In these three, no string is NULL: one that the table leaves out is "". */
struct vendor_event {
    const char *name;  /* in lower case */
    const char *pmu;   /* a family of PMUs, as in uncore_imc; "" for the cores' */
    const char *terms; /* as in event=0xc0,umask=1,period=100003 */
    const char *scale_unit;
    const char *description;
    const char *long_description;
    const char *topic;
    const char *compat;             /* a regular expression for the PMU's identifier */
    const char *retirement_latency; /* the mean in cycles, for a metric's EVENT:R */
    bool is_deprecated;
    size_t order; /* in which it was read; of two with one name, the first counts */
};

struct vendor_metric {
    const char *name;
    const char *expression;
    const char *threshold;
    const char *groups;     /* as in TopdownL1;tma_L1_group */
    const char *scale_unit; /* as in 100% or 1MB/s */
    const char *description;
    const char *long_description;
    const char *pmu;         /* as in cpu_atom or uncore_imc; "" for the cores' */
    const char *constraint;  /* MetricConstraint, as in NO_GROUP_EVENTS */
    const char *no_group;    /* MetricgroupNoGroup: groups whose events are not to be grouped */
    const char *aggregation; /* AggregationMode: PerChip or PerCore */
    const char *file;        /* where it is from, for messages */
    size_t order;
};

struct vendor_metric_group {
    const char *name;
    const char *description;
};

/* Nothing changes them once they are loaded. */
struct vendor_tables {
    VEC(struct vendor_event) events;   /* by name, then by PMU */
    VEC(struct vendor_metric) metrics; /* likewise, and each once */
    VEC(struct vendor_metric_group) groups;
    const char *remark; /* why some may be missing, or NULL */
    struct arena strings;
};

/* For the `tables` of event_specs that are to ask no perf. */
extern const struct vendor_tables no_vendor_tables;

/*
 * `path` is a JSON file, which may be what `perf list --json` printed, or a folder of the kernel's
 * pmu-events: the top, an architecture's or a model's. If it is NULL, $PERK_EVENT_TABLES is taken.
 * Without that either, an installed perf is asked, which is slow: so do that only for a name that
 * is otherwise unknown. The tables are empty if there is none, or if the path is "".
 *
 * Events are parsed with them once `tables` of the event_specs points to them.
 */
MUST_CHECK int vendor_tables_load(const char *path, struct vendor_tables **tables);
void vendor_tables_free(struct vendor_tables *tables);
DEFINE_AUTO(vendor_tables)

/* Whether $PERK_EVENT_TABLES names any. */
bool vendor_tables_are_named(void);

/* The first event of that name, in any case, or NULL. */
const struct vendor_event *vendor_tables_find(const struct vendor_tables *tables, const char *name);

/* The same among those of one of this machine's PMUs. */
MUST_CHECK int vendor_tables_find_on(const struct vendor_tables *tables, const char *name,
                                     const char *pmu, const struct vendor_event **found);

/* Whether one of this machine's PMUs counts it: 1, 0 or a failure. */
MUST_CHECK int vendor_event_is_of(const struct vendor_event *event, const char *pmu);

/* A ScaleUnit is a factor and then a unit, as in 100% or 6.1E-5MiB. Either may be missing. */
MUST_CHECK int vendor_scale_parse(const char *text, double *scale, const char **unit);

/* Yields "" for a group that has none. */
const char *vendor_tables_describe_group(const struct vendor_tables *tables, const char *group);

/* As in GenuineIntel-6-8F-8, AuthenticAMD-25-11-1 or 0x00000000410fd4f0; "" if it is unknown. */
struct processor_id {
    char text[128];
};

/* $PERF_CPUID, as in perf, or else this machine's. */
struct processor_id processor_id_read(void);

/* `pattern` is as in a mapfile.csv, or in a metric's strcmp_cpuid_str(). */
bool processor_id_matches(const struct processor_id *id, const char *pattern);
