/* What a simulator knows. Every function here expects its lock to be held. */
#pragma once

#include "kernel/cpus.h"

#include <perk/simulator.h>

#include <pthread.h>

struct simulated_pmu {
    uint32_t type;
    uint32_t counters;
    struct cpu_list cpus;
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
};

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
const struct simulated_pmu *simulator_pmu(const struct perk_simulator *simulator,
                                          const struct perf_event_attr *attr);
struct perk_simulated_event *simulator_event(const struct perk_simulator *simulator, uint32_t type,
                                             uint64_t config);

void simulator_advance_group(struct perk_simulator *simulator,
                             const struct simulated_counter *leader, uint64_t nanoseconds);

/* The hooks' names, ending with NULL, and the table without its `user`. */
extern const char *const simulator_hook_names[];
extern const struct perk_hooks simulator_hooks;

int simulated_map(struct simulated_counter *counter, size_t size, int protection, uint64_t offset,
                  void **address);
