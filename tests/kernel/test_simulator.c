#include "base/clock.h"
#include "base/pool.h"
#include "kernel/policy.h"
#include "support/meters.h"

static void add_pmu(void *simulator, uint32_t type, uint32_t counters, const char *cpus)
{
    struct perk_simulated_pmu pmu = {sizeof(pmu), type, counters, cpus};
    assert_ok(perk_simulator_add_pmu(simulator, &pmu));
}

static void add_event(void *simulator, struct perk_simulated_event event)
{
    event.size = sizeof(event);
    assert_ok(perk_simulator_add_event(simulator, &event));
}

static struct perf_event_attr timed(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = type,
                                    .config = config,
                                    .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                   PERF_FORMAT_TOTAL_TIME_RUNNING};
}

static int try_open(const struct perf_event_attr *attrs, size_t count)
{
    struct perk_meter *meter;
    assert_ok(perk_meter_new(NULL, &meter));
    for (size_t i = 0; i < count; i++)
        assert_ok(perk_meter_add_attr(meter, &attrs[i], i ? PERK_METER_JOIN_GROUP : 0));
    int result = perk_meter_open(meter, NULL);
    perk_meter_free(meter);
    return result;
}

TEST(only_enabled_counters_count)
{
    struct perk_meter *meter = open_meter("{cs,faults}", NULL);

    perk_simulator_count(*state, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 100);
    assert_ok(perk_meter_enable(meter));
    perk_simulator_count(*state, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 7);
    assert_ok(perk_meter_disable(meter));
    perk_simulator_count(*state, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 100);
    assert_int_equal(count_of(meter, 0).value, 0);
    assert_int_equal(count_of(meter, 1).value, 7);
    perk_meter_free(meter);
}

TEST(multiplexed_counts_are_scaled)
{
    struct perf_event_attr attrs[5];
    for (size_t i = 0; i < COUNT_OF(attrs); i++) {
        attrs[i] = timed(PERF_TYPE_RAW, i);
        add_event(*state, (struct perk_simulated_event){
                              .type = PERF_TYPE_RAW, .config = i, .per_second = 1000});
    }
    attrs[0].pinned = 1;
    add_pmu(*state, PERF_TYPE_RAW, 2, NULL);
    struct perk_meter *meter = open_attrs(attrs, COUNT_OF(attrs), 0, NULL);

    perk_simulator_advance(*state, NS_PER_SECOND);
    struct perk_count count = count_of(meter, 3);
    assert_int_equal(count.value, 250);
    assert_int_equal(count.scaled, 1000);
    assert_int_equal(count.time_running, NS_PER_SECOND / 4);
    assert_int_equal(count_of(meter, 0).value, 1000);
    perk_meter_free(meter);
}

TEST(a_thread_is_scaled_once_however_many_cpus_it_is_counted_on)
{
    double cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
    struct perf_event_attr attr = timed(PERF_TYPE_RAW, 0);
    struct perk_target each_cpu = {sizeof(each_cpu), .cpus = "all"};
    add_event(*state, (struct perk_simulated_event){.type = PERF_TYPE_RAW,
                                                    .per_second = NS_PER_SECOND,
                                                    .absence = 1 - 0.5 / cpus});
    struct perk_meter *machine = open_attrs(&attr, 1, 0, &each_cpu);
    each_cpu.threads = &(pid_t){0};
    each_cpu.thread_count = 1;
    struct perk_meter *thread = open_attrs(&attr, 1, 0, &each_cpu);

    uint64_t time = 1000 * (uint64_t)cpus;
    perk_simulator_advance(*state, time);
    assert_int_equal(count_of(thread, 0).value, time / 2);
    assert_int_equal(count_of(thread, 0).scaled, time);
    assert_int_equal(count_of(machine, 0).scaled, time * (uint64_t)cpus);
    perk_meter_free(machine);
    perk_meter_free(thread);
}

TEST(terms_choose_how_to_sample)
{
    struct perk_meter *meter = open_meter("cs/freq=99,overwrite,call-graph=fp/,faults", NULL);
    struct perf_event_attr attr;

    assert_ok(perk_meter_get_attr(meter, 0, &attr, sizeof(attr)));
    assert_true(attr.freq && attr.sample_freq == 99 && attr.write_backward);
    assert_true(attr.sample_type & PERF_SAMPLE_CALLCHAIN);
    assert_ok(perk_meter_get_attr(meter, 1, &attr, sizeof(attr)));
    assert_true(!attr.sample_period && !attr.sample_type);
    perk_meter_free(meter);
}

TEST(an_event_that_never_runs_has_no_estimate)
{
    add_event(*state, (struct perk_simulated_event){.per_second = 1000, .absence = 1});
    struct perk_meter *meter = open_attr(timed(PERF_TYPE_HARDWARE, 0));

    perk_simulator_set_pace(*state, 500);
    struct perk_count count = count_of(meter, 0);
    assert_true(count.time_enabled == 500 && !count.time_running && !count.scaled);
    perk_meter_free(meter);
}

TEST(a_group_must_fit_on_one_pmu)
{
    const uint64_t on_atom = UINT64_C(8) << 32;
    const struct perf_event_attr attrs[] = {timed(PERF_TYPE_HARDWARE, on_atom),
                                            timed(PERF_TYPE_RAW, 1), timed(PERF_TYPE_HARDWARE, 1),
                                            timed(PERF_TYPE_SOFTWARE, 1), timed(PERF_TYPE_RAW, 2)};
    add_pmu(*state, PERF_TYPE_RAW, 2, "0");
    add_pmu(*state, 8, 4, "1");

    assert_ok(try_open(attrs + 1, 3));
    assert_int_equal(try_open(attrs + 1, 4), -EINVAL);
    assert_int_equal(try_open(attrs, 2), -EINVAL);
}

TEST(a_missing_event_is_not_replaced_by_another)
{
    struct perf_event_attr cycles = timed(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    assert_fails(try_open(&cycles, 1), ENOENT, "no counter");
    add_event(*state, (struct perk_simulated_event){.open_error = EBUSY});
    assert_int_equal(try_open(&cycles, 1), -EBUSY);
}

TEST(a_failed_open_leaves_nothing_open)
{
    struct perk_meter *meter;

    /* Or perk would raise it, and try again. */
    policy_raise_file_limit();
    assert_fails(perk_simulator_fail(*state, "ioctl", 0, EIO), EINVAL, "no member");
    assert_ok(perk_simulator_fail(*state, "perf_event_open", 1, EMFILE));
    assert_ok(perk_meter_new("cs,faults", &meter));
    assert_fails(perk_meter_open(meter, NULL), EMFILE, "ulimit");
    assert_int_equal(
        perk_simulator_find(*state, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, -1),
        -ENOENT);
    assert_ok(perk_meter_open(meter, NULL));
    perk_meter_free(meter);
}

static void *enable(void *meter)
{
    return perk_meter_enable(meter) ? NULL : meter;
}

TEST(the_librarys_threads_get_the_hooks)
{
    struct perk_meter *meter = open_meter("cs", NULL);
    pthread_t thread;
    void *result;

    assert_ok(thread_start(&thread, enable, meter));
    pthread_join(thread, &result);
    assert_non_null(result);
    perk_simulator_advance(*state, 5);
    assert_int_equal(count_of(meter, 0).time_enabled, 5);
    perk_meter_free(meter);
}

RUN_TESTS(simulated_test(only_enabled_counters_count),
          simulated_test(multiplexed_counts_are_scaled),
          simulated_test(a_thread_is_scaled_once_however_many_cpus_it_is_counted_on),
          simulated_test(terms_choose_how_to_sample),
          simulated_test(an_event_that_never_runs_has_no_estimate),
          simulated_test(a_group_must_fit_on_one_pmu),
          simulated_test(a_missing_event_is_not_replaced_by_another),
          simulated_test(a_failed_open_leaves_nothing_open),
          simulated_test(the_librarys_threads_get_the_hooks))
