/* Which runs of records mean that a program went unmeasured. */
#include "format/encode.h"
#include "record/stage.h"
#include "session/dropped_programs.h"
#include "support/check.h"

enum {
    PID = 7,
    EXEC = PERF_RECORD_COMM,
    MAP = PERF_RECORD_MMAP,
    FORK = PERF_RECORD_FORK,
    EXIT = PERF_RECORD_EXIT,
    LOST = PERF_RECORD_LOST,
};

struct step {
    uint32_t type;
    uint64_t microseconds;
};

static void add_step(struct text *out, struct step step)
{
    size_t start = out->size;

    begin_record(out, step.type, step.type == EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);
    for (int i = 0; i < (step.type == EXEC ? 2 : 8); i++)
        encode_u32(out, PID);
    text_add_bytes(out, "/raised", 8);
    encode_u64(out, step.microseconds * 1000);
    encode_u64(out, 0); /* the CPU */
    assert_ok(text_status(out));
    end_record(out, start);
}

static uint64_t count_dropped(bool follows_tasks, const struct step *steps)
{
    struct perf_event_attr attr = {.size = sizeof(attr),
                                   .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
                                   .sample_id_all = 1,
                                   .mmap = 1,
                                   .enable_on_exec = follows_tasks};
    CLEANUP(dropped_programs_release) struct dropped_programs dropped = {0};
    CLEANUP(header_release) struct header header = {0};
    AUTO_TEXT struct text records = {0};
    struct event *event;

    assert_ok(header_add_event(&header, &attr, sizeof(attr), &event));
    for (; steps->type; steps++)
        add_step(&records, *steps);
    records_each(record, records.bytes, records.size) {
        assert_ok(dropped_programs_see(&dropped, &header, record));
        dropped_programs_end_round(&dropped);
    }
    return dropped_programs_finish(&dropped, &header).runs;
}

#define ON_TASKS(...) count_dropped(true, (struct step[]){__VA_ARGS__, {0}})
#define ON_CPUS(...) count_dropped(false, (struct step[]){__VA_ARGS__, {0}})

TEST(an_exit_before_any_mapping_is_a_drop)
{
    assert_int_equal(ON_TASKS({EXEC, 100}, {EXIT, 110}), 1);
    assert_int_equal(ON_TASKS({EXEC, 1}, {MAP, 50}, {EXEC, 100}, {EXIT, 5000}), 1);
    assert_int_equal(ON_TASKS({EXIT, 110}, {EXEC, 100}, {MAP, 50}), 1);
    assert_int_equal(ON_TASKS({EXEC, 1}, {EXIT, 9}, {FORK, 20}, {EXEC, 30}, {EXIT, 39}), 2);
    assert_int_equal(ON_TASKS({EXEC, 1}, {EXIT, 9}, {FORK, 20}, {MAP, 30}, {EXIT, 90}), 1);
}

TEST(other_runs_are_not)
{
    assert_int_equal(ON_TASKS({EXEC, 100}, {EXIT, 140}, {MAP, 120}), 0);
    assert_int_equal(ON_TASKS({FORK, 100}, {EXIT, 110}), 0);
    /* A thread's exec ends its leader first. */
    assert_int_equal(ON_TASKS({EXIT, 90}, {EXEC, 100}, {MAP, 200}, {EXIT, 900}), 0);
    /* The mappings were lost, made on another CPU, or made during a pause. */
    assert_int_equal(ON_TASKS({EXEC, 100}, {EXIT, 900}, {LOST, 5000}), 0);
    assert_int_equal(ON_CPUS({EXEC, 100}, {EXIT, 900}), 0);
    assert_int_equal(ON_TASKS({EXEC, 100}, {EXIT, 3000000}), 0);
    /* Whole CPUs go on measuring a set-id program. */
    assert_int_equal(ON_CPUS({EXEC, 100}, {EXIT, 110}, {MAP, 300}, {EXIT, 9000000}), 0);
}

RUN_TESTS(cmocka_unit_test(an_exit_before_any_mapping_is_a_drop),
          cmocka_unit_test(other_runs_are_not))
