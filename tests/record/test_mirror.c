/* The test plays the kernel: it writes a backward ring, and can stop in the middle of a record. */
#include "record/flight/mirror.h"
#include "support/check.h"

enum {
    RING_SIZE = 4096,
    LARGEST_WORDS = 20,
};

struct kernel {
    struct perf_event_mmap_page control;
    uint64_t words[RING_SIZE / sizeof(uint64_t)];
    uint64_t count;
};

static size_t words_of(uint64_t number)
{
    return 2 + hash_u64(number) % (LARGEST_WORDS - 1);
}

/* Every word after the header is the sample's number. Returns the head that would announce it. */
static uint64_t begin_sample(struct kernel *kernel)
{
    uint64_t number = kernel->count + 1;
    size_t words = words_of(number);
    uint64_t head = kernel->control.data_head - words * sizeof(uint64_t);
    struct record header = {PERF_RECORD_SAMPLE, 0, words * sizeof(uint64_t)};

    for (size_t i = 0; i < words; i++)
        kernel->words[(head / sizeof(uint64_t) + i) % COUNT_OF(kernel->words)] =
            i ? number : load_u64(&header);
    return head;
}

static void check_copy(struct mirror *mirror, const struct header *header, uint64_t newest)
{
    CLEANUP(timeline_release) struct flight_timeline timeline = {.header = header};
    uint64_t number = newest;
    size_t size = 0;

    assert_ok(mirror_collect(mirror, &timeline));
    vec_each(moment, &timeline.moments) {
        assert_int_equal(moment->record->size, words_of(number) * sizeof(uint64_t));
        for (size_t at = 0; at < record_body_size(moment->record); at += sizeof(uint64_t))
            assert_int_equal(load_u64(moment->record->body + at), number);
        size += moment->record->size;
        number--;
    }
    assert_true(number == 0 || size > RING_SIZE * 3 / 4);
    assert_int_equal(timeline.complete_since, number ? number + 1 : 0);
}

TEST(a_writer_in_flight_damages_no_sample)
{
    const struct perf_event_attr attr = {.size = sizeof(attr), .sample_type = PERF_SAMPLE_TIME};
    CLEANUP(header_release) struct header header = {0};
    struct kernel kernel = {0};
    struct mirror mirror = {.ring = {&kernel.control, (uint8_t *)kernel.words, RING_SIZE}};

    assert_ok(header_add_event(&header, &attr, sizeof(attr), NULL));
    assert_ok(mirror_init(&mirror, LARGEST_WORDS * sizeof(uint64_t)));
    for (uint64_t round = 0; round < 2000; round++) {
        for (uint64_t i = hash_u64(round) % (round % 2 ? 5 : 150); i > 0; i--) {
            kernel.control.data_head = begin_sample(&kernel);
            kernel.count++;
        }
        begin_sample(&kernel);
        mirror_update(&mirror);
        check_copy(&mirror, &header, kernel.count);
    }
    free(mirror.copy);
}

RUN_TESTS(cmocka_unit_test(a_writer_in_flight_damages_no_sample))
