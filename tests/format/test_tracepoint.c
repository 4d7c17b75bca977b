/* Tracepoint formats that no kernel would write, and the fields of one by name. */
#include "support/check.h"
#include "support/garbage_format.h"

enum {
    ROUNDS = 10000,
    RAW_SIZE = 80,
};

static uint64_t next_random(uint64_t *seed)
{
    return hash_u64(++*seed);
}

/* With small ones, places and counts often fit the sample. */
static struct cursor fill(uint8_t *bytes, size_t size, uint64_t *seed, bool has_small_ones)
{
    for (size_t i = 0; i < size; i++) {
        uint64_t random = next_random(seed);
        bytes[i] = (uint8_t)(!has_small_ones ? random : i % 2 ? random % 64 / 60 : random % 40);
    }
    return cursor_over(bytes, size, false);
}

static void damage(struct text *format, uint64_t *seed)
{
    static const char bytes[] = "\"'\\%*,;:()[]{}\n\033\377 09x";

    for (int i = 0; i < 3; i++) {
        size_t place = next_random(seed) % format->size;
        format->bytes[place] = bytes[next_random(seed) % sizeof(bytes)];
    }
    if (next_random(seed) % 4 == 0)
        format->size = next_random(seed) % format->size;
}

static void print_garbage(uint64_t *seed, bool is_damaged, struct text *output)
{
    AUTO_TEXT struct text format = {0};
    uint8_t choice_bytes[256], raw_bytes[RAW_SIZE];
    struct cursor choices = fill(choice_bytes, sizeof(choice_bytes), seed, false);
    size_t raw_size = next_random(seed) % 4 ? RAW_SIZE : next_random(seed) % RAW_SIZE;
    struct cursor raw = fill(raw_bytes, raw_size, seed, next_random(seed) % 4);

    garbage_format(&choices, &format);
    if (is_damaged)
        damage(&format, seed);
    output->size = 0;
    assert_ok(garbage_print(&format, raw, (unsigned)next_random(seed), output));
    for (size_t i = 0; i < output->size; i++) {
        uint8_t byte = (uint8_t)output->bytes[i];
        require((byte >= ' ' && byte != 0x7f && byte != 0xff) || byte == '\n' || byte == '\t');
    }
}

TEST(any_expression_stays_within_its_conversion)
{
    AUTO_TEXT struct text output = {0};
    uint64_t seed = 0;
    unsigned evaluated = 0;

    for (int i = 0; i < ROUNDS; i++) {
        print_garbage(&seed, false, &output);
        const char *text = text_string(&output);
        require(starts_with(text, "[") && ends_with(text, "]"));
        evaluated += !strpbrk(text, "?=");
    }
    assert_in_range(evaluated, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

TEST(a_damaged_format_yields_only_text)
{
    AUTO_TEXT struct text output = {0};
    uint64_t seed = UINT32_MAX;

    for (int i = 0; i < ROUNDS; i++)
        print_garbage(&seed, true, &output);
}

TEST(a_field_is_found_by_its_whole_name)
{
    CLEANUP(arena_release) struct arena arena = {0};
    struct tracepoint_format format = {.text = GARBAGE_FIELDS, .size = strlen(GARBAGE_FIELDS)};
    static const uint8_t raw[] = {0, 0, 0, 0, 0xfe};
    struct sample sample = {.raw = raw, .raw_size = sizeof(raw)};
    struct trace_layout layout;

    assert_ok(trace_layout_parse(&(struct tracing_data){.long_size = 8}, &format, &arena, &layout));
    assert_non_null(trace_field_find(layout.fields, "common_pid", 10));
    assert_null(trace_field_find(layout.fields, "common", 6));
    assert_null(trace_field_find(layout.own, "common_pid", 10));

    const struct trace_field *field = trace_field_find(layout.own, "a", 1);
    struct cursor value = trace_field_value(field, &sample);
    assert_int_equal(trace_field_take(field, &value), -2);
    assert_true(trace_field_value(trace_field_find(layout.own, "b", 1), &sample).overrun);
}

RUN_TESTS(cmocka_unit_test(any_expression_stays_within_its_conversion),
          cmocka_unit_test(a_damaged_format_yields_only_text),
          cmocka_unit_test(a_field_is_found_by_its_whole_name))
