/* The output buffer, held against snprintf and the C library's UTF-8 decoder. */
#include "base/text.h"
#include "support/check.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <wchar.h>

static void compare_number(uint64_t value, int width)
{
    AUTO_TEXT struct text text = {0};
    char expected[256];

    text_add_unsigned(&text, value, width);
    text_add_char(&text, '|');
    text_add_signed(&text, (int64_t)value, width);
    text_add_char(&text, '|');
    text_add_hex(&text, value, width);
    snprintf(expected, sizeof(expected), "%*" PRIu64 "|%*" PRId64 "|%*" PRIx64, width, value, width,
             (int64_t)value, width, value);
    assert_string_equal(text_string(&text), expected);
}

static void compare_neighbours(uint64_t value)
{
    for (int width = 0; width < 40; width++) {
        for (uint64_t step = 0; step < 3; step++) {
            compare_number(value + step - 1, width);
            compare_number(-(value + step - 1), width);
        }
    }
}

TEST(numbers_match_snprintf_where_their_length_changes)
{
    for (uint64_t power = 1; power; power <<= 1)
        compare_neighbours(power);
    for (uint64_t power = 1, exponent = 0; exponent <= 19; exponent++, power *= 10)
        compare_neighbours(power);
}

TEST(random_numbers_match_snprintf)
{
    uint64_t seed = 1;

    for (int i = 0; i < 50000; i++) {
        uint64_t value = random_next(&seed);
        compare_number(value >> value % 64, (int)random_below(&seed, 70));
    }
}

TEST(digits_have_leading_zeros)
{
    char digits[DIGITS_ROOM];

    *put_digits(digits, 4207, 9) = '\0';
    assert_string_equal(digits, "000004207");
}

TEST(all_six_digit_numbers_are_right)
{
    char expected[DIGITS_ROOM];
    char digits[DIGITS_ROOM];

    for (uint32_t value = 0; value < 1000000; value++) {
        put_digits(expected, value, 6);
        put_six_digits(digits, value);
        assert_memory_equal(digits, expected, 6);
    }
}

TEST(printf_output_of_any_length_is_whole)
{
    for (int length = 1; length < 600; length++) {
        AUTO_TEXT struct text text = {0};
        char expected[1024];

        text_add_repeated(&text, ' ', length % 9);
        text_printf(&text, "%*d", length, 7);
        text_add(&text, "end");
        snprintf(expected, sizeof(expected), "%*dend", length % 9 + length, 7);
        assert_string_equal(text_string(&text), expected);
    }
}

TEST(fixed_numbers_match_snprintf)
{
    uint64_t seed = 2;

    for (int i = 0; i < 5000; i++) {
        AUTO_TEXT struct text text = {0};
        double value = ((double)random_below(&seed, 2000000) - 1e6) / 8000;
        char expected[64];

        text_add_fixed(&text, value, i % 12, i % 5);
        snprintf(expected, sizeof(expected), "%*.*f", i % 12, i % 5, value);
        assert_string_equal(text_string(&text), expected);
    }
}

TEST(a_failed_write_is_remembered)
{
    AUTO_TEXT struct text text = {0};

    text_add(&text, "before");
    assert_ok(text_status(&text));
    assert_null(text_reserve(&text, SIZE_MAX));
    text_add(&text, "after");
    assert_fails(text_status(&text), ENOMEM, "out of memory");
    assert_string_equal(text_string(&text), "");
}

static void escape_with_libc(const char *name, char *to)
{
    while (*name) {
        wchar_t code = 0;
        size_t length = mbrtowc(&code, name, strlen(name), &(mbstate_t){0});
        bool control =
            code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;

        if (length > 4 || control || code > 0x10ffff || code == 0xfffe || code == 0xffff) {
            to += sprintf(to, "\\x%02x", (uint8_t)*name++);
        } else {
            to = mempcpy(to, name, length);
            name += length;
        }
    }
    *to = '\0';
}

TEST(names_keep_printable_utf8_and_escape_the_rest)
{
    static const char edges[] = "a \n\x1b\x7f\x80\x8f\x90\x9b\x9f\xa0\xbd\xbe\xbf"
                                "\xc0\xc2\xdf\xe0\xe2\xed\xef\xf0\xf4\xf5\xff";
    uint64_t seed = 3;

    require(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int i = 0; i < 100000; i++) {
        AUTO_TEXT struct text text = {0};
        char name[7] = {0};
        char expected[4 * sizeof(name)];

        for (size_t at = 0; at < sizeof(name) - 1; at++)
            name[at] = edges[random_below(&seed, sizeof(edges) - 1)];
        text_add_name(&text, name);
        escape_with_libc(name, expected);
        assert_string_equal(text_string(&text), expected);
    }
}

RUN_TESTS(cmocka_unit_test(numbers_match_snprintf_where_their_length_changes),
          cmocka_unit_test(random_numbers_match_snprintf),
          cmocka_unit_test(digits_have_leading_zeros),
          cmocka_unit_test(all_six_digit_numbers_are_right),
          cmocka_unit_test(printf_output_of_any_length_is_whole),
          cmocka_unit_test(fixed_numbers_match_snprintf),
          cmocka_unit_test(a_failed_write_is_remembered),
          cmocka_unit_test(names_keep_printable_utf8_and_escape_the_rest))
