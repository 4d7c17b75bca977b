/* The public flight recorder, on this process. */
#include "base/clock.h"
#include "base/memory.h"
#include "support/check.h"

#include <perk/recorder.h>

#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

static struct perk_recorder *start_or_skip(struct perk_recorder_options options)
{
    struct perk_recorder *recorder;

    options.size = sizeof(options);
    int result = perk_recorder_start(&options, &recorder);
    if (result == -EACCES || result == -EPERM || result == -ENOSYS)
        skip_because(perk_last_error());
    assert_ok(result);
    return recorder;
}

static void spin(void)
{
    uint64_t end = clock_now(CLOCK_THREAD_CPUTIME_ID) + 20 * NS_PER_MS;
    while (clock_now(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

/* Returns NULL if a snapshot fails. */
static void *take_snapshots(void *recorder)
{
    char path[] = "/tmp/perk-test-XXXXXX";
    AUTO_CLOSE int file = mkstemp(path);
    struct perk_snapshot snapshot = {sizeof(snapshot)};
    bool has_worked = file >= 0;

    for (int i = 0; i < 3 && has_worked; i++) {
        spin();
        has_worked = perk_recorder_snapshot(recorder, path, &snapshot) == 0 && snapshot.samples;
    }
    unlink(path);
    return has_worked ? recorder : NULL;
}

TEST(threads_take_snapshots_at_once_and_after_a_failure)
{
    for (uint32_t stacks = PERK_STACKS_NONE; stacks <= PERK_STACKS_UNWOUND; stacks++) {
        struct perk_recorder *recorder =
            start_or_skip((struct perk_recorder_options){.events = "cpu-clock",
                                                         .frequency = 1000,
                                                         .last_ns = 20 * NS_PER_SECOND,
                                                         .stacks = stacks});
        pthread_t other;
        void *other_result;

        spin();
        assert_fails(perk_recorder_snapshot(recorder, "/missing/x", NULL), ENOENT, "/missing/x");
        require(pthread_create(&other, NULL, take_snapshots, recorder) == 0);
        assert_non_null(take_snapshots(recorder));
        require(pthread_join(other, &other_result) == 0);
        assert_non_null(other_result);
        perk_recorder_stop(recorder);
    }
}

TEST(the_callers_priority_stays_as_it_was)
{
    int nice = getpriority(PRIO_PROCESS, 0), policy = sched_getscheduler(0);
    pid_t session = getsid(0);
    struct perk_recorder *recorder = start_or_skip(
        (struct perk_recorder_options){.events = "cpu-clock", .stacks = PERK_STACKS_UNWOUND});

    assert_int_equal(getpriority(PRIO_PROCESS, 0), nice);
    assert_non_null(take_snapshots(recorder));
    perk_recorder_stop(recorder);
    assert_int_equal(getpriority(PRIO_PROCESS, 0), nice);
    assert_int_equal(sched_getscheduler(0), policy);
    assert_int_equal(getsid(0), session);
}

TEST(no_sample_makes_no_file)
{
    struct perk_recorder *recorder =
        start_or_skip((struct perk_recorder_options){.events = "emulation-faults"});

    assert_fails(perk_recorder_snapshot(recorder, "/missing/x", NULL), ENODATA, "no sample");
    perk_recorder_stop(recorder);
}

TEST(unknown_options_are_refused)
{
    const struct perk_recorder_options options = {.size = sizeof(options), .stacks = 99};
    struct perk_recorder *recorder;

    assert_fails(perk_recorder_start(&options, &recorder), EINVAL, "unknown");

    const struct perk_recorder_options to_disk = {.size = sizeof(to_disk),
                                                  .events = "cpu-clock/no-overwrite/"};
    assert_fails(perk_recorder_start(&to_disk, &recorder), EINVAL, "no file of its own");
    assert_null(recorder);
}

RUN_TESTS(cmocka_unit_test(threads_take_snapshots_at_once_and_after_a_failure),
          cmocka_unit_test(the_callers_priority_stays_as_it_was),
          cmocka_unit_test(no_sample_makes_no_file), cmocka_unit_test(unknown_options_are_refused))
