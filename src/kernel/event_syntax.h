/* Events as people write them, in perf's syntax: "cycles:u,{cpu/event=0x3c/,page-faults}". */
#pragma once

#include "base/notify.h"
#include "kernel/cpus.h"

#include <linux/perf_event.h>

enum {
    EVENT_CONFIG3_OFFSET = 128 /* in an attr; headers before Linux 6.3 end there */
};

/* What `stat` measures by itself. The kernel has no such events. */
enum event_tool {
    EVENT_TOOL_NONE,
    EVENT_TOOL_DURATION_TIME,
    EVENT_TOOL_USER_TIME,
    EVENT_TOOL_SYSTEM_TIME,
};

enum event_choice {
    EVENT_UNCHOSEN,
    EVENT_ON,
    EVENT_OFF,
};

/* What "/period=1000,call-graph=fp/" asks of a sampler, over its own options. 0 is not given. */
struct event_terms {
    uint64_t period;
    uint64_t frequency;
    uint64_t usual_period; /* a vendor's, which any other rate overrides */
    char *call_graph;
    uint64_t stack_size;
    uint64_t max_stack;
    enum event_choice time;
    enum event_choice inherit;
    enum event_choice overwrite;
    enum event_choice per_core; /* `stat -A` shows the sum of a core's CPUs */
    enum event_choice inlines;  /* whether a probe takes in the inlined copies of its function */
};

/*
 * An event that has been asked for. Opening it can change it to what the kernel allows.
 * It owns its strings, and each but `name` may be NULL.
 */
struct event_spec {
    union {
        struct perf_event_attr attr;
        uint64_t attr_words[EVENT_CONFIG3_OFFSET / sizeof(uint64_t) + 1];
    };
    char *name;
    enum event_tool tool;
    bool has_chosen_levels; /* u, k or h was given, so it must not be narrowed */
    bool wants_most_precise;
    bool is_unwound_live;    /* the recorder turns its stack copies into call chains */
    bool is_off_cpu;         /* the recorder turns its context switches into blocked time */
    bool is_wakeups;         /* and these end that time */
    bool samples_group;      /* S: a sample of the leader reads the whole group */
    bool is_trigger;         /* its samples ask for a snapshot, and are not recorded */
    bool is_stand_in;        /* is there for the sake of other events, and is not listed */
    bool takes_captures;     /* BPF writes to it, so it is opened once on each CPU, for all tasks */
    bool only_counts;        /* the PMU needs it in a group, and nobody wants its samples */
    uint32_t begin_distance; /* it ends the calls of the event so many before it, unless 0 */
    uint32_t position; /* among the events as written, of which one can stand for several PMUs */

    bool is_member;     /* of the group that the nearest earlier non-member leads */
    bool is_weak_group; /* W: if the group does not fit, its events may be opened apart */
    char *group_name;   /* on the leader of "NAME{...}" */

    char *written_name; /* if that stood for the events of several uncore PMUs */
    char *pmu;
    struct cpu_list cpus; /* where the PMU counts; empty for everywhere */
    bool is_uncore;       /* counts for a whole CPU of `cpus`, never for a task */
    uint32_t core_type;   /* the PMU's type if that is one of several kinds of core, else 0 */

    char *unit;
    double scale;     /* a count times this is in `unit`; the parser's default is 1 */
    bool is_snapshot; /* a level, not a running total */

    char *filter;            /* for PERF_EVENT_IOC_SET_FILTER */
    char *probe_path;        /* a uprobe's file or a kprobe's function, to which the attr points */
    char *tracepoint;        /* SYSTEM:NAME, whatever the event is called; a probe's first */
    VEC(uint64_t) probe_ids; /* the tracepoints that are opened for a probe, one for each site */
    bool is_kprobe;
    struct event_terms terms;
};

/* A zeroed one is empty. */
struct event_specs {
    VEC(struct event_spec) list;
    size_t latest; /* where the events of the latest event_specs_parse() start */
    uint32_t written_count;
    bool unwinds_stacks; /* set before parsing: probes are to leave return addresses alone */
    bool times_calls;    /* likewise: an entry skips inlined copies, and has parameters if it can */
    const struct notifier *notifier; /* likewise: hears what a glob leaves out; may be NULL */
    /* Likewise, and borrowed. If NULL, the default ones are loaded when a name needs them. */
    const struct vendor_tables *tables;
    struct vendor_tables *own_tables;
    struct probe_group *probes; /* NULL until there is a probe */
};

/* Appends the events of a comma-separated list; none if it fails. */
MUST_CHECK int event_specs_parse(struct event_specs *specs, const char *text);

/* Their counters are to be closed first. */
void event_specs_release(struct event_specs *specs);

/* Gives the events of the latest list a --filter, on top of any that they have. */
MUST_CHECK int event_specs_filter(struct event_specs *specs, const char *filter);

/* Appends an event that has only a name. The pointer holds until the next is added. */
MUST_CHECK int event_specs_add(struct event_specs *specs, const char *name,
                               struct event_spec **spec);
void event_specs_truncate(struct event_specs *specs, size_t count);

/* Replaces one of a spec's strings with a copy of `value`. */
MUST_CHECK int event_spec_set(char **field, const char *value);

/* The same, but takes `value`, which is NULL if its allocation failed. */
MUST_CHECK int event_spec_take(char **field, char *value);

/* Whether it is bound to AMD's IBS, as a precise event is on a machine that has that. */
bool event_spec_needs_ibs(const struct event_spec *spec);

/* The smallest published size that holds every field in use, config3 included. */
uint32_t event_spec_attr_size(const struct event_spec *spec);

/* How many counters make up the event in each place. */
static inline size_t event_spec_site_count(const struct event_spec *spec)
{
    return spec->probe_ids.count ?: 1;
}

/* The index of the event that leads the group of event `index`; its own if it is no member. */
static inline size_t event_specs_leader(const struct event_specs *specs, size_t index)
{
    while (specs->list.items[index].is_member)
        index--;
    return index;
}

/* How many events the group of `leader` has, with the leader. */
static inline size_t event_specs_group_size(const struct event_specs *specs, size_t leader)
{
    size_t end = leader + 1;
    while (end < specs->list.count && specs->list.items[end].is_member)
        end++;
    return end - leader;
}
