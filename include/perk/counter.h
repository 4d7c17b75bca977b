/*
 * A counter is one event of an open meter, on one thread or CPU: one descriptor. The meter owns it.
 *
 * Threads: see <perk/meter.h>.
 */
#ifndef PERK_COUNTER_H
#define PERK_COUNTER_H

#include <perk/meter.h>

PERK_BEGIN_DECLARATIONS

struct perk_counter;

/* An open event's counters are numbered from 0, by thread and then by CPU. NULL past the last. */
PERK_API struct perk_counter *perk_meter_counter(struct perk_meter *meter, size_t event,
                                                 size_t index);

/* For poll or epoll. Do not close it. */
PERK_API int perk_counter_fd(const struct perk_counter *counter);

/* Each is -1 for "any". The thread that opened the meter is 0. */
PERK_API pid_t perk_counter_thread(const struct perk_counter *counter);
PERK_API int perk_counter_cpu(const struct perk_counter *counter);

/* One system call, or none with rdpmc. -ENODATA if a pinned event has lost its place on the PMU. */
PERK_API int perk_counter_read(struct perk_counter *counter, struct perk_count *count);

/*
 * From now on the measured thread reads the counter without a system call, whenever the event is
 * on the PMU. Such a read leaves `lost` 0, and must not be made in a child after fork(). Its times
 * lag where the kernel does not publish its clock, as in many virtual machines.
 *
 * Fails with EOPNOTSUPP, and reads go on as before, unless this is a hardware event of the thread
 * that opened it, without `inherit` or a ring, and the kernel allows it. That is on x86, or on
 * arm64 with Linux 5.17, kernel.perf_user_access=1 and bit 1 of config1, as in "cycles/config1=2/".
 */
PERK_API int perk_counter_use_rdpmc(struct perk_counter *counter);

/* The ioctls, one call each; perf_event_open(2) has more. `flags` is 0 or PERF_IOC_FLAG_GROUP. */
PERK_API int perk_counter_enable(struct perk_counter *counter, unsigned flags);
PERK_API int perk_counter_disable(struct perk_counter *counter, unsigned flags);
PERK_API int perk_counter_reset(struct perk_counter *counter, unsigned flags);

/* Enables a sampling event for this many more overflows. */
PERK_API int perk_counter_refresh(struct perk_counter *counter, int overflows);

/* The new sample_period, or sample_freq if the attr has `freq`. */
PERK_API int perk_counter_set_period(struct perk_counter *counter, uint64_t period);

/* Sends its records to the ring of `output`, or with NULL to none. */
PERK_API int perk_counter_set_output(struct perk_counter *counter,
                                     const struct perk_counter *output);

/* A tracepoint's filter, or the address filter of a trace. */
PERK_API int perk_counter_set_filter(struct perk_counter *counter, const char *filter);

/* The id by which records name it. */
PERK_API int perk_counter_id(const struct perk_counter *counter, uint64_t *id);

PERK_API int perk_counter_set_bpf(struct perk_counter *counter, int program_fd);

/* While its ring is paused, records are counted as lost. */
PERK_API int perk_counter_pause_output(struct perk_counter *counter, int paused);

/*
 * Stores up to `capacity` ids of the BPF programs on its tracepoint, and returns how many there
 * are, which may be more.
 */
PERK_API int perk_counter_query_bpf(const struct perk_counter *counter, uint32_t *ids,
                                    uint32_t capacity);

/* Moves or changes a breakpoint. Start from perk_meter_get_attr(); `disabled` takes effect too. */
PERK_API int perk_counter_modify_attributes(struct perk_counter *counter,
                                            const struct perf_event_attr *attr);

PERK_END_DECLARATIONS

#endif
