/* Which of a map's entries at one address is believed at a time. */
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
    const struct entry *latest = NULL;
    size_t tenants = 0;
    uint64_t offset = 0;

    for (const struct entry *entry = entries; entry < entries + LINE_COUNT; entry++) {
        bool covers = address - entry->start < entry->size;
        tenants += covers;
        if (covers && entry->from <= time)
            latest = entry;
    }

    enum jit_match match = jit_dump_locate(dump, address, time, &offset);
    if (match != JIT_FOR_NOW && match != JIT_FOR_GOOD) {
        assert_true(!latest || tenants == 1);
        return;
    }
    const struct symbol_entry *symbol = symbol_table_find(names, offset);
    require(latest);
    assert_string_equal(symbol ? symbol_table_name(names, symbol) : "",
                        time < latest->from + UNSURE_TIME ? "" : latest->name);
}

TEST(an_address_has_its_latest_entry_or_no_name)
{
    for (uint64_t round = 0, seed = 1; round < 20; round++) {
        AUTO_TEXT struct text map = {0}, growths = {0};
        AUTO(jit_dump) struct jit_dump *dump = NULL;
        CLEANUP(symbol_table_release) struct symbol_table names = {0};
        struct entry entries[LINE_COUNT];

        make_map(&seed, entries, &map, &growths);
        assert_ok(
            jit_history_read(map.bytes, cursor_over(growths.bytes, growths.size, false), &dump));
        require(dump);
        assert_ok(jit_dump_symbols(dump, false, &names));
        for (size_t i = 0; i < 2000; i++) {
            uint64_t address = random_below(&seed, SPACE);
            check_lookup(entries, dump, &names, address, random_below(&seed, END_TIME));
        }
    }
}

RUN_TESTS(cmocka_unit_test(an_address_has_its_latest_entry_or_no_name))
