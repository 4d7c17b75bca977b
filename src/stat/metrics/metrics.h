/*
 * Metrics, from their names to their values:
 *
 *     metrics_select -> metrics_add_events -> metrics_bind -> metric_evaluate
 *     definitions       groups to count       instances       for each line that is printed
 *
 * A recording, or a list of events that was given, skips the second step and is matched by name.
 */
#pragma once

#include "base/notify.h"
#include "base/text.h"
#include "format/header.h"
#include "kernel/sysfs.h"
#include "kernel/vendor_tables.h"
#include "stat/metrics/expression.h"
#include "stat/totals.h"

/* A zeroed member asks for nothing. */
struct metric_options {
    struct names requested; /* metrics and groups, each as in NAME or NAME:MODIFIERS */
    unsigned topdown_level;
    struct vendor_tables *tables; /* of --metric-file; they come before the built-in metrics */
    const char *pmu;              /* leaves out the metrics of other kinds of core */
    bool no_group;
    bool no_merge;
    bool no_threshold;
};

static inline bool metrics_are_requested(const struct metric_options *options)
{
    return options->requested.list.count || options->topdown_level;
}

/* Where the counts come from. */
struct metric_machine {
    const struct header *header;
    const struct event_specs *counted; /* NULL if the metrics are to add their own events */
    bool is_recorded;                  /* so sysfs does not describe it */
    bool counts_cpus;
    const struct cpu_list *cpus; /* those that it counts; empty for all */
};

#define NO_POSITION UINT32_MAX

/* An event that a formula names. */
struct metric_operand {
    const char *name;
    const char *syntax;   /* for event_specs_parse() */
    uint32_t position;    /* that of its events, once they are added */
    bool is_needed;       /* for the value, and not only for the threshold */
    bool is_wanted;       /* for either */
    bool is_elapsed_time; /* which is known without an event */
};

enum metric_result {
    RESULT_VALUE,
    RESULT_THRESHOLD, /* NaN if it has none */
    RESULT_COUNT,
};

struct metric_definition {
    const char *name;
    const char *label; /* with the unit, as it is printed */
    double scale;
    unsigned decimals;
    struct expression expression; /* its events are indexes of `operands` */
    uint32_t results[RESULT_COUNT];
    VEC(struct metric_operand) operands;

    bool wants_group;
    unsigned counter_count; /* how large a group may grow to take it in */
};

/* An operand is the sum of its inputs: an uncore event has one for each PMU. */
struct metric_input {
    uint32_t operand;
    uint32_t event;
};

/* A definition in one cgroup, on one kind of core. */
struct metric {
    uint32_t definition;
    uint32_t host;   /* the event on whose line it is shown */
    uint32_t column; /* of --metric-only */
    bool is_one_group;
    const char *kind; /* the PMU of its kind of core, or NULL */
    VEC(struct metric_input) inputs;
};

/* A zeroed one is empty. */
struct metrics {
    VEC(struct metric_definition) definitions;
    VEC(struct metric) instances;
    VEC(const char *) columns;  /* their titles */
    struct map columns_by_hash; /* each plus 1 */
    bool matches_names;
    bool explains_topdown;
    const struct vendor_tables *tables; /* NULL unless they were needed */
    struct vendor_tables *own_tables;
    struct arena strings;
};

/*
 * Compiles the metrics that `options` ask for, or else the common ratios. Of a group, those that
 * lack an event are left out, with a note.
 */
MUST_CHECK int metrics_select(struct metrics *metrics, const struct metric_options *options,
                              const struct metric_machine *machine,
                              const struct notifier *notifier);

/* Appends what they need, so that the events of each metric run together. */
MUST_CHECK int metrics_add_events(struct metrics *metrics, const struct metric_options *options,
                                  struct event_specs *specs);

/* Makes the instances, once the events are open. `merges_kinds` makes one for all kinds of core. */
MUST_CHECK int metrics_bind(struct metrics *metrics, struct counts *counts, bool merges_kinds);

/* Leaves `metric` empty, unless it fails. */
MUST_CHECK int metrics_add_instance(struct metrics *metrics, struct counts *counts,
                                    struct metric *metric);
void metrics_release(struct metrics *metrics);
void metric_definition_release(struct metric_definition *definition);

static inline void metric_release(struct metric *metric)
{
    vec_release(&metric->inputs);
}

struct metric_value {
    double value;     /* NaN if an event was not counted, or after a division by 0 */
    double threshold; /* 0 unless it is past that; NaN if that is not known */
    bool is_estimate; /* its events were counted at different times */
};

struct metric_value metric_evaluate(struct metrics *metrics, const struct metric *metric,
                                    const struct counts *counts, const struct totals *totals,
                                    const struct bucket *bucket);

/* The value of #NAME; NaN if the machine does not tell. */
MUST_CHECK int metric_literal(const struct metric_machine *machine, const char *name,
                              double *value);
struct processor_id metric_processor(const struct metric_machine *machine);

/* Whether an event that was counted can stand for the one that a formula calls `name`. */
bool metric_event_fits(const struct event_spec *spec, const char *name);

/* Whether it takes one of the few counters of a core. */
static inline bool spec_is_of_core(const struct event_spec *spec)
{
    return !spec->tool && !spec->is_uncore &&
           (generic_event_is_hardware(&spec->attr) || spec->core_type || spec->cpus.numbers.count);
}

/* The kind of an EVENT_UPDATE record that holds an instance: "PERKMET1". */
#define EVENT_UPDATE_METRIC UINT64_C(0x3154454d4b524550)

/* What follows the id of its host in such a record. */
void metric_encode(const struct metrics *metrics, const struct metric *metric, struct text *out);
MUST_CHECK int metric_decode(struct metrics *metrics, struct counts *counts, size_t host,
                             struct cursor *body);

/*
 * Adds a line on what bounds the program and how to find where, if the top-down metrics tell.
 * `totals` are not split. `target` is what to record, as in "-p 12".
 */
void topdown_explain(struct metrics *metrics, const struct counts *counts,
                     const struct totals *totals, const char *target, struct text *out);
