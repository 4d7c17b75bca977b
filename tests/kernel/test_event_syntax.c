#include "format/event_name.h"
#include "kernel/cpus.h"
#include "kernel/event_syntax.h"
#include "support/check.h"

#define AUTO_SPECS CLEANUP(event_specs_release)

static struct perf_event_attr parse_one(const char *text)
{
    AUTO_SPECS struct event_specs specs = {0};
    assert_ok(event_specs_parse(&specs, text));
    require(specs.list.count == 1);
    return specs.list.items[0].attr;
}

/* The numbers are those of perf_event_open(2). */
TEST(names_give_type_and_config)
{
    static const struct {
        const char *name;
        uint32_t type;
        uint64_t config;
    } cases[] = {
        {"cpu-cycles", 0, 0},
        {"branches", 0, 4},
        {"branch-misses", 0, 5},
        {"task-clock", 1, 1},
        {"cs", 1, 3},
        {"L1-dcache-load-misses", 3, 0x10000},
        {"l1d-miss-write", 3, 0x10100},
        {"LLC-prefetches", 3, 0x202},
        {"dTLB-speculative-read", 3, 0x203},
        {"branch-load-misses", 3, 0x10005},
        {"r1a8", 4, 0x1a8},
        {"r0xFFFFFFFFFFFFFFFF", 4, UINT64_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct perf_event_attr attr = parse_one(cases[i].name);
        assert_int_equal(attr.type, cases[i].type);
        assert_int_equal(attr.config, cases[i].config);
    }
}

TEST(modifiers_set_bits)
{
    struct perf_event_attr attr = parse_one("cycles:upp");
    assert_true(!attr.exclude_user && attr.exclude_kernel && attr.exclude_hv);
    assert_int_equal(attr.precise_ip, 2);

    attr = parse_one("r1:kGDIe");
    assert_true(attr.exclude_user && !attr.exclude_kernel);
    assert_true(attr.exclude_host && !attr.exclude_guest);
    assert_true(attr.pinned && attr.exclude_idle && attr.exclusive);
}

TEST(lists_append_and_keep_the_spelling)
{
    AUTO_SPECS struct event_specs specs = {0};
    assert_ok(event_specs_parse(&specs, "faults:u, cs "));
    assert_ok(event_specs_parse(&specs, "r1"));
    require(specs.list.count == 3);
    assert_string_equal(specs.list.items[0].name, "faults:u");
    assert_string_equal(specs.list.items[1].name, "cs");
}

TEST(mistakes_are_explained)
{
    AUTO_SPECS struct event_specs specs = {0};
    assert_fails(event_specs_parse(&specs, "page-fault:u"), EINVAL, "'page-faults'");
    assert_fails(event_specs_parse(&specs, "LLC-laod-misses"), EINVAL, "'LLC-load-misses'");
    assert_fails(event_specs_parse(&specs, "iTLB-stores"), EINVAL, "unknown event");
    assert_fails(event_specs_parse(&specs, "r10000000000000000"), EINVAL, "unknown event");
    assert_fails(event_specs_parse(&specs, "cycles:pppp"), EINVAL, "ppp");
    assert_fails(event_specs_parse(&specs, "cycles,"), EINVAL, "missing");
    assert_fails(event_specs_parse(&specs, ""), EINVAL, "missing");
    assert_fails(event_specs_parse(&specs, "{cs,cs"), EINVAL, "closing");
    assert_fails(event_specs_parse(&specs, "nothing/event=1/"), EINVAL, "PMU");
}

TEST(a_name_from_an_attr_parses_back)
{
    uint64_t seed = 1;

    for (int i = 0; i < 5000; i++) {
        struct perf_event_attr attr = {.type = random_below(&seed, 2)};
        attr.config = random_below(&seed, 10);
        if (random_below(&seed, 2)) {
            unsigned cache = random_below(&seed, 7), operation = random_below(&seed, 3);
            if (!cache_has_operation(cache, operation))
                continue;
            attr.type = PERF_TYPE_HW_CACHE;
            attr.config = cache_event_config(cache, operation, random_below(&seed, 2));
        }
        uint64_t bits = random_next(&seed);
        attr.exclude_user = bits & 1;
        attr.exclude_kernel = (bits & 3) == 2;
        attr.exclude_hv = bits >> 2 & 1;
        attr.precise_ip = bits >> 3 & 3;

        AUTO_TEXT struct text name = {0};
        assert_ok(event_name_from_attr(&attr, &name));
        struct perf_event_attr parsed = parse_one(text_string(&name));
        parsed.exclude_guest = 0;
        assert_memory_equal(&parsed, &attr, sizeof(attr));
    }
}

TEST(cpu_lists)
{
    static const char *const bad[] = {"3-1", "1,1", "-1", "0-", "a", "0-99999999999", "1;2"};
    AUTO_CPU_LIST struct cpu_list list = {0};

    assert_ok(cpu_list_parse(&list, "0-2,8\n"));
    require(list.numbers.count == 4);
    assert_memory_equal(list.numbers.items, ((int[]){0, 1, 2, 8}), 4 * sizeof(int));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(cpu_list_parse(&list, bad[i]), EINVAL, bad[i]);
}

RUN_TESTS(cmocka_unit_test(names_give_type_and_config), cmocka_unit_test(modifiers_set_bits),
          cmocka_unit_test(lists_append_and_keep_the_spelling),
          cmocka_unit_test(mistakes_are_explained),
          cmocka_unit_test(a_name_from_an_attr_parses_back), cmocka_unit_test(cpu_lists))
