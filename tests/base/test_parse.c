#include "base/parse.h"
#include "support/check.h"

#include <inttypes.h>
#include <stdio.h>

TEST(printed_numbers_parse_back)
{
    uint64_t seed = 1;

    for (int i = 0; i < 10000; i++) {
        uint64_t value = random_next(&seed) >> i % 64;
        uint64_t parsed;
        char typed[32];

        snprintf(typed, sizeof(typed), i % 3 ? "%020" PRIu64 : "0x%" PRIx64, value);
        assert_ok(parse_unsigned(typed, &parsed));
        assert_int_equal(parsed, value);
    }
}

TEST(a_number_is_the_whole_string)
{
    static const char *const wrong[] = {"", "-1", "+1", " 1", "1 ", "1.5", "1e3", "0x", "ten"};
    uint64_t value;

    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_fails(parse_unsigned(wrong[i], &value), EINVAL, "whole number");
    assert_ok(parse_unsigned("18446744073709551615", &value));
    assert_fails(parse_unsigned("18446744073709551616", &value), ERANGE, "too large");
}

TEST(sizes_are_powers_of_1024)
{
    static const struct {
        const char *typed;
        uint64_t bytes;
    } sizes[] = {{"7", 7}, {"7B", 7}, {"2k", 2048}, {"3M", 3145728}, {"8G", 8589934592}};
    uint64_t bytes;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(parse_size(sizes[i].typed, &bytes));
        assert_int_equal(bytes, sizes[i].bytes);
    }
    assert_fails(parse_size("1KB", &bytes), EINVAL, "not a size");
    assert_fails(parse_size("1X", &bytes), EINVAL, "not a size");
    assert_fails(parse_size("17179869184G", &bytes), ERANGE, "too large");
}

TEST(decimals_are_finite_and_use_a_full_stop)
{
    static const char *const wrong[] = {"", "0,5", "1.5%", "nan", "inf", "1e999"};
    double value;

    assert_ok(parse_decimal("0.25", &value));
    assert_true(value == 0.25);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_fails(parse_decimal(wrong[i], &value), EINVAL, "not a number");
}

RUN_TESTS(cmocka_unit_test(printed_numbers_parse_back),
          cmocka_unit_test(a_number_is_the_whole_string),
          cmocka_unit_test(sizes_are_powers_of_1024),
          cmocka_unit_test(decimals_are_finite_and_use_a_full_stop))
