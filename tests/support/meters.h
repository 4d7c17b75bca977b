/* Meters for tests, on the kernel and on the simulator. */
#pragma once

#include "support/check.h"

#include <perk/perk.h>

#include <unistd.h>

static volatile uint32_t watched[2];

static inline void write_watched(int which, int times)
{
    for (int i = 0; i < times; i++)
        watched[which] = 1;
}

/* Skips the test if this user or machine cannot have the event. */
static inline void skip_if_refused(int result, struct perk_meter *meter)
{
    if (result == -EACCES || result == -EPERM || result == -ENOENT || result == -ENOSYS ||
        result == -ENODEV) {
        print_message("skipped: %s\n", perk_last_error());
        perk_meter_free(meter);
        skip();
    }
    assert_ok(result);
}

static inline struct perk_meter *open_meter(const char *events, const struct perk_target *target)
{
    struct perk_meter *meter;
    int result = perk_meter_new(events, &meter);
    skip_if_refused(result ?: perk_meter_open(meter, target), meter);
    return meter;
}

/* Counts the writes to watched[which], and samples them if `period` is not 0. */
static inline struct perf_event_attr watch(int which, uint64_t period)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = 2, /* HW_BREAKPOINT_W */
        .bp_addr = (uintptr_t)&watched[which],
        .bp_len = sizeof(watched[0]),
        .sample_period = period,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

static inline struct perk_meter *open_attrs(const struct perf_event_attr *attrs, size_t count,
                                            unsigned flags, const struct perk_target *target)
{
    struct perk_meter *meter;
    assert_ok(perk_meter_new(NULL, &meter));
    for (size_t i = 0; i < count; i++)
        assert_ok(perk_meter_add_attr(meter, &attrs[i], i ? flags : 0));
    skip_if_refused(perk_meter_open(meter, target), meter);
    return meter;
}

static inline struct perk_meter *open_attr(struct perf_event_attr attr)
{
    return open_attrs(&attr, 1, 0, NULL);
}

static inline struct perk_count count_of(struct perk_meter *meter, size_t event)
{
    struct perk_count counts[8];
    assert_ok(perk_meter_read(meter, counts, COUNT_OF(counts)));
    return counts[event];
}

/* The smallest ring. */
static inline struct perk_ring *map_one_page(struct perk_counter *counter)
{
    struct perk_ring_options options = {sizeof(options), .data_size = 1};
    struct perk_ring *ring;
    assert_ok(perk_counter_map(counter, &options, &ring));
    return ring;
}

/* Reads all there is, and returns how many were samples. */
static inline int drain_samples(struct perk_ring *ring)
{
    const struct perf_event_header *record;
    int samples = 0, result;

    while ((result = perk_ring_read(ring, &record, 1)) > 0)
        samples += record->type == PERF_RECORD_SAMPLE;
    assert_ok(result);
    return samples;
}

/* Fixtures that make *state a simulator, with its hooks set. */
static inline int start_simulator(void **state)
{
    struct perk_simulator *simulator;
    TRY(perk_simulator_new(&simulator));
    *state = simulator;
    return perk_set_thread_hooks(perk_simulator_hooks(simulator));
}

static inline int stop_simulator(void **state)
{
    perk_clear_thread_hooks();
    perk_simulator_free(*state);
    return 0;
}

#define simulated_test(name) cmocka_unit_test_setup_teardown(name, start_simulator, stop_simulator)
