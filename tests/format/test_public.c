/* The public reader and writer, against each other. */
#include "support/recordings.h"

#include <fcntl.h>
#include <string.h>

static struct perk_reader *open_recording(void)
{
    struct perk_reader *reader;
    assert_ok(perk_reader_open(scratch_path, &reader));
    return reader;
}

static const struct perf_event_header *next_record(struct perk_reader *reader)
{
    const struct perf_event_header *record;
    require(perk_reader_next(reader, &record) == 1);
    assert_int_equal((uintptr_t)record % 8, 0);
    return record;
}

static struct perk_sample next_sample(struct perk_reader *reader)
{
    struct perk_sample sample = {.size = sizeof(sample)};
    assert_ok(perk_header_parse(perk_reader_header(reader), next_record(reader), &sample));
    return sample;
}

static void expect_end(struct perk_reader *reader)
{
    assert_int_equal(perk_reader_next(reader, &(const struct perf_event_header *){NULL}), 0);
    assert_ok(perk_reader_check_complete(reader));
    perk_reader_free(reader);
}

static const uint64_t chain[] = {PERF_CONTEXT_USER, 0x10, 0x20};

static void write_two_events(struct perk_writer *writer)
{
    struct perf_event_attr faults = clock_attr;
    struct perk_sample sample = sample_at(2);
    struct trace_record trace = trace_record(8);

    faults.config = PERF_COUNT_SW_PAGE_FAULTS;
    faults.sample_type |= PERF_SAMPLE_READ;
    faults.read_format = sample.counts_format = PERF_FORMAT_GROUP;
    sample.counts = (const uint64_t[]){2, 11, 22};
    sample.callchain = chain;
    sample.callchain_count = 3;
    sample.event = 1;
    assert_int_equal(perk_writer_add_event(writer, &clock_attr, "first", NULL, 0), 0);
    write_sample_at(writer, 1);
    assert_int_equal(perk_writer_add_event(writer, &faults, "second", (uint64_t[]){40, 41}, 2), 1);
    assert_ok(perk_writer_add_record(writer, &(struct perf_event_header[2]){{200, 0, 9}}[0], NULL));
    assert_ok(perk_writer_add_sample(writer, &sample));
    assert_ok(perk_writer_add_record(writer, &trace.header, "8 bytes"));
    assert_ok(perk_writer_set_string(writer, PERK_FEATURE_HOSTNAME, "here"));
    finish_recording(writer);
}

static void read_two_events(struct perk_reader *reader)
{
    const struct perk_header *header = perk_reader_header(reader);
    const struct perf_event_header *record;
    struct perf_event_attr attr;
    struct perk_count count;
    const uint64_t *ids;
    size_t size;

    assert_int_equal(next_sample(reader).time, 1);
    assert_null(perk_reader_payload(reader, &size));
    while (next_record(reader)->type != 200)
        continue;
    struct perk_sample sample = next_sample(reader);
    assert_int_equal(sample.event, 1);
    assert_int_equal(sample.id, 40);
    assert_memory_equal(sample.callchain, chain, sizeof(chain));
    assert_ok(perk_sample_get_count(&sample, 1, &count));
    assert_int_equal(count.value, 22);
    assert_fails(perk_header_parse(header, next_record(reader), &sample), ENOENT, "no event");
    assert_string_equal(perk_reader_payload(reader, &size), "8 bytes");
    assert_int_equal(size, 8);
    while (perk_reader_next(reader, &record) > 0)
        assert_true(record->type > PERK_RECORD_AUXTRACE_ERROR);

    assert_int_equal(perk_header_event_count(header), 2);
    assert_string_equal(perk_header_event_name(header, 1), "second");
    assert_null(perk_header_event_name(header, 2));
    assert_int_equal(perk_header_event_ids(header, 1, &ids), 2);
    assert_int_equal(ids[1], 41);
    assert_ok(perk_header_get_attr(header, 1, &attr, sizeof(attr)));
    assert_int_equal(attr.config, PERF_COUNT_SW_PAGE_FAULTS);
    assert_string_equal(perk_header_string(header, PERK_FEATURE_HOSTNAME), "here");
    assert_null(perk_header_string(header, PERK_FEATURE_CPUID));
    assert_null(perk_header_feature(header, 9999, &size));
    expect_end(reader);
}

TEST(files_and_streams_hold_what_was_written)
{
    struct perk_writer *writer;
    struct perk_reader *reader;
    int ends[2];

    for (uint64_t level = 0; level < 2; level++) {
        struct perk_writer_options options = {sizeof(options), level};
        assert_ok(perk_writer_open(scratch_path, &options, &writer));
        write_two_events(writer);
        read_two_events(open_recording());

        require(pipe(ends) == 0);
        assert_ok(perk_writer_open_fd(ends[1], &options, &writer));
        close(ends[1]);
        write_two_events(writer);
        assert_ok(perk_reader_open_fd(ends[0], &reader));
        close(ends[0]);
        read_two_events(reader);
    }
}

TEST(an_unfinished_writer_leaves_the_earlier_file)
{
    struct perk_writer *writer = start_recording();
    write_sample_at(writer, 1);
    finish_recording(writer);

    writer = start_recording();
    write_sample_at(writer, 2);
    assert_ok(perk_writer_flush(writer));
    perk_writer_free(writer);

    struct perk_reader *reader = open_recording();
    assert_int_equal(next_sample(reader).time, 1);
    expect_end(reader);
}

TEST(a_refused_call_changes_nothing)
{
    static const uint64_t long_chain[9000];
    struct perk_writer *writer = start_recording();
    struct perf_event_attr without_id = {.size = sizeof(without_id)};
    struct perk_sample sample = sample_at(1);
    struct trace_record trace = trace_record(8);

    assert_fails(perk_writer_add_event(writer, &without_id, NULL, NULL, 0), EINVAL, "told apart");
    assert_fails(perk_writer_add_event(writer, &clock_attr, NULL, &(uint64_t){1}, 1), EEXIST,
                 "id 1");
    assert_fails(perk_writer_set_feature(writer, 256, "", 0), EINVAL, "256");
    assert_fails(perk_writer_add_record(writer, &trace.header, NULL), EINVAL, "payload");
    assert_fails(perk_writer_add_record(writer, &(struct perf_event_header){9, 0, 0}, NULL), EINVAL,
                 "size 0");
    assert_fails(perk_writer_add_record(writer, &(struct perf_event_header){9, 0, 8}, NULL), EINVAL,
                 "too short");
    assert_fails(perk_writer_add_record(writer, &(struct perf_event_header){64, 0, 8}, NULL),
                 EINVAL, "ATTR");
    sample.callchain_count = 9000;
    assert_fails(perk_writer_add_sample(writer, &sample), EINVAL, "NULL");
    sample.callchain = long_chain;
    assert_fails(perk_writer_add_sample(writer, &sample), E2BIG, "65535");
    sample.event = 1;
    assert_fails(perk_writer_add_sample(writer, &sample), ENOENT, "no event 1");
    write_sample_at(writer, 5);
    assert_ok(perk_writer_finish(writer));
    assert_fails(perk_writer_flush(writer), EBADF, "finished");
    perk_writer_free(writer);

    struct perk_reader *reader = open_recording();
    assert_int_equal(perk_header_event_count(perk_reader_header(reader)), 1);
    assert_int_equal(next_sample(reader).time, 5);
    expect_end(reader);
}

TEST(a_failed_write_is_final)
{
    struct perk_writer *writer;

    assert_ok(perk_writer_open("/dev/full", NULL, &writer));
    assert_fails(perk_writer_finish(writer), EINVAL, "needs an event");
    assert_ok(perk_writer_add_event(writer, &clock_attr, NULL, NULL, 0));
    assert_fails(perk_writer_flush(writer), ENOSPC, "/dev/full");
    assert_fails(perk_writer_finish(writer), EBADF, "has failed");
    perk_writer_free(writer);
}

TEST(reading_goes_on_after_damage)
{
    struct perk_writer *writer = start_recording();
    uint64_t data_offset;

    for (uint64_t time = 1; time <= 20; time++)
        write_sample_at(writer, time);
    finish_recording(writer);
    int fd = open(scratch_path, O_RDWR | O_CLOEXEC);
    require(pread(fd, &data_offset, 8, 40) == 8);
    require(pwrite(fd, &(uint64_t){0}, 8, (off_t)data_offset) == 8);
    close(fd);

    struct perk_reader *reader = open_recording();
    assert_fails(perk_reader_next(reader, &(const struct perf_event_header *){NULL}), EBADMSG,
                 "offset");
    for (uint64_t time = 2; time <= 20; time++)
        assert_int_equal(next_sample(reader).time, time);
    expect_end(reader);
    assert_fails(perk_reader_open_fd(-1, &reader), EBADF, "descriptor -1");
    assert_null(reader);
}

RUN_TESTS(cmocka_unit_test(files_and_streams_hold_what_was_written),
          cmocka_unit_test(an_unfinished_writer_leaves_the_earlier_file),
          cmocka_unit_test(a_refused_call_changes_nothing),
          cmocka_unit_test(a_failed_write_is_final), cmocka_unit_test(reading_goes_on_after_damage))
