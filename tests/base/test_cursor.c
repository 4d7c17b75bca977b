#include "base/cursor.h"
#include "base/memory.h"
#include "support/check.h"

static uint64_t read_number(struct cursor *cursor, size_t size)
{
    switch (size) {
    case 1:
        return cursor_u8(cursor);
    case 2:
        return cursor_u16(cursor);
    case 4:
        return cursor_u32(cursor);
    default:
        return cursor_u64(cursor);
    }
}

TEST(numbers_match_a_bytewise_reader_in_both_orders)
{
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        size_t size = random_below(&seed, 40);
        AUTO_FREE uint8_t *bytes = mem_zeroed(size, 1);
        require(bytes);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)random_next(&seed);

        bool swap = round % 2;
        bool big_endian = swap != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
        struct cursor cursor = cursor_over(bytes, size, swap);
        for (size_t at = 0; at < size + 16;) {
            size_t width = (size_t)1 << random_below(&seed, 4);
            uint64_t expected = 0;
            for (size_t i = 0; at + width <= size && i < width; i++)
                expected = expected << 8 | bytes[at + (big_endian ? i : width - 1 - i)];
            at += width;
            assert_int_equal(read_number(&cursor, width), expected);
            assert_int_equal(cursor.overrun, at > size);
        }
    }
}

TEST(huge_counts_do_not_wrap)
{
    struct cursor cursor = cursor_over("12345678", 8, false);

    assert_null(cursor_take_array(&cursor, UINT64_MAX / 8 + 2, 8));
    assert_true(cursor.overrun);
    assert_int_equal(cursor_left(&cursor), 0);
}

TEST(a_part_ends_where_it_was_split)
{
    struct cursor whole = cursor_over("abcd", 4, true);
    struct cursor part = cursor_split(&whole, 1);

    assert_true(part.swap);
    assert_int_equal(cursor_u16(&part), 0);
    assert_true(part.overrun && !whole.overrun);
    assert_int_equal(cursor_u8(&whole), 'b');
    part = cursor_split(&whole, 3);
    assert_true(part.overrun && whole.overrun);
}

TEST(a_string_needs_its_terminator)
{
    struct cursor cursor = cursor_over("one\0\0two", 8, false);

    assert_string_equal(cursor_string(&cursor), "one");
    assert_string_equal(cursor_string(&cursor), "");
    assert_false(cursor.overrun);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.overrun);
}

RUN_TESTS(cmocka_unit_test(numbers_match_a_bytewise_reader_in_both_orders),
          cmocka_unit_test(huge_counts_do_not_wrap),
          cmocka_unit_test(a_part_ends_where_it_was_split),
          cmocka_unit_test(a_string_needs_its_terminator))
