/* Symbol tables and the text that they are read from. */
#include "base/pool.h"
#include "support/check.h"
#include "symbols/binary_internal.h"
#include "symbols/symbol_text.h"

#include <inttypes.h>

#define AUTO_TABLE CLEANUP(symbol_table_release)

static FILE *stream_of(const char *text)
{
    FILE *file = fmemopen((void *)text, strlen(text), "r");
    require(file);
    return file;
}

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol_entry *entry = symbol_table_find_latest(table, address);
    return entry ? symbol_table_name(table, entry) : "";
}

TEST(jit_maps_are_read_as_compilers_write_them)
{
    AUTO_TABLE struct symbol_table table = {0};
    const char *map = "\xef\xbb\xbf"
                      "1000 10 LazyCompile:*main /a b/c.js:1\r\n"
                      "nonsense\n\n2000 10\n"
                      "11111111111111111 10 too large\n"
                      "0x00000000000030A0 0x0000000000000010 void A.b(int)\n"
                      "4000\t10\tno newline";

    assert_ok(jit_map_parse(map, strlen(map), &table));
    assert_int_equal(table.count, 3);
    assert_string_equal(name_at(&table, 0x100f), "LazyCompile:*main /a b/c.js:1");
    assert_string_equal(name_at(&table, 0x1010), "");
    assert_string_equal(name_at(&table, 0x30a0), "void A.b(int)");
    assert_string_equal(name_at(&table, 0x4000), "no newline");
}

TEST(the_later_of_overlapping_entries_wins)
{
    enum {
        SPACE = 5000
    };

    for (uint64_t round = 0, seed = 1; round < 50; round++) {
        AUTO_TABLE struct symbol_table table = {0};
        AUTO_TEXT struct text map = {0};
        unsigned painted[2 * SPACE] = {0};
        uint64_t base = random_next(&seed) >> 1;

        for (unsigned number = 1; number <= 1 + round * 20; number++) {
            uint64_t start = random_below(&seed, SPACE);
            uint64_t size = 1 + random_below(&seed, number % 50 ? 40 : SPACE);
            text_printf(&map, "%" PRIx64 " %" PRIx64 " %u\n", base + start, size, number);
            while (size--)
                painted[start + size] = number;
        }
        assert_ok(jit_map_parse(text_string(&map), map.size, &table));
        for (size_t i = 0; i < COUNT_OF(painted); i++)
            assert_int_equal(strtoul(name_at(&table, base + i), NULL, 10), painted[i]);
    }
}

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
                               "ffffffff81000000 T _text\n"
                               "ffffffff81000000 T startup\n"
                               "ffffffff81000040 t $x\n"
                               "ffffffff81000100 W last\n"
                               "ffffffffc0100040 t second\t[one]\n"
                               "ffffffffc0100000 t first\t[one]\n"
                               "ffffffffc0200000 t other\t[two]\n"
                               "ffffffffc0300000 t bpf_prog_1\t[bpf]\n";

TEST(kernel_symbols_reach_to_the_next)
{
    AUTO_TABLE struct symbol_table table = {0};
    AUTO_STREAM FILE *file = stream_of(kallsyms);

    assert_ok(kallsyms_parse(file, KALLSYMS_KERNEL, NULL, &table));
    assert_string_equal(name_at(&table, 0xffffffff810000ff), "startup");
    assert_string_equal(name_at(&table, 0xffffffff81000100), "last");
    assert_string_equal(name_at(&table, 0xffffffffc0100000), "");
    assert_non_null(symbol_table_find_name(&table, "_text"));
}

TEST(module_symbols_stay_in_their_module)
{
    AUTO_TABLE struct symbol_table table = {0};
    AUTO_STREAM FILE *file = stream_of(kallsyms);

    assert_ok(kallsyms_parse(file, KALLSYMS_MODULES, NULL, &table));
    assert_int_equal(table.count, 3);
    assert_string_equal(name_at(&table, 0xffffffffc010003f), "first");
    assert_string_equal(name_at(&table, 0xffffffffc0100fff), "second");
    assert_string_equal(name_at(&table, 0xffffffffc01fffff), "");
}

TEST(a_line_names_its_module)
{
    AUTO_FREE struct kallsyms_line line = {0};
    AUTO_STREAM FILE *file = stream_of("ffffffffc0100000 t first\t[snd_hda]\n");

    require(kallsyms_next(file, &line));
    assert_string_equal(line.name, "first");
    assert_string_equal(line.module, "[snd_hda]");
}

TEST(a_ksymbol_covers_its_mapping)
{
    struct binary_spec spec = {.kind = BINARY_KSYMBOL, .path = "bpf_prog_1", .size = 32};
    struct symbol_options options = {0};
    AUTO(binary) struct binary *binary = NULL;
    const struct symbol *symbol;

    assert_ok(binary_new(&spec, &options, &binary));
    assert_ok(binary_find_symbol(binary, 31, &symbol));
    require(symbol);
    assert_string_equal(symbol->name, "bpf_prog_1");
    assert_ok(binary_find_symbol(binary, 32, &symbol));
    assert_null(symbol);
}

enum {
    PROBES = 2000,
    PROBE_STEP = 97
};

struct probes {
    struct binary *binary;
    const struct source_stack *found[PROBES];
};

static int probe(void *context, size_t index, __attribute__((unused)) unsigned worker)
{
    struct probes *probes = context;
    return binary_find_source(probes->binary, index * PROBE_STEP, &probes->found[index]);
}

/* top annotates a function anew at each refresh. */
TEST(asking_for_a_line_again_takes_no_memory)
{
    struct binary_spec spec = {.kind = BINARY_KSYMBOL, .path = "bpf_prog_1", .size = 32};
    struct symbol_options options = {0};
    AUTO(binary) struct binary *binary = NULL;
    struct source_frame frame;

    assert_ok(binary_new(&spec, &options, &binary));
    assert_ok(binary_find_line(binary, 1, true, &frame));
    const char *next = binary->results.next;
    assert_ok(binary_find_line(binary, 1, false, &frame));
    assert_string_equal(frame.function, "bpf_prog_1");
    assert_ptr_equal(binary->results.next, next);
}

TEST(many_threads_find_what_one_does)
{
    struct binary_spec spec = {.kind = BINARY_FILE, .path = "/proc/self/exe"};
    struct symbol_options options = {0};
    struct probes one = {0};
    struct probes many = {0};
    size_t named = 0;

    assert_ok(binary_new(&spec, &options, &one.binary));
    assert_ok(binary_new(&spec, &options, &many.binary));
    assert_ok(parallel_for(1, PROBES, probe, &one));
    assert_ok(parallel_for(4, PROBES, probe, &many));
    for (size_t i = 0; i < PROBES; i++) {
        require(one.found[i] && many.found[i]);
        assert_int_equal(one.found[i]->count, many.found[i]->count);
        assert_int_equal(one.found[i]->frames[0].line, many.found[i]->frames[0].line);
        if (one.found[i]->frames[0].function) {
            assert_string_equal(one.found[i]->frames[0].function,
                                many.found[i]->frames[0].function);
            named++;
        }
    }
    assert_true(named > 0);
    binary_free(one.binary);
    binary_free(many.binary);
}

RUN_TESTS(cmocka_unit_test(jit_maps_are_read_as_compilers_write_them),
          cmocka_unit_test(the_later_of_overlapping_entries_wins),
          cmocka_unit_test(kernel_symbols_reach_to_the_next),
          cmocka_unit_test(module_symbols_stay_in_their_module),
          cmocka_unit_test(a_line_names_its_module), cmocka_unit_test(a_ksymbol_covers_its_mapping),
          cmocka_unit_test(asking_for_a_line_again_takes_no_memory),
          cmocka_unit_test(many_threads_find_what_one_does))
