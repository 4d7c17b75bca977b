#include "format/records.h"
#include "support/meters.h"

enum {
    TRACE_PMU = 11,
    UNKNOWN_RECORD = 60,
};

static struct perk_counter *first(struct perk_meter *meter)
{
    return perk_meter_counter(meter, 0, 0);
}

/* Each sample holds the count, which numbers it. Its size does not divide a page. */
static struct perk_meter *open_numbered(bool is_backward)
{
    struct perf_event_attr attr = watch(0, 1);
    attr.sample_type |= PERF_SAMPLE_READ;
    attr.write_backward = is_backward;
    return open_attr(attr);
}

#define NUMBERED_SIZE 40

/* Checks that the samples are numbered `next`, `next + step` and so on. Returns how many. */
static int read_numbered(struct perk_ring *ring, uint64_t next, int step)
{
    const struct perf_event_header *records[7];
    struct perk_sample sample = {sizeof(sample)};
    struct perk_count count;
    int total = 0;

    for (int batch; (batch = perk_ring_read(ring, records, COUNT_OF(records))); total += batch) {
        assert_ok(batch);
        for (int i = 0; i < batch; i++, next += step) {
            assert_ok(perk_ring_parse(ring, records[i], &sample));
            assert_ok(perk_sample_get_count(&sample, 0, &count));
            assert_int_equal(count.value, next);
            assert_int_equal(sample.tid, gettid());
            assert_int_equal(sample.addr, (uintptr_t)&watched[0]);
        }
    }
    return total;
}

TEST(a_forward_ring_wraps)
{
    struct perk_meter *meter = open_numbered(false);
    struct perk_ring *ring = map_one_page(first(meter));

    for (int round = 0; round < 20; round++) {
        write_watched(0, 50);
        assert_int_equal(read_numbered(ring, 1 + 50 * round, 1), 50);
    }
    perk_meter_free(meter);
}

TEST(a_full_ring_counts_what_it_loses)
{
    struct perk_meter *meter = open_numbered(false);
    struct perk_ring *ring = map_one_page(first(meter));
    int room = getpagesize() / NUMBERED_SIZE;

    write_watched(0, room + 33);
    assert_int_equal(read_numbered(ring, 1, 1), room);
    write_watched(0, 1);
    assert_int_equal(drain_samples(ring), 1);
    assert_int_equal(perk_ring_lost(ring), 33);
    perk_meter_free(meter);
}

TEST(a_backward_ring_keeps_the_newest)
{
    struct perk_meter *meter = open_numbered(true);
    struct perk_ring *ring = map_one_page(first(meter));
    int room = getpagesize() / NUMBERED_SIZE;

    write_watched(0, 10);
    assert_int_equal(read_numbered(ring, 10, -1), 10);
    write_watched(0, 3 * room);
    assert_int_equal(read_numbered(ring, 10 + 3 * room, -1), room);
    write_watched(0, 4);
    assert_int_equal(read_numbered(ring, 14 + 3 * room, -1), 4);

    const struct perf_event_header *record;
    write_watched(0, 2);
    assert_int_equal(perk_ring_read(ring, &record, 1), 1);
    write_watched(0, 6);
    assert_ok(perk_ring_release(ring));
    write_watched(0, 1);
    assert_int_equal(drain_samples(ring), 1);
    assert_int_equal(perk_ring_lost(ring), 6);
    perk_meter_free(meter);
}

TEST(a_leader_samples_its_group)
{
    struct perf_event_attr attrs[] = {watch(0, 1), watch(1, 0)};
    attrs[0].sample_type |= PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_IP;
    attrs[0].read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
    attrs[0].disabled = 1;
    struct perk_meter *meter = open_attrs(attrs, 2, PERK_METER_JOIN_GROUP, NULL);
    const struct perf_event_header *record;
    struct perk_sample sample = {sizeof(sample)};
    struct perk_count count;

    assert_ok(perk_meter_map(meter, NULL));
    assert_null(perk_meter_ring(meter, 1));
    assert_ok(perk_meter_enable(meter));
    write_watched(1, 8);
    write_watched(0, 1);
    require(perk_ring_read(perk_meter_ring(meter, 0), &record, 1) == 1);
    assert_ok(perk_ring_parse(perk_meter_ring(meter, 0), record, &sample));
    assert_ok(perk_sample_get_count(&sample, 1, &count));
    assert_int_equal(count.value, 8);
    assert_int_equal(perk_sample_get_count(&sample, 2, &count), -ENOENT);
    require(sample.callchain_count >= 2);
    assert_int_equal(sample.callchain[0], PERF_CONTEXT_USER);
    assert_int_equal(sample.callchain[1], sample.ip);

    struct perk_sample older = {offsetof(struct perk_sample, addr), .addr = 5};
    assert_ok(perk_ring_parse(perk_meter_ring(meter, 0), record, &older));
    assert_true(older.ip == sample.ip && older.addr == 5);
    perk_meter_free(meter);
}

static struct perk_meter *open_trace(struct perk_simulator *simulator, bool is_backward)
{
    struct perk_simulated_pmu pmu = {sizeof(pmu), TRACE_PMU};
    assert_ok(perk_simulator_add_pmu(simulator, &pmu));
    return open_attr((struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                              .type = TRACE_PMU,
                                              .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                              .read_format = READ_FORMAT_LOST,
                                              .sample_id_all = 1,
                                              .write_backward = is_backward});
}

/* Every word of a record's body is its number. */
static void check_random_records(struct perk_simulator *simulator, bool is_backward)
{
    struct perk_meter *meter = open_trace(simulator, is_backward);
    struct perk_ring *ring = map_one_page(first(meter));
    uint64_t seed = 1, written = 0, seen = 0;

    for (int round = 0; round < 500; round++) {
        uint64_t expected = written + 1, body[40];
        for (uint64_t left = 1 + random_below(&seed, 60); left; left--) {
            size_t words = 1 + random_below(&seed, COUNT_OF(body));
            written++;
            for (size_t i = 0; i < words; i++)
                body[i] = written;
            assert_ok(perk_simulator_write_record(simulator, perk_counter_fd(first(meter)),
                                                  PERF_RECORD_SAMPLE, 0, body, words * 8));
        }

        const struct perf_event_header *records[16];
        uint64_t previous = is_backward ? written + 1 : expected - 1;
        for (int count; (count = perk_ring_read(ring, records, COUNT_OF(records)));) {
            assert_ok(count);
            for (int i = 0; i < count; i++) {
                const uint64_t *words = (const void *)(records[i] + 1);
                if (records[i]->type == PERF_RECORD_LOST)
                    continue;
                assert_true(is_backward ? words[0] == previous - 1 : words[0] > previous);
                assert_in_range(words[0], expected, written);
                for (size_t word = 0; word < records[i]->size / 8U - 1; word++)
                    assert_int_equal(words[word], words[0]);
                previous = words[0];
                seen++;
            }
        }
    }
    assert_in_range(seen, written / 3, written - 1);
    assert_int_equal(count_of(meter, 0).lost, is_backward ? 0 : written - seen);
    perk_meter_free(meter);
}

TEST(random_records_pass_forward)
{
    check_random_records(*state, false);
}

TEST(random_records_pass_backward)
{
    check_random_records(*state, true);
}

TEST(a_record_wakes_the_reader_once)
{
    struct perk_meter *meter = open_trace(*state, false);
    struct perk_ring *ring = map_one_page(first(meter));
    const struct perf_event_header *record;
    struct perk_sample sample = {sizeof(sample)};

    assert_int_equal(perk_meter_wait(meter, 0), 0);
    perk_simulator_advance(*state, 700);
    assert_ok(perk_simulator_write_record(*state, perk_simulator_find(*state, TRACE_PMU, 0, -1),
                                          UNKNOWN_RECORD, 0, "abc", 3));
    assert_int_equal(perk_meter_wait(meter, -1), 1);
    assert_int_equal(perk_meter_wait(meter, 0), 0);
    require(perk_ring_read(ring, &record, 1) == 1);
    assert_ok(perk_ring_parse(ring, record, &sample));
    assert_true(sample.time == 700 && sample.pid == getpid());

    perk_simulator_hang_up(*state);
    assert_int_equal(perk_meter_wait(meter, -1), 1);
    assert_fails(perk_meter_wait(meter, -1), ESRCH, "exited");
    perk_meter_free(meter);
}

static uint8_t trace[1 << 18];

static struct perk_ring *map_aux(struct perk_meter *meter, uint64_t flags)
{
    struct perk_ring_options options = {sizeof(options), .aux_size = 1, .flags = flags};
    uint64_t seed = 2;

    for (size_t i = 0; i < sizeof(trace); i++)
        trace[i] = (uint8_t)random_next(&seed);
    assert_ok(perk_meter_map(meter, &options));
    assert_ok(perk_meter_enable(meter));
    return perk_meter_ring(meter, 0);
}

static void assert_aux_holds(struct perk_ring *ring, uint64_t start, size_t size)
{
    struct iovec spans[2];
    uint64_t offset;

    assert_ok(perk_ring_read_aux(ring, spans, &offset));
    assert_int_equal(offset, start);
    assert_int_equal(spans[0].iov_len + spans[1].iov_len, size);
    assert_memory_equal(spans[0].iov_base, trace + start, spans[0].iov_len);
    assert_memory_equal(spans[1].iov_base, trace + start + spans[0].iov_len, spans[1].iov_len);
    assert_ok(perk_ring_release(ring));
}

TEST(aux_bytes_arrive_in_order_until_the_area_is_full)
{
    struct perk_meter *meter = open_trace(*state, false);
    struct perk_ring *ring = map_aux(meter, 0);
    int fd = perk_counter_fd(first(meter));
    size_t page = (size_t)getpagesize();
    const struct perf_event_header *records[8];

    for (size_t start = 0; start < 9000; start += 3000) {
        assert_ok(perk_simulator_write_aux(*state, fd, trace + start, 3000));
        assert_aux_holds(ring, start, 3000);
    }
    assert_ok(perk_simulator_write_aux(*state, fd, trace + 9000, 2 * page));
    assert_aux_holds(ring, 9000, page - 1);

    require(perk_ring_read(ring, records, 8) == 4);
    const uint64_t expected[] = {9000, page - 1, PERF_AUX_FLAG_TRUNCATED};
    assert_int_equal(records[3]->type, PERF_RECORD_AUX);
    assert_memory_equal(records[3] + 1, expected, sizeof(expected));

    assert_ok(perk_simulator_write_aux(*state, fd, trace, 10));
    assert_aux_holds(ring, 9000 + page - 1, 0);
    perk_meter_free(meter);
}

TEST(an_area_without_room_disables_its_event_without_a_record)
{
    struct perk_meter *meter = open_trace(*state, false);
    struct perk_ring *ring = map_aux(meter, 0);
    int fd = perk_counter_fd(first(meter));
    size_t room = (size_t)getpagesize() - 1;
    const struct perf_event_header *records[8];

    assert_ok(perk_simulator_write_aux(*state, fd, trace, room));
    assert_ok(perk_simulator_write_aux(*state, fd, trace, 1));
    assert_aux_holds(ring, 0, room);
    assert_ok(perk_simulator_write_aux(*state, fd, trace, 1));
    assert_aux_holds(ring, room, 0);
    assert_int_equal(perk_ring_read(ring, records, 8), 1);

    assert_ok(perk_meter_enable(meter));
    assert_ok(perk_simulator_write_aux(*state, fd, trace + room, 5));
    assert_aux_holds(ring, room, 5);
    perk_meter_free(meter);
}

TEST(an_overwriting_aux_area_keeps_the_newest)
{
    struct perk_meter *meter = open_trace(*state, false);
    struct perk_ring *ring = map_aux(meter, PERK_RING_AUX_OVERWRITE);
    size_t page = (size_t)getpagesize();

    assert_ok(perk_simulator_write_aux(*state, perk_counter_fd(first(meter)), trace, 100));
    assert_aux_holds(ring, 0, 100);
    /* The position counts no laps. */
    assert_ok(perk_simulator_write_aux(*state, perk_counter_fd(first(meter)), trace + page, page));
    assert_ok(perk_simulator_write_aux(*state, perk_counter_fd(first(meter)), trace + 100, page));
    assert_aux_holds(ring, 100, page);
    perk_meter_free(meter);
}

RUN_TESTS(cmocka_unit_test(a_forward_ring_wraps),
          cmocka_unit_test(a_full_ring_counts_what_it_loses),
          cmocka_unit_test(a_backward_ring_keeps_the_newest),
          cmocka_unit_test(a_leader_samples_its_group), simulated_test(random_records_pass_forward),
          simulated_test(random_records_pass_backward),
          simulated_test(a_record_wakes_the_reader_once),
          simulated_test(aux_bytes_arrive_in_order_until_the_area_is_full),
          simulated_test(an_area_without_room_disables_its_event_without_a_record),
          simulated_test(an_overwriting_aux_area_keeps_the_newest))
