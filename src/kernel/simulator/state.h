/* What a simulator knows. Every function here expects its lock to be held. */
#pragma once

#include "kernel/generic_events.h"

#include <perk/simulator.h>

#include <pthread.h>

#define RELEASE(major, minor) ((major) << 16 | (minor))
#define NO_PMU UINT32_MAX

enum {
    FIXED_COUNTER_COUNT = 4
};

enum pmu_reach {
    ON_ALL_CPUS,
    ON_LISTED_CPUS, /* all, and sysfs says so */
    ON_MASKED_CPUS, /* the same, in the file that an uncore PMU has */
    ON_FIRST_HALF,
    ON_SECOND_HALF,
    ON_FIRST_CPU,
};

struct pmu_model {
    const char *name;
    uint32_t type;
    enum pmu_reach reach;
    enum perk_simulated_driver driver;
    uint32_t counters;
    uint32_t max_precise;
    uint64_t codes[PERF_COUNT_HW_MAX];       /* of the generic events, or 0 for one that it lacks */
    uint64_t fixed[FIXED_COUNTER_COUNT];     /* the codes that have a counter of their own */
    uint8_t caches[PERF_COUNT_HW_CACHE_MAX]; /* bit 2 * operation + result, for those it has */
    /* In sysfs, as "PATH=LINE PATH=LINE". With "6.14:" before it, a file came with that Linux. */
    const char *files;
    const char *cpu_files; /* in a folder for each CPU, or NULL */
    const char *cpuid;     /* of a core, as in PERF_CPUID */
};

/* Yields `list`, as in "0-3". */
const char *pmu_reach_list(enum pmu_reach reach, unsigned cpu_count, char list[32]);

struct simulated_pmu {
    uint32_t type;
    uint32_t counters;
    struct cpu_list cpus;
    uint32_t driver;
    uint32_t max_precise;
    const struct pmu_model *model; /* or NULL */
};

struct simulated_area {
    uint8_t *bytes; /* NULL while it is not mapped */
    uint64_t size;
    bool overwrites;
};

struct simulated_ring {
    struct perf_event_mmap_page *control; /* NULL while it is not mapped */
    struct simulated_area data;
    struct simulated_area aux;
    uint64_t unreported_lost;
    bool is_paused;
};

struct simulated_counter {
    int fd; /* an eventfd, so that the real poll can wait for it among other descriptors */
    struct perf_event_attr attr;
    pid_t pid;
    int cpu;
    uint64_t id;
    uint32_t pmu_type;                /* or NO_PMU */
    uint64_t code;                    /* its PMU's own, also for a generic event */
    struct generic_code generic;      /* also for an event with a PMU's own code */
    unsigned own_counter;             /* a bit for the fixed counter that it can use, or 0 */
    struct simulated_counter *leader; /* itself, outside a group */
    struct simulated_counter *output; /* whose ring it writes to */
    struct simulated_ring ring;
    uint64_t value;
    uint64_t time_enabled;
    uint64_t time_running;
    uint64_t lost;
    uint32_t bpf_program; /* 0 for none */
    bool is_enabled;
    bool has_hung_up;
};

struct planned_failure {
    const char *hook;
    unsigned skip;
    int error;
};

struct perk_simulator {
    pthread_mutex_t lock;
    struct perk_hooks hooks;
    VEC(struct simulated_pmu) pmus;
    VEC(struct perk_simulated_event) events;
    VEC(struct simulated_counter *) counters; /* oldest first */
    VEC(struct planned_failure) failures;
    uint64_t last_id;
    uint64_t now;
    uint64_t pace;
    unsigned release;   /* of the kernel */
    unsigned cpu_count; /* 0 without a model */
    int paranoid;
    bool lacks_privilege;
};

/* The counters that some events of one PMU need at once. */
struct counter_demand {
    unsigned own_counters;
    uint32_t general;
};

static inline void counter_demand_add(struct counter_demand *demand,
                                      const struct simulated_counter *counter)
{
    demand->general += !(counter->own_counter & ~demand->own_counters);
    demand->own_counters |= counter->own_counter;
}

static inline void simulator_unlock(struct perk_simulator **simulator)
{
    pthread_mutex_unlock(&(*simulator)->lock);
}

/* Holds the lock until the scope ends. */
#define SIMULATOR_LOCK(simulator) \
    CLEANUP(simulator_unlock)     \
    struct perk_simulator *locked = (pthread_mutex_lock(&(simulator)->lock), (simulator))

static inline bool simulated_is_counting(const struct simulated_counter *counter)
{
    return counter->is_enabled && counter->leader->is_enabled;
}

/* These return NULL if there is none. */
struct simulated_counter *simulator_counter(const struct perk_simulator *simulator, int fd);
const struct simulated_pmu *simulator_pmu(const struct perk_simulator *simulator, uint32_t type);
struct perk_simulated_event *simulator_event(const struct perk_simulator *simulator, uint32_t type,
                                             uint64_t config);
const struct perk_simulated_event *simulator_script(const struct perk_simulator *simulator,
                                                    const struct simulated_counter *counter);

/* This one takes the lock. */
MUST_CHECK int simulator_add_pmu(struct perk_simulator *simulator,
                                 const struct perk_simulated_pmu *pmu,
                                 const struct pmu_model *model);

/* Returns the error that the kernel would, or else finds the counter's PMU. Sets no message. */
MUST_CHECK int simulator_admit(const struct perk_simulator *simulator,
                               struct simulated_counter *counter, unsigned long flags);

void simulator_advance_group(struct perk_simulator *simulator,
                             const struct simulated_counter *leader, uint64_t nanoseconds);

/* Without its `user`. */
extern const struct perk_hooks simulator_hooks;

int simulated_map(struct simulated_counter *counter, size_t size, int protection, uint64_t offset,
                  void **address);
