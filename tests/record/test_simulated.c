/* The recorder runs on the simulated PMU, whose descriptors it polls among its own. */
#include "record/recorder.h"
#include "support/meters.h"

#include <stdio.h>

enum {
    SAMPLE_COUNT = 25
};

static int gate[2]; /* the command runs until this is written to */

static int sample_then_poll(void *simulator, struct pollfd *fds, nfds_t count, int timeout_ms)
{
    static bool has_sampled;
    const uint64_t ip_tid_time_period[] = {0x1000, 1, 2, 3};
    int fd = perk_simulator_find(simulator, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, -1);

    for (int i = 0; i < SAMPLE_COUNT && !has_sampled; i++)
        assert_ok(perk_simulator_write_record(simulator, fd, PERF_RECORD_SAMPLE, 0,
                                              ip_tid_time_period, sizeof(ip_tid_time_period)));
    require(has_sampled || write(gate[1], "\n", 1) == 1);
    has_sampled = true;
    return perk_simulator_hooks(simulator)->poll(simulator, fds, count, timeout_ms);
}

TEST(simulated_samples_are_recorded)
{
    char path[] = "/tmp/perk-test-XXXXXX", script[64];
    AUTO_CLOSE int file = mkstemp(path);
    require(file >= 0 && pipe(gate) == 0);
    snprintf(script, sizeof(script), "read line </dev/fd/%d", gate[0]);

    struct perk_hooks hooks = *perk_simulator_hooks(*state);
    struct record_options options = {.output = path, .events = {(const char *[]){"cpu-clock"}, 1}};
    char *command[] = {(char[]){"sh"}, (char[]){"-c"}, script, NULL};
    struct record_result result;

    hooks.poll = sample_then_poll;
    assert_ok(perk_set_thread_hooks(&hooks));
    assert_ok(recorder_run(&options, command, -1, &result));
    assert_int_equal(result.samples, SAMPLE_COUNT);
    assert_int_equal(result.lost, 0);
    assert_int_equal(perk_simulator_find(*state, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, -1),
                     -ENOENT);
    unlink(path);
}

RUN_TESTS(simulated_test(simulated_samples_are_recorded))
