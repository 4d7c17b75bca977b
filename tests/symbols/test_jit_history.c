/* Which of a map's entries at one address is believed at a time. */
#include "base/clock.h"
#include "support/check.h"
#include "symbols/jit_dump.h"
#include "symbols/jit_history.h"

#include <stdio.h>

enum {
    SPACE = 400,
    LINE_COUNT = 60,
    LINES_PER_GROWTH = 4,
    TIME_PER_GROWTH = 10,
    UNSURE_TIME = 3, /* of which the lines were written in this much */
    END_TIME = (LINE_COUNT / LINES_PER_GROWTH + 2) * TIME_PER_GROWTH,
};

struct entry {
    uint64_t start;
    uint64_t size;
    uint64_t from;
    char name[16];
};

static void make_map(uint64_t *seed, struct entry *entries, struct text *map, struct text *growths)
{
    for (size_t i = 0; i < LINE_COUNT; i++) {
        struct entry *entry = &entries[i];

        entry->start = 1 + random_below(seed, SPACE / 8) * 8;
        entry->size = 1 + random_below(seed, 24);
        entry->from = (1 + i / LINES_PER_GROWTH) * TIME_PER_GROWTH;
        snprintf(entry->name, sizeof(entry->name), "function%zu", i);
        text_printf(map, "%jx %jx %s\n", (uintmax_t)entry->start, (uintmax_t)entry->size,
                    entry->name);
        if ((i + 1) % LINES_PER_GROWTH == 0)
            jit_growth_encode(
                growths, (struct jit_growth){map->size, entry->from, entry->from + UNSURE_TIME});
    }
    text_add_bytes(map, "", 1);
}

static void check_lookup(const struct entry *entries, const struct jit_dump *dump,
                         const struct symbol_table *names, uint64_t address, uint64_t time)
{
    const struct entry *latest = NULL, *first = NULL;
    size_t tenants = 0, candidates = 0;
    bool has_sure = false;
    uint64_t offset = 0;

    for (const struct entry *entry = entries; entry < entries + LINE_COUNT; entry++) {
        if (address - entry->start >= entry->size)
            continue;
        tenants++;
        first = first ?: entry;
        /* The first lines can have waited for any time. */
        if (entry->from > time && entry >= entries + LINES_PER_GROWTH)
            continue;
        latest = entry;
        has_sure |= time >= entry->from + UNSURE_TIME;
        candidates += time < entry->from + UNSURE_TIME;
    }

    enum jit_match match = jit_dump_locate(dump, address, time, &offset);
    assert_int_equal(match == JIT_AMBIGUOUS, candidates + has_sure > 1);
    if (match == JIT_NO_CODE)
        assert_true(tenants <= 1);
    if (match == JIT_NO_CODE || match == JIT_AMBIGUOUS)
        return;
    const struct symbol_entry *symbol = symbol_table_find(names, offset);
    require(symbol && first);
    assert_string_equal(symbol_table_name(names, symbol), (latest ?: first)->name);
}

TEST(an_address_has_its_latest_entry_or_no_name)
{
    for (uint64_t round = 0, seed = 1; round < 20; round++) {
        AUTO_TEXT struct text map = {0}, growths = {0};
        AUTO(jit_dump) struct jit_dump *dump = NULL;
        CLEANUP(symbol_table_release) struct symbol_table names = {0};
        struct entry entries[LINE_COUNT];

        make_map(&seed, entries, &map, &growths);
        assert_ok(jit_history_read(&map, cursor_over(growths.bytes, growths.size, false),
                                   &(struct jit_process){0}, &dump));
        require(dump);
        assert_ok(jit_dump_symbols(dump, false, &names));
        for (size_t i = 0; i < 2000; i++) {
            uint64_t address = random_below(&seed, SPACE);
            check_lookup(entries, dump, &names, address, random_below(&seed, END_TIME));
        }
    }
}

TEST(a_line_from_a_full_buffer_may_be_as_old_as_the_write_before)
{
    const uint64_t second = 1000000000;
    AUTO_TEXT struct text map = {0}, growths = {0};
    AUTO(jit_dump) struct jit_dump *dump = NULL;
    uint64_t offset;

    text_add(&map, "100 10 first\n");
    jit_growth_encode(&growths, (struct jit_growth){map.size, second, second});
    text_add(&map, "100 10 second\n200 10 cu");
    jit_growth_encode(&growths, (struct jit_growth){map.size, 5 * second, 5 * second});
    text_add_bytes(&map, "", 1);
    assert_ok(jit_history_read(&map, cursor_over(growths.bytes, growths.size, false),
                               &(struct jit_process){0}, &dump));
    require(dump);
    assert_int_equal(jit_dump_locate(dump, 0x100, 3 * second, &offset), JIT_AMBIGUOUS);
    assert_int_equal(jit_dump_locate(dump, 0x100, 6 * second, &offset), JIT_FOR_GOOD);
}

/* The first map is written at 10 s, the next at 20 s, and so on. NULL stands for no name. */
static void check_whole_maps(const char *const *maps, uint64_t address, uint64_t seconds,
                             const char *expected)
{
    AUTO_TEXT struct text all = {0}, growths = {0};
    AUTO(jit_dump) struct jit_dump *dump = NULL;
    uint64_t offset = 0;

    for (size_t i = 0; maps[i]; i++) {
        uint64_t time = (i + 1) * 10 * NS_PER_SECOND;

        if (i)
            jit_growth_encode(&growths, (struct jit_growth){0, JIT_MARK_REWRITE, time});
        jit_growth_encode(&growths, (struct jit_growth){strlen(maps[i]), time, time});
        text_add_bytes(&all, maps[i], strlen(maps[i]) + 1);
    }
    assert_ok(jit_history_read(&all, cursor_over(growths.bytes, growths.size, false),
                               &(struct jit_process){0}, &dump));
    require(dump);

    enum jit_match match = jit_dump_locate(dump, address, seconds * NS_PER_SECOND, &offset);
    assert_int_equal(match == JIT_NO_CODE || match == JIT_AMBIGUOUS, !expected);
    if (expected)
        assert_string_equal(jit_dump_find_code(dump, offset)->name, expected);
}

TEST(code_has_no_name_before_a_map_that_lacks_it)
{
    const char *const maps[] = {"1 1 a\n", "1 1 a\n", "1 1 a\n2 1 b\n", NULL};

    check_whole_maps(maps, 2, 15, NULL);
    check_whole_maps(maps, 2, 25, "b");
}

TEST(while_code_comes_and_goes_only_what_stays_has_a_name)
{
    const char *const maps[] = {"1 1 old\n", "1 1 old\n2 1 brief\n3 1 stays\n",
                                "1 1 old\n3 1 stays\n4 1 new\n", "4 1 new\n5 1 last\n", NULL};

    check_whole_maps(maps, 2, 15, "brief");
    check_whole_maps(maps, 2, 25, NULL);
    check_whole_maps(maps, 3, 25, "stays");
    check_whole_maps(maps, 4, 25, NULL);
    check_whole_maps(maps, 4, 35, "new");
    /* What went in the last interval had lasted, so that is no sign of code in neither map. */
    check_whole_maps(maps, 1, 35, "old");
    check_whole_maps(maps, 5, 35, "last");
}

TEST(only_the_last_map_goes_stale_and_not_before_it_is_written)
{
    static const char map[] = "1 1 method\n2 1 Interpreter\n3 1 Compile::scratch_buffer\n";
    static const struct {
        uint64_t stale_at, address, time;
        enum jit_match match;
    } cases[] = {
        {30, 1, 15, JIT_FOR_NOW},   {30, 1, 29, JIT_FOR_NOW}, {30, 1, 30, JIT_AMBIGUOUS},
        {30, 2, 30, JIT_NO_CODE},   {30, 3, 29, JIT_NO_CODE}, {18, 1, 19, JIT_FOR_NOW},
        {18, 1, 20, JIT_AMBIGUOUS},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct jit_growth history[] = {
            {strlen(map), 10, 10},
            {0, JIT_MARK_STALE, 12},
            {0, JIT_MARK_REWRITE, 20},
            {strlen(map), 20, 20},
            {0, JIT_MARK_STALE, cases[i].stale_at},
        };
        AUTO_TEXT struct text maps = {0}, growths = {0};
        AUTO(jit_dump) struct jit_dump *dump = NULL;
        uint64_t offset;

        text_add_bytes(&maps, map, sizeof(map));
        text_add_bytes(&maps, map, sizeof(map));
        for (size_t j = 0; j < COUNT_OF(history); j++)
            jit_growth_encode(&growths, history[j]);
        assert_ok(jit_history_read(&maps, cursor_over(growths.bytes, growths.size, false),
                                   &(struct jit_process){0}, &dump));
        require(dump);
        assert_int_equal(jit_dump_locate(dump, cases[i].address, cases[i].time, &offset),
                         cases[i].match);
    }
}

RUN_TESTS(cmocka_unit_test(only_the_last_map_goes_stale_and_not_before_it_is_written),
          cmocka_unit_test(code_has_no_name_before_a_map_that_lacks_it),
          cmocka_unit_test(while_code_comes_and_goes_only_what_stays_has_a_name),
          cmocka_unit_test(an_address_has_its_latest_entry_or_no_name),
          cmocka_unit_test(a_line_from_a_full_buffer_may_be_as_old_as_the_write_before))
