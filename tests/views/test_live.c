/* A live profile over generated records. */
#include "format/encode.h"
#include "format/record_queue.h"
#include "format/sample_encode.h"
#include "session/session_state.h"
#include "support/check.h"
#include "views/live/live.h"

#include <stdio.h>
#include <sys/mman.h>

enum {
    FIRST_PID = 1 << 23, /* above any real one */
    CODE = 0x10000,
    PERIOD = 1000,
};

struct stream {
    struct header header;
    struct event *event;
    struct record_queue queue;
    struct text round;
    struct session *session;
    struct live *live;
    uint64_t time;
};

static void stream_start(struct stream *stream, struct session_options options)
{
    const struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
        .sample_id_all = 1,
    };

    *stream = (struct stream){0};
    assert_ok(header_add_event(&stream->header, &attr, sizeof(attr), &stream->event));
    assert_ok(event_set_name(stream->event, "clock"));
    record_queue_init(&stream->queue, SIZE_MAX);
    assert_ok(session_open_live(&options, &stream->header, &stream->queue, &stream->session));
    assert_ok(live_start(stream->session, &stream->queue,
                         &(struct live_options){.profile.threads = true}, &stream->live));
}

static void stream_end(struct stream *stream)
{
    assert_ok(live_stop(stream->live));
    live_free(stream->live);
    session_free(stream->session);
    record_queue_release(&stream->queue);
    text_release(&stream->round);
    header_release(&stream->header);
}

/* It has a name and a binary of its own. */
static void add_process(struct stream *stream, int32_t pid)
{
    char name[32];

    snprintf(name, sizeof(name), "/none/%d", pid);
    encode_comm(&stream->round, stream->event, pid, pid, name);
    encode_user_mmap(
        &stream->round, stream->event,
        &(struct mmap_record){pid, pid, CODE, CODE, .protection = PROT_EXEC, .path = name});
}

static void add_sample(struct stream *stream, int32_t pid, uint64_t ip)
{
    struct sample sample = {.event = stream->event,
                            .misc = PERF_RECORD_MISC_USER,
                            .ip = ip,
                            .pid = pid,
                            .tid = pid,
                            .time = ++stream->time,
                            .period = PERIOD};
    assert_ok(sample_encode(&stream->round, &sample));
}

static const struct profile *refresh(struct stream *stream)
{
    const struct profile *profile;
    struct live_status status;

    for (int i = 0; i < 2; i++)
        end_record(&stream->round, begin_record(&stream->round, RECORD_FINISHED_ROUND, 0));
    text_add_bytes(record_queue_begin(&stream->queue), stream->round.bytes, stream->round.size);
    assert_ok(record_queue_commit(&stream->queue));
    stream->round.size = 0;
    assert_ok(live_refresh(stream->live, &profile, &status));
    return profile;
}

static uint64_t period_of(const struct profile *profile, int32_t pid)
{
    uint64_t period = 0;

    vec_each(row, &profile->rows)
        period += row->thread->pid == pid ? row->period : 0;
    return period;
}

TEST(spread_samples_fade_as_those_of_one_address_do)
{
    struct stream stream;

    stream_start(&stream, (struct session_options){.jobs = 2});
    add_process(&stream, FIRST_PID);
    add_process(&stream, FIRST_PID + 1);
    for (int i = 0; i < 4096; i++) {
        add_sample(&stream, FIRST_PID, CODE);
        add_sample(&stream, FIRST_PID + 1, CODE + i);
    }
    for (uint64_t i = 0, left = 4096; i < 5; i++, left = left * 7 / 8) {
        const struct profile *profile = refresh(&stream);
        assert_int_equal(period_of(profile, FIRST_PID), left * PERIOD);
        assert_int_equal(period_of(profile, FIRST_PID + 1), left * PERIOD);
    }
    for (int i = 0; i < 200; i++)
        refresh(&stream);
    assert_int_equal(refresh(&stream)->rows.count, 0);
    stream_end(&stream);
}

TEST(hidden_samples_fade_too)
{
    struct stream stream;

    stream_start(&stream, (struct session_options){.jobs = 1, .selection.pids = "1"});
    for (int i = 0; i < 512; i++)
        add_sample(&stream, FIRST_PID, CODE);
    for (uint64_t i = 0, left = 512; i < 4; i++, left = left * 7 / 8) {
        assert_int_equal(refresh(&stream)->rows.count, 0);
        assert_int_equal(session_mismatched(stream.session, stream.event).period, left * PERIOD);
    }
    stream_end(&stream);
}

static void assert_names_fit_their_processes(const struct profile *profile)
{
    char name[32];

    vec_each(row, &profile->rows) {
        snprintf(name, sizeof(name), "/none/%d", row->thread->pid);
        assert_string_equal(row->thread->comm, name);
        if (!location_is_unmapped(row->location))
            assert_string_equal(binary_spec(row->location->key.binary)->path, name);
    }
}

/* No record tells of these processes' exits, as when a ring was full. */
TEST(endless_processes_leave_nothing_behind)
{
    enum {
        EACH_TIME = 20,
        SETTLED = 2 * 8 * EACH_TIME + 16, /* rows: 2 a process, and each stays 8 times on average */
    };
    struct stream stream;
    int32_t pid = FIRST_PID;

    stream_start(&stream, (struct session_options){.jobs = 2});
    for (int round = 0; round < 300; round++) {
        for (int i = 0; i < EACH_TIME; i++, pid++) {
            add_process(&stream, pid);
            add_sample(&stream, pid, CODE);
            add_sample(&stream, pid, pid);
        }
        const struct profile *profile = refresh(&stream);
        const struct machine *machine = &stream.session->machine;

        assert_int_equal(period_of(profile, pid - 1), 2 * PERIOD);
        assert_names_fit_their_processes(profile);
        assert_in_range(profile->rows.count, 1, SETTLED);
        assert_in_range(session_location_count(stream.session), 1, SETTLED);
        assert_in_range(machine->threads.count, 1, 3 * EACH_TIME);
        assert_in_range(machine->processes.count, 1, 3 * EACH_TIME);
        assert_in_range(intern_count(&machine->comms), 1, SETTLED);
        assert_in_range(intern_count(&machine->labels), 1, 2 * SETTLED);
        assert_in_range(intern_count(&machine->catalog.binaries), 1, SETTLED);
    }
    stream_end(&stream);
}

TEST(a_process_that_lives_keeps_its_names_while_it_is_idle)
{
    struct stream stream;

    stream_start(&stream, (struct session_options){.jobs = 1});
    add_process(&stream, getpid());
    for (int i = 0; i < 40; i++)
        refresh(&stream);
    add_sample(&stream, getpid(), CODE);

    const struct profile *profile = refresh(&stream);
    require(profile->rows.count == 1);
    assert_false(location_is_unmapped(profile->rows.items[0].location));
    assert_names_fit_their_processes(profile);
    stream_end(&stream);
}

RUN_TESTS(cmocka_unit_test(spread_samples_fade_as_those_of_one_address_do),
          cmocka_unit_test(hidden_samples_fade_too),
          cmocka_unit_test(endless_processes_leave_nothing_behind),
          cmocka_unit_test(a_process_that_lives_keeps_its_names_while_it_is_idle))
