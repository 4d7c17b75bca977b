#include "support/check.h"
#include "support/garbage_spe.h"

enum {
    RECORDS = 40,
};

struct made_trace {
    struct text bytes;
    struct spe_record records[RECORDS];
    size_t ends[RECORDS];
};

/* In the order of Neoverse. Half of those that may be missing are. */
static const struct {
    uint8_t header;
    uint8_t size;
    enum spe_field field;
} packets[] = {
    {0xb0, 8, SPE_FIELD_IP},           {0x65, 4, SPE_FIELD_EL2_CONTEXT},
    {0x99, 2, SPE_FIELD_UNUSED},       {0x98, 2, SPE_FIELD_LATENCY},
    {0x62, 4, SPE_FIELD_EVENTS},       {0x49, 1, SPE_FIELD_LOAD_STORE},
    {0xb2, 8, SPE_FIELD_DATA_ADDRESS}, {0xb3, 8, SPE_FIELD_PHYSICAL_ADDRESS},
    {0x53, 2, SPE_FIELD_SOURCE},       {0x71, 8, SPE_FIELD_TIMESTAMP},
};

static void add_record(uint64_t *seed, uint64_t time, struct text *bytes, struct spe_record *record)
{
    *record = (struct spe_record){0};
    for (size_t i = 0; i < COUNT_OF(packets); i++) {
        enum spe_field field = packets[i].field;
        uint64_t value = random_next(seed) >> (64 - 8 * packets[i].size);

        if (field != SPE_FIELD_IP && field != SPE_FIELD_TIMESTAMP && random_below(seed, 2))
            continue;
        if (!random_below(seed, 4))
            text_add_repeated(bytes, 0, random_below(seed, 20));
        if (packets[i].header >= 0x98 && !random_below(seed, 8))
            text_add_char(bytes, 0x20); /* the extended form of the same header */
        value = field == SPE_FIELD_TIMESTAMP ? time : value;
        text_add_char(bytes, (char)packets[i].header);
        text_add_bytes(bytes, &value, packets[i].size);
        record->fields[field] = value;
        record->present |= field ? 1U << field : 0;
    }
}

static void make_trace(uint64_t *seed, struct made_trace *trace)
{
    for (size_t i = 0; i < RECORDS; i++) {
        add_record(seed, 0x123456789abc + 1000 * i, &trace->bytes, &trace->records[i]);
        trace->ends[i] = trace->bytes.size;
    }
    assert_ok(text_status(&trace->bytes));
}

/* Reads to the end, and expects the records from `first` on. */
static void expect_records(const struct made_trace *trace, struct spe_place place, size_t first)
{
    const struct trace_span span = {(const uint8_t *)trace->bytes.bytes, trace->bytes.size};
    struct spe_record record = {0};

    for (size_t i = first; i < RECORDS; i++) {
        assert_int_equal(spe_read(&span, &place, span.size, &record), SPE_RECORD);
        assert_int_equal(place.at, trace->ends[i]);
        for (unsigned field = 0; field < SPE_FIELD_COUNT; field++)
            assert_int_equal(spe_record_get(&record, field),
                             spe_record_get(&trace->records[i], field));
    }
    assert_int_equal(spe_read(&span, &place, span.size, &record), SPE_AT_LIMIT);
}

TEST(records_are_read_from_the_start_and_found_from_anywhere)
{
    uint64_t seed = 1;

    for (int round = 0; round < 300; round++) {
        struct made_trace trace = {0};

        make_trace(&seed, &trace);
        expect_records(&trace, (struct spe_place){0}, 0);

        /* Anywhere up to a record's timestamp leads to the next record. */
        size_t inside = 1 + random_below(&seed, RECORDS - 2);
        size_t room = trace.ends[inside] - 9 - trace.ends[inside - 1];
        size_t at = trace.ends[inside - 1] + random_below(&seed, room + 1);
        expect_records(&trace, (struct spe_place){at, true}, inside + 1);
        text_release(&trace.bytes);
    }
}

TEST(damage_is_read_alike_wherever_the_reader_stops)
{
    uint64_t seed = 2;

    for (int round = 0; round < 500; round++) {
        struct made_trace trace = {0};

        make_trace(&seed, &trace);
        for (uint64_t changes = 1 + random_below(&seed, 200); changes--;)
            trace.bytes.bytes[random_below(&seed, trace.bytes.size)] = (char)random_next(&seed);

        /* A copy has no spare bytes, in which a sanitizer would miss a read. */
        size_t size = 1 + random_below(&seed, trace.bytes.size);
        AUTO_FREE uint8_t *bytes = mem_copy(trace.bytes.bytes, size);
        require(bytes);
        garbage_spe_check(bytes, size);
        text_release(&trace.bytes);
    }
}

RUN_TESTS(cmocka_unit_test(records_are_read_from_the_start_and_found_from_anywhere),
          cmocka_unit_test(damage_is_read_alike_wherever_the_reader_stops))
