/* Arenas, vectors and maps, held against plain arrays. */
#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "support/check.h"

TEST(arena_memory_is_zeroed_aligned_and_disjoint)
{
    CLEANUP(arena_release) struct arena arena = {0};
    uint64_t seed = 1;
    uint8_t *blocks[500];
    size_t sizes[COUNT_OF(blocks)];

    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        sizes[i] = i % 200 == 100 ? (1 << 20) + 1 : random_below(&seed, 700);
        blocks[i] = arena_alloc(&arena, sizes[i]);
        require(blocks[i] && (uintptr_t)blocks[i] % 8 == 0);
        for (size_t at = 0; at < sizes[i]; at++)
            require(blocks[i][at] == 0);
        memset(blocks[i], (uint8_t)(i | 1), sizes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        for (size_t at = 0; at < sizes[i]; at++)
            require(blocks[i][at] == (uint8_t)(i | 1));
}

TEST(arena_copies_strings_and_bytes)
{
    CLEANUP(arena_release) struct arena arena = {0};
    const char unterminated[] = {'a', 'b', 'c'};

    assert_string_equal(arena_strdup(&arena, "whole"), "whole");
    assert_string_equal(arena_strndup(&arena, "whole", 99), "whole");
    assert_string_equal(arena_strndup(&arena, unterminated, 3), "abc");
    assert_memory_equal(arena_copy(&arena, unterminated, 3), "abc", 3);
    assert_non_null(arena_copy(&arena, NULL, 0));
}

TEST(arena_refuses_sizes_that_overflow)
{
    CLEANUP(arena_release) struct arena arena = {0};

    assert_null(arena_alloc(&arena, SIZE_MAX - 3));
    assert_null(arena_array(&arena, SIZE_MAX / 8 + 2, 8));
    assert_string_equal(failure_message(), "out of memory");
    assert_non_null(arena_array(&arena, 4, 8));
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

TEST(vec_keeps_sorts_and_visits_its_items)
{
    AUTO_VEC VEC(int) numbers = {0};
    int expected = 0;

    vec_sort(&numbers, compare_numbers);
    vec_each(number, &numbers)
        fail();
    for (int i = 0; i < 1000; i++) {
        assert_ok(vec_push(&numbers, i * 7 % 1000));
        assert_int_equal(*vec_last(&numbers), i * 7 % 1000);
    }
    vec_sort(&numbers, compare_numbers);
    vec_each(number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 1000);
}

TEST(vec_survives_a_refused_reservation)
{
    VEC(int) numbers = {0};

    assert_ok(vec_push(&numbers, 42));
    assert_fails(vec_reserve(&numbers, SIZE_MAX), ENOMEM, "out of memory");
    assert_int_equal(*vec_last(&numbers), 42);
    vec_release(&numbers);
    assert_int_equal(numbers.count + numbers.capacity, 0);
}

static void compare_map_with_array(uint64_t seed, size_t key_count, unsigned key_shift)
{
    CLEANUP(map_release) struct map map = {0};
    AUTO_FREE uint64_t *model = mem_zeroed(key_count, sizeof(*model));
    size_t count = 0;

    require(model);
    for (int step = 0; step < 20000; step++) {
        uint64_t key = random_below(&seed, key_count);
        uint64_t value = random_below(&seed, 2) ? random_next(&seed) | 1 : 0;

        assert_int_equal(map_get(&map, key << key_shift), model[key]);
        if (value)
            assert_ok(map_put(&map, key << key_shift, value));
        else
            map_remove(&map, key << key_shift);
        count += (value != 0) - (model[key] != 0);
        model[key] = value;
        assert_int_equal(map.count, count);
    }
    map_each(slot, &map) {
        assert_int_equal(slot->value, model[slot->key >> key_shift]);
        count--;
    }
    assert_int_equal(count, 0);
}

TEST(map_agrees_with_an_array)
{
    /* Few keys make clusters that wrap around the end of the table. */
    for (unsigned shift = 0; shift <= 48; shift += 12) {
        compare_map_with_array(shift, 12, shift);
        compare_map_with_array(shift, 3000, shift);
    }
}

TEST(hash_spreads_keys_that_differ_only_in_high_bits)
{
    for (unsigned shift = 0; shift <= 52; shift += 4) {
        unsigned loads[1024] = {0};
        for (uint64_t key = 0; key < 4096; key++)
            require(++loads[hash_u64(key << shift) % COUNT_OF(loads)] < 32);
    }
}

TEST(hash_depends_on_every_byte_and_on_the_length)
{
    uint8_t bytes[40] = {0};

    for (size_t size = 1; size <= sizeof(bytes); size++) {
        uint64_t plain = hash_bytes(bytes, size);
        assert_int_not_equal(plain, hash_bytes(bytes, size - 1));
        for (size_t i = 0; i < size; i++) {
            bytes[i] = 0x80;
            assert_int_not_equal((uint32_t)plain, (uint32_t)hash_bytes(bytes, size));
            bytes[i] = 0;
        }
    }
}

RUN_TESTS(cmocka_unit_test(arena_memory_is_zeroed_aligned_and_disjoint),
          cmocka_unit_test(arena_copies_strings_and_bytes),
          cmocka_unit_test(arena_refuses_sizes_that_overflow),
          cmocka_unit_test(vec_keeps_sorts_and_visits_its_items),
          cmocka_unit_test(vec_survives_a_refused_reservation),
          cmocka_unit_test(map_agrees_with_an_array),
          cmocka_unit_test(hash_spreads_keys_that_differ_only_in_high_bits),
          cmocka_unit_test(hash_depends_on_every_byte_and_on_the_length))
