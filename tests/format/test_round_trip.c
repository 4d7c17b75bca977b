/* What is written reads back: every sample layout, both byte orders, and a cut at every offset. */
#include "support/check.h"

#include "format/encode.h"
#include "format/reader.h"
#include "format/sample_encode.h"
#include "format/writer.h"

#include <stdio.h>
#include <sys/mman.h>

enum {
    LAYOUTS = 3000,
    SAMPLE_TYPE_BITS = 25,
    CUT_SAMPLES = 24,
};

/* One sample, made field by field from perf_event_open(2): as a struct and in both byte orders. */
struct specimen {
    uint64_t *seed;
    struct sample sample;
    struct text native;
    struct text foreign;
};

static uint64_t put(struct specimen *specimen, uint64_t value, size_t size)
{
    uint8_t bytes[sizeof(value)];
    bool is_little = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;

    for (size_t i = 0; i < size; i++)
        bytes[i] = value >> 8 * i;
    for (size_t i = 0; i < size; i++) {
        text_add_char(&specimen->native, (char)bytes[is_little ? i : size - 1 - i]);
        text_add_char(&specimen->foreign, (char)bytes[is_little ? size - 1 - i : i]);
    }
    return value;
}

static void put_word_if(struct specimen *specimen, uint64_t is_wanted, uint64_t *field)
{
    if (is_wanted)
        *field = put(specimen, random_next(specimen->seed), 8);
}

static int32_t put_half(struct specimen *specimen)
{
    return (int32_t)put(specimen, (uint32_t)random_next(specimen->seed), 4);
}

/* The buffer was reserved in advance, so the result stays valid. */
static const void *put_array(struct specimen *specimen, size_t count, size_t size)
{
    const char *start = specimen->native.bytes + specimen->native.size;
    for (size_t i = 0; i < count; i++)
        put(specimen, random_next(specimen->seed), size);
    return start;
}

static uint32_t put_count(struct specimen *specimen, size_t unit)
{
    return put(specimen, random_below(specimen->seed, 5) * unit, 8);
}

static void put_counts(struct specimen *specimen, uint64_t format)
{
    struct sample_counts *counts = &specimen->sample.counts;
    bool is_group = format & PERF_FORMAT_GROUP;
    size_t times = __builtin_popcountll(format & 3);
    size_t extras = __builtin_popcountll(format & (PERF_FORMAT_ID | READ_FORMAT_LOST));

    counts->count = is_group ? put_count(specimen, 1) : 1;
    counts->values = put_array(specimen, !is_group, 8);
    put_word_if(specimen, format & PERF_FORMAT_TOTAL_TIME_ENABLED, &counts->time_enabled);
    put_word_if(specimen, format & PERF_FORMAT_TOTAL_TIME_RUNNING, &counts->time_running);
    if (is_group)
        counts->values = put_array(specimen, counts->count * (1 + extras), 8);
    else
        put_array(specimen, extras, 8);

    size_t first_extra = is_group ? 1 : 1 + times;
    counts->stride = first_extra + extras;
    counts->id_index = format & PERF_FORMAT_ID ? first_extra : 0;
    counts->lost_index = format & READ_FORMAT_LOST ? counts->stride - 1 : 0;
}

/* The other machine's compiler fills the word from the other end. */
static void put_branch_flags(struct specimen *specimen)
{
    uint64_t cycles = random_below(specimen->seed, 1 << 16);
    uint64_t mispredicted = random_below(specimen->seed, 2);
    uint64_t from_below = mispredicted | cycles << 4;
    uint64_t from_above = mispredicted << 63 | cycles << 44;
    bool is_little = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;

    encode_u64(&specimen->native, is_little ? from_below : from_above);
    encode_u64(&specimen->foreign, __builtin_bswap64(is_little ? from_above : from_below));
}

static void put_branches(struct specimen *specimen, uint64_t type)
{
    struct sample *sample = &specimen->sample;

    sample->branch_count = put_count(specimen, 1);
    put_word_if(specimen, type & PERF_SAMPLE_BRANCH_HW_INDEX, &sample->branch_hw_index);
    sample->branches = put_array(specimen, 0, 8);
    for (size_t i = 0; i < sample->branch_count; i++) {
        put_array(specimen, 2, 8);
        put_branch_flags(specimen);
    }
    if (type & BRANCH_SAMPLE_COUNTERS)
        sample->branch_counters = put_array(specimen, sample->branch_count, 8);
}

static struct sample_registers put_registers(struct specimen *specimen, uint64_t mask)
{
    uint64_t abi = put(specimen, random_below(specimen->seed, 3), 8);
    if (!abi)
        return (struct sample_registers){0};
    return (struct sample_registers){abi, mask, put_array(specimen, __builtin_popcountll(mask), 8)};
}

static void put_fixed_fields(struct specimen *specimen, uint64_t type)
{
    struct sample *sample = &specimen->sample;
    uint64_t id = random_next(specimen->seed);

    if (type & PERF_SAMPLE_IDENTIFIER)
        sample->id = put(specimen, id, 8);
    put_word_if(specimen, type & PERF_SAMPLE_IP, &sample->ip);
    if (type & PERF_SAMPLE_TID) {
        sample->pid = put_half(specimen);
        sample->tid = put_half(specimen);
    }
    put_word_if(specimen, type & PERF_SAMPLE_TIME, &sample->time);
    put_word_if(specimen, type & PERF_SAMPLE_ADDR, &sample->addr);
    if (type & PERF_SAMPLE_ID)
        sample->id = put(specimen, id, 8);
    put_word_if(specimen, type & PERF_SAMPLE_STREAM_ID, &sample->stream_id);
    if (type & PERF_SAMPLE_CPU) {
        sample->cpu = put_half(specimen);
        put(specimen, 0, 4);
    }
    put_word_if(specimen, type & PERF_SAMPLE_PERIOD, &sample->period);
}

static void put_varying_fields(struct specimen *specimen, const struct perf_event_attr *attr)
{
    struct sample *sample = &specimen->sample;
    uint64_t type = attr->sample_type;

    if (type & PERF_SAMPLE_READ)
        put_counts(specimen, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        sample->callchain_count = put_count(specimen, 1);
        sample->callchain = put_array(specimen, sample->callchain_count, 8);
    }
    if (type & PERF_SAMPLE_RAW) {
        sample->raw_size = put(specimen, 4 + 8 * random_below(specimen->seed, 4), 4);
        sample->raw = put_array(specimen, sample->raw_size, 1);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK)
        put_branches(specimen, attr->branch_sample_type);
    if (type & PERF_SAMPLE_REGS_USER)
        sample->user_registers = put_registers(specimen, attr->sample_regs_user);
    if (type & PERF_SAMPLE_STACK_USER) {
        uint32_t room = put_count(specimen, 8);
        sample->stack = put_array(specimen, room, 1);
        sample->stack_size = room ? put(specimen, room, 8) : 0;
    }
    put_word_if(specimen, type & PERF_SAMPLE_WEIGHT_TYPE, &sample->weight);
    put_word_if(specimen, type & PERF_SAMPLE_DATA_SRC, &sample->data_source);
    put_word_if(specimen, type & PERF_SAMPLE_TRANSACTION, &sample->transaction);
    if (type & PERF_SAMPLE_REGS_INTR)
        sample->interrupt_registers = put_registers(specimen, attr->sample_regs_intr);
    put_word_if(specimen, type & PERF_SAMPLE_PHYS_ADDR, &sample->physical_addr);
    put_word_if(specimen, type & PERF_SAMPLE_CGROUP, &sample->cgroup);
    put_word_if(specimen, type & PERF_SAMPLE_DATA_PAGE_SIZE, &sample->data_page_size);
    put_word_if(specimen, type & PERF_SAMPLE_CODE_PAGE_SIZE, &sample->code_page_size);
    if (type & PERF_SAMPLE_AUX) {
        sample->aux_size = put_count(specimen, 8);
        sample->aux = put_array(specimen, sample->aux_size, 1);
    }
}

static void specimen_make(struct specimen *specimen, const struct event *event, uint64_t *seed)
{
    *specimen = (struct specimen){.seed = seed};
    require(text_reserve(&specimen->native, 4096));
    sample_reset(&specimen->sample, event);
    put(specimen, PERF_RECORD_SAMPLE, 4);
    specimen->sample.misc = put(specimen, PERF_RECORD_MISC_USER, 2);
    put(specimen, 0, 2);
    put_fixed_fields(specimen, event->attr.sample_type);
    put_varying_fields(specimen, &event->attr);
    ((struct record *)specimen->native.bytes)->size = specimen->native.size;
    ((struct record *)specimen->foreign.bytes)->size = __builtin_bswap16(specimen->native.size);
}

static void specimen_release(struct specimen *specimen)
{
    text_release(&specimen->native);
    text_release(&specimen->foreign);
}

static struct event *add_event(struct header *header, struct perf_event_attr attr)
{
    struct event *event;
    assert_ok(header_add_event(header, &attr, sizeof(attr), &event));
    assert_ok(event_set_name(event, "made-up"));
    return event;
}

static struct event *add_random_event(struct header *header, uint64_t *seed)
{
    struct perf_event_attr attr = {0};

    attr.sample_type = random_below(seed, 1 << SAMPLE_TYPE_BITS);
    attr.read_format = random_below(seed, 32);
    attr.branch_sample_type =
        random_next(seed) & (PERF_SAMPLE_BRANCH_HW_INDEX | BRANCH_SAMPLE_COUNTERS);
    attr.sample_regs_user = random_next(seed);
    attr.sample_regs_intr = random_below(seed, 1 << 24);
    return add_event(header, attr);
}

static int open_memory(int fd, struct reader **reader)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return reader_open(path, reader);
}

static int next_sample(struct reader *reader, const struct record **record)
{
    int result;
    while ((result = reader_next(reader, record)) > 0 && (*record)->type != PERF_RECORD_SAMPLE)
        continue;
    return result;
}

static void assert_encodes_to(const struct sample *sample, const struct text *expected)
{
    AUTO_TEXT struct text encoded = {0};

    assert_ok(sample_encode(&encoded, sample));
    assert_int_equal(encoded.size, expected->size);
    assert_memory_equal(encoded.bytes, expected->bytes, expected->size);
}

/* The encoder has been held against the specimen, so it shows any field that was parsed wrongly. */
static void assert_reads_back(int fd, const struct specimen *specimen)
{
    AUTO(reader) struct reader *reader = NULL;
    const struct record *record;
    struct sample parsed = {0};

    assert_ok(open_memory(fd, &reader));
    require(next_sample(reader, &record) == 1);
    assert_ok(sample_parse(reader->header.events.items[0], record, &parsed));
    assert_encodes_to(&parsed, &specimen->native);
    assert_int_equal(next_sample(reader, &record), 0);
    assert_ok(reader_check_complete(reader));
}

/* Forms 0 to 3 are a file and a stream, plain and then compressed. */
static struct writer_options form(unsigned number)
{
    return (struct writer_options){memfd_create("recording", 0), "memory", number & 1,
                                   number >> 1 & 1};
}

static int write_foreign_stream(const struct specimen *specimen)
{
    const struct perf_event_attr *attr = &specimen->sample.event->attr;
    /* Each attr field that is not zero is a whole word. */
    const uint64_t words[] = {
        0, 0, attr->sample_type,        attr->read_format,      0, 0,
        0, 0, attr->branch_sample_type, attr->sample_regs_user, 0, attr->sample_regs_intr};
    CLEANUP(specimen_release) struct specimen start = {0};
    int fd = memfd_create("recording", 0);

    put(&start, FILE_MAGIC, 8);
    put(&start, 16, 8);
    put(&start, RECORD_ATTR, 4);
    put(&start, 0, 2);
    put(&start, 16 + sizeof(words), 2);
    put(&start, 0, 4);
    put(&start, 8 + sizeof(words), 4);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        put(&start, words[i], 8);
    text_add_bytes(&start.foreign, specimen->foreign.bytes, specimen->foreign.size);
    assert_int_equal(write(fd, start.foreign.bytes, start.foreign.size), start.foreign.size);
    return fd;
}

TEST(every_layout_in_both_byte_orders)
{
    uint64_t seed = 1;

    for (unsigned i = 0; i < LAYOUTS; i++) {
        CLEANUP(header_release) struct header header = {0};
        CLEANUP(specimen_release) struct specimen specimen;
        CLEANUP(writer_release) struct writer writer = {0};
        struct writer_options options = form(i % 64 < 4 ? i % 4 : i % 2);
        AUTO_CLOSE int own = options.fd;

        specimen_make(&specimen, add_random_event(&header, &seed), &seed);
        assert_encodes_to(&specimen.sample, &specimen.native);
        assert_ok(writer_begin(&writer, &options, &header));
        assert_ok(writer_add(&writer, specimen.native.bytes, specimen.native.size));
        assert_ok(writer_finish(&writer));
        assert_reads_back(own, &specimen);

        AUTO_CLOSE int foreign = write_foreign_stream(&specimen);
        assert_reads_back(foreign, &specimen);
    }
}

TEST(a_sample_too_large_for_a_record)
{
    CLEANUP(header_release) struct header header = {0};
    AUTO_TEXT struct text out = {0};
    struct sample sample;

    sample_reset(&sample, add_event(&header, (struct perf_event_attr){.sample_type =
                                                                          PERF_SAMPLE_CALLCHAIN}));
    sample.callchain_count = 8189;
    assert_ok(sample_encode(&out, &sample));
    sample.callchain_count++;
    assert_fails(sample_encode(&out, &sample), E2BIG, "65536 bytes");
    assert_int_equal(out.size, 65528);
}

/* Fills `ends` with the size that the output had after each sample, whose ip is its number. */
static void write_numbered_samples(const struct writer_options *options, uint64_t *ends)
{
    CLEANUP(header_release) struct header header = {0};
    CLEANUP(writer_release) struct writer writer = {0};
    struct sample sample;

    sample_reset(&sample,
                 add_event(&header, (struct perf_event_attr){.sample_type = PERF_SAMPLE_IP}));
    assert_ok(header_set_feature(&header, FEATURE_HOSTNAME, "\0\0\0\0", 4));
    assert_ok(writer_begin(&writer, options, &header));
    for (sample.ip = 0; sample.ip < CUT_SAMPLES; sample.ip++) {
        AUTO_TEXT struct text record = {0};
        AUTO(reader) struct reader *reader = NULL;

        assert_ok(sample_encode(&record, &sample));
        assert_ok(writer_add(&writer, record.bytes, record.size));
        assert_ok(writer_flush(&writer));
        ends[sample.ip] = writer.size;
        assert_ok(open_memory(options->fd, &reader));
        assert_int_equal(reader->header.features[FEATURE_HOSTNAME].size, 4);
    }
    assert_ok(writer_finish(&writer));
}

static void check_cut(const struct writer_options *options, const uint64_t *ends, uint64_t size)
{
    AUTO(reader) struct reader *reader = NULL;
    const struct record *record;
    size_t whole = 0;

    while (whole < CUT_SAMPLES && ends[whole] <= size)
        whole++;
    assert_int_equal(ftruncate(options->fd, (off_t)size), 0);
    if (open_memory(options->fd, &reader) < 0) {
        assert_int_equal(whole, 0);
        return;
    }
    for (size_t i = 0; i < whole; i++) {
        require(next_sample(reader, &record) == 1);
        assert_int_equal(load_u64(record->body), i);
    }
    assert_int_equal(next_sample(reader, &record), 0);

    /* A stream that is cut between two records looks whole. */
    if (!options->is_stream || (whole && whole < CUT_SAMPLES && ends[whole - 1] != size))
        assert_int_equal(reader_check_complete(reader), -ENODATA);
}

TEST(a_cut_at_every_offset)
{
    for (unsigned number = 0; number < 4; number++) {
        struct writer_options options = form(number);
        AUTO_CLOSE int fd = options.fd;
        uint64_t ends[CUT_SAMPLES];

        write_numbered_samples(&options, ends);
        for (off_t size = lseek(fd, 0, SEEK_END); size-- > 0;)
            check_cut(&options, ends, (uint64_t)size);
    }
}

TEST(features_on_both_sides_of_a_records_limit)
{
    static const size_t sizes[] = {1, 65503, 65504, 65519, 65520, 65521, 131007, 131008, 1 << 20};
    static const unsigned ids[] = {FEATURE_CMDLINE, 200};
    uint64_t seed = 2;

    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(ids); i++) {
        CLEANUP(header_release) struct header header = {0};
        CLEANUP(writer_release) struct writer writer = {0};
        AUTO(reader) struct reader *reader = NULL;
        AUTO_TEXT struct text value = {0};
        struct writer_options options = form(1);
        AUTO_CLOSE int fd = options.fd;
        unsigned id = ids[i % COUNT_OF(ids)];

        while (value.size < sizes[i / COUNT_OF(ids)])
            text_add_char(&value, (char)random_next(&seed));
        add_event(&header, (struct perf_event_attr){0});
        assert_ok(header_set_feature(&header, id, value.bytes, value.size));
        assert_ok(writer_begin(&writer, &options, &header));
        assert_ok(open_memory(fd, &reader));
        assert_int_equal(reader->header.features[id].size, value.size);
        assert_memory_equal(reader->header.features[id].bytes, value.bytes, value.size);
    }
}

RUN_TESTS(cmocka_unit_test(every_layout_in_both_byte_orders),
          cmocka_unit_test(a_sample_too_large_for_a_record),
          cmocka_unit_test(a_cut_at_every_offset),
          cmocka_unit_test(features_on_both_sides_of_a_records_limit))
