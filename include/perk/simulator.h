/*
 * A simulated PMU: hooks that stand in for the kernel, so that code which measures can be tested
 * on any machine, with exact results. No event reaches the kernel.
 *
 * An event opens if it has been described, if its PMU has, or if it is a software event. Any other
 * fails with ENOENT. An attr or a group that the kernel would refuse fails with the kernel's error.
 * An event with enable_on_exec starts enabled.
 *
 * Threads: any number may use a simulator at once.
 */
#ifndef PERK_SIMULATOR_H
#define PERK_SIMULATOR_H

#include <perk/hooks.h>

PERK_BEGIN_DECLARATIONS

struct perk_simulator;

/* On failure *simulator is NULL. */
PERK_API int perk_simulator_new(struct perk_simulator **simulator);

/* Close its counters first, and take its hooks off every thread. Accepts NULL. */
PERK_API void perk_simulator_free(struct perk_simulator *simulator);

/* For perk_set_thread_hooks(). `user` is the simulator; a mock can wrap a copy of the table. */
PERK_API const struct perk_hooks *perk_simulator_hooks(struct perk_simulator *simulator);

/*
 * Gives the simulator the PMUs of a processor with `cpu_count` CPUs, from 2 to 4096: its counters,
 * events and driver's rules. Where it has two kinds of core, each has half of the CPUs, and a
 * thread spends as long on each CPU. Cycles happen 3e9 times a second, instructions 6e9, branches
 * 1e9 and their misses 1e7. Describing a generic event changes it on every kind of core.
 */
PERK_API int perk_simulator_add_model(struct perk_simulator *simulator, const char *name,
                                      unsigned cpu_count);

/* From index 0 on, until NULL: "skylake-server", "alder-lake" and so on. */
PERK_API const char *perk_simulator_model_name(size_t index);

/*
 * Which processor the model is, or NULL without one: "GenuineIntel-6-8F-8", or the first core's
 * MIDR on Arm. With PERF_CPUID set to that, libperk and perf take its tables of events and metrics.
 */
PERK_API const char *perk_simulator_cpuid(struct perk_simulator *simulator);

/*
 * Writes what /sys would say of the model's PMUs and CPUs into a new or empty folder. With
 * SYSFS_PATH set to that, libperk and perf find the model's events by name.
 */
PERK_API int perk_simulator_write_sysfs(struct perk_simulator *simulator, const char *folder);

/* From now on, what a Linux of this release lacks is refused. At first it lacks nothing. */
PERK_API void perk_simulator_set_kernel(struct perk_simulator *simulator, unsigned major,
                                        unsigned minor);

/* From now on the caller has no privilege, and kernel.perf_event_paranoid is `level`. */
PERK_API void perk_simulator_set_paranoid(struct perk_simulator *simulator, int level);

/* Whose rules a PMU follows, on precision, exclude bits, kinds of branches and groups. */
enum perk_simulated_driver {
    PERK_DRIVER_NONE, /* it takes any attr */
    PERK_DRIVER_INTEL,
    PERK_DRIVER_AMD,
    PERK_DRIVER_AMD_IBS,
    PERK_DRIVER_ARM,
    PERK_DRIVER_APPLE,
    PERK_DRIVER_UNCORE,
    PERK_DRIVER_ARM_SPE,
    PERK_DRIVER_CORESIGHT,
};

struct perk_simulated_pmu {
    size_t size;
    /*
     * Any attr.type, also a dynamic one. Hardware and cache events belong to the type in the upper
     * half of their config, as on hybrid CPUs, or else to PERF_TYPE_RAW. Without such a PMU, they
     * go to the first of Arm's or Apple's that has the CPU.
     */
    uint32_t type;
    /*
     * 0 for no limit. A larger group fails with EINVAL. If more events than this are open on one
     * target, they are multiplexed: pinned ones always run, and the others share what is left.
     */
    uint32_t counters;
    const char *cpus;     /* as in "0-3", or NULL for all. On others its events fail with ENOENT. */
    uint32_t driver;      /* an enum perk_simulated_driver */
    uint32_t max_precise; /* the highest precise_ip, with Intel's or AMD's driver */
};

PERK_API int perk_simulator_add_pmu(struct perk_simulator *simulator,
                                    const struct perk_simulated_pmu *pmu);

struct perk_simulated_event {
    size_t size;
    uint32_t type;
    int open_error; /* if not 0, opening it fails with this errno, such as EACCES */
    uint64_t config;
    uint64_t per_second; /* how often it happens as time passes */
    /* The share of the time, 0 to 1, in which its group cannot run, multiplexing aside. */
    double absence;
};

/* Describing an event again changes it from then on, also for counters that are open. */
PERK_API int perk_simulator_add_event(struct perk_simulator *simulator,
                                      const struct perk_simulated_event *event);

/* The event happens `count` times: each enabled counter of it goes up by exactly that. */
PERK_API void perk_simulator_count(struct perk_simulator *simulator, uint32_t type, uint64_t config,
                                   uint64_t count);

/* Time passes for every enabled counter. */
PERK_API void perk_simulator_advance(struct perk_simulator *simulator, uint64_t nanoseconds);

/*
 * For code that opens, measures and reads in one call: from now on this much time passes for an
 * enabled group just before its leader is read or disabled.
 */
PERK_API void perk_simulator_set_pace(struct perk_simulator *simulator, uint64_t nanoseconds);

/*
 * Lets `skip` calls of a hook through, then fails one with the errno `error`. `hook` is the name
 * of a member of struct perk_hooks, such as "read".
 */
PERK_API int perk_simulator_fail(struct perk_simulator *simulator, const char *hook, unsigned skip,
                                 int error);

/* The descriptor of the oldest open counter of an event on `cpu` (-1 for any), or -ENOENT. */
PERK_API int perk_simulator_find(struct perk_simulator *simulator, uint32_t type, uint64_t config,
                                 int cpu);

/*
 * Writes a record to the ring of the counter `fd` as the kernel would, forward or backward, and
 * wakes poll. `body` follows the header; the simulator pads it to 8 bytes and, except for samples,
 * adds the sample_id. If the ring is full or paused, the record is counted as lost, and a
 * PERF_RECORD_LOST comes before the next one.
 */
PERK_API int perk_simulator_write_record(struct perk_simulator *simulator, int fd, uint32_t type,
                                         uint16_t misc, const void *body, size_t size);

/*
 * Writes to the AUX area of the counter `fd`, unless that is disabled. A read-only area is
 * overwritten, and its aux_head wraps to 0 as Intel PT's does. Any other takes what fits, and a
 * PERF_RECORD_AUX says how much. If that was not all, it has PERF_AUX_FLAG_TRUNCATED and the
 * counter is disabled. If nothing fits, the counter is disabled without a record.
 *
 * With SPE's or CoreSight's driver, the head of a read-only area never wraps, and a record with
 * PERF_AUX_FLAG_OVERWRITE gives it. On a model with TRBE, records have the flag of the raw format.
 */
PERK_API int perk_simulator_write_aux(struct perk_simulator *simulator, int fd, const void *bytes,
                                      size_t size);

/* The measured tasks exit: poll reports POLLHUP for every counter that is open. */
PERK_API void perk_simulator_hang_up(struct perk_simulator *simulator);

PERK_END_DECLARATIONS

#endif
