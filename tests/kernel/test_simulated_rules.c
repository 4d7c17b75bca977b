/* What the simulator refuses. Each row is from kernel/events/core.c or from the PMU's driver. */
#include "base/compiler.h"
#include "support/check.h"

#include <perk/perk.h>

#include <linux/perf_event.h>

#define KIND(type) ((uint64_t)(type) << 32)
#define SAMPLING .sample_period = 10000
#define BRANCHES(kinds) .sample_type = PERF_SAMPLE_BRANCH_STACK, .branch_sample_type = (kinds)

enum {
    CPU_COUNT = 4,
};

struct rule {
    const char *model;
    int error;
    struct perf_event_attr attr;
    int cpu;
    unsigned release; /* as in 612, or 0 */
    int paranoid;     /* or 0 for none */
};

static const struct rule rules[] = {
    {"skylake-server", 0, {SAMPLING, .precise_ip = 3}},
    {"skylake-server", EINVAL, {.precise_ip = 1}},
    {"skylake-server", ENOENT, {.config = PERF_COUNT_HW_STALLED_CYCLES_BACKEND}},
    {"skylake-server", ENOENT, {PERF_TYPE_HW_CACHE, .config = PERF_COUNT_HW_CACHE_L1I}},
    {"skylake-server", EINVAL, {SAMPLING, BRANCHES(PERF_SAMPLE_BRANCH_USER)}},
    {"skylake-server",
     EINVAL,
     {SAMPLING, BRANCHES(PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_COND)}},
    {"skylake-server",
     EOPNOTSUPP,
     {PERF_TYPE_SOFTWARE, SAMPLING, BRANCHES(PERF_SAMPLE_BRANCH_ANY)}},
    {"skylake-server", EINVAL, {13}},
    {"skylake-server", EINVAL, {0}, .cpu = CPU_COUNT},
    {"skylake-server", EINVAL, {.read_format = PERF_FORMAT_LOST}, .release = 519},
    {"skylake-server", 0, {.read_format = PERF_FORMAT_LOST}, .release = 600},
    {"skylake-server", EACCES, {0}, .paranoid = 2},
    {"skylake-server", 0, {.exclude_kernel = 1}, .paranoid = 2},
    {"skylake-server", EACCES, {.exclude_kernel = 1}, .paranoid = 3},
    {"skylake-server",
     EACCES,
     {SAMPLING, BRANCHES(PERF_SAMPLE_BRANCH_ANY), .exclude_kernel = 1},
     .paranoid = 2},
    {"alder-lake", 0, {.config = KIND(10)}, .cpu = 2},
    {"alder-lake", ENOENT, {.config = KIND(10)}, .cpu = 1},
    {"alder-lake", ENOENT, {0}, .cpu = 2},
    {"sapphire-rapids", EINVAL, {PERF_TYPE_RAW, .config = 0x8000}},
    {"sapphire-rapids",
     ENODATA,
     {PERF_TYPE_RAW, .config = 0x1cd, SAMPLING, .sample_type = PERF_SAMPLE_DATA_SRC}},
    {"zen-4", 0, {SAMPLING, .precise_ip = 2}},
    {"zen-4", EOPNOTSUPP, {SAMPLING, .precise_ip = 3}},
    {"zen-4", EINVAL, {SAMPLING, .precise_ip = 2, .exclude_guest = 1}},
    {"zen-4", EINVAL, {SAMPLING, .precise_ip = 2, .exclude_kernel = 1}},
    {"zen-4", EINVAL, {SAMPLING, .precise_ip = 2}, .release = 601},
    {"zen-4", ENOENT, {.config = PERF_COUNT_HW_INSTRUCTIONS, SAMPLING, .precise_ip = 2}},
    {"zen-4", EOPNOTSUPP, {SAMPLING, BRANCHES(PERF_SAMPLE_BRANCH_CALL_STACK)}},
    {"zen-5", 0, {11, SAMPLING, .config1 = 128}},
    {"zen-5", EINVAL, {11, SAMPLING, .config1 = 30}},
    {"zen-5", 0, {11, SAMPLING, .config1 = 30}, .release = 614},
    {"ice-lake", EINVAL, {PERF_TYPE_RAW, .config = 0x8300}},
    {"neoverse", 0, {9, .sample_period = 1024}},
    {"neoverse", EINVAL, {9, .sample_freq = 1000, .freq = 1}},
    {"neoverse", 0, {0}},
    {"neoverse", 0, {PERF_TYPE_RAW, .config = 0x11}},
    {"neoverse", EOPNOTSUPP, {.exclude_idle = 1}},
    {"neoverse", EOPNOTSUPP, {SAMPLING, BRANCHES(PERF_SAMPLE_BRANCH_ANY)}},
    {"big-little", 0, {0}, .cpu = 3},
    {"big-little", 0, {.config = KIND(9)}, .cpu = 3},
    {"big-little", ENOENT, {.config = KIND(9)}, .cpu = 3, .release = 605},
    {"apple-m1", EOPNOTSUPP, {0}},
    {"apple-m1", 0, {.exclude_guest = 1}},
};

static struct perk_simulator *model_named(const char *name)
{
    struct perk_simulator *simulator;

    assert_ok(perk_simulator_new(&simulator));
    assert_ok(perk_simulator_add_model(simulator, name, CPU_COUNT));
    return simulator;
}

static int open_attr(struct perk_simulator *simulator, struct perf_event_attr attr, int cpu,
                     int group_fd)
{
    attr.size = sizeof(attr);
    return perk_simulator_hooks(simulator)->perf_event_open(simulator, &attr, 0, cpu, group_fd, 0);
}

TEST(each_rule_gives_the_kernels_error)
{
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        struct perk_simulator *simulator = model_named(rule->model);

        if (rule->release)
            perk_simulator_set_kernel(simulator, rule->release / 100, rule->release % 100);
        if (rule->paranoid)
            perk_simulator_set_paranoid(simulator, rule->paranoid);
        int result = open_attr(simulator, rule->attr, rule->cpu, -1);
        perk_simulator_free(simulator);
        if (MIN(result, 0) != -rule->error)
            fail_msg("rule %d gives %d", (int)(rule - rules), result);
    }
}

TEST(fixed_counters_add_to_the_room_of_a_group)
{
    struct perk_simulator *simulator = model_named("skylake-server");
    int leader = open_attr(simulator, (struct perf_event_attr){0}, -1, -1);
    struct perf_event_attr attr = {.config = PERF_COUNT_HW_INSTRUCTIONS};

    for (int i = 0; i < 1 + 4; i++)
        assert_true(open_attr(simulator, attr, -1, leader) >= 0);
    assert_int_equal(open_attr(simulator, attr, -1, leader), -EINVAL);
    perk_simulator_free(simulator);
}

TEST(a_thread_spends_its_time_on_both_kinds_of_core)
{
    struct perk_simulator *simulator = model_named("big-little");
    const struct perf_event_attr instructions = {9, .config = 0x08,
                                                 .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                                PERF_FORMAT_TOTAL_TIME_RUNNING};
    int fd = open_attr(simulator, instructions, -1, -1);
    uint64_t count[3];

    perk_simulator_advance(simulator, 1000);
    assert_int_equal(perk_simulator_hooks(simulator)->read(simulator, fd, count, sizeof(count)),
                     sizeof(count));
    assert_memory_equal(count, ((uint64_t[]){3000, 1000, 500}), sizeof(count));
    perk_simulator_free(simulator);
}

TEST(a_mistake_lists_the_models)
{
    struct perk_simulator *simulator;
    size_t count = 0;

    assert_ok(perk_simulator_new(&simulator));
    assert_fails(perk_simulator_write_sysfs(simulator, "/nowhere"), EINVAL, "add one first");
    assert_fails(perk_simulator_add_model(simulator, "zen-4", 1), ERANGE, "from 2");
    for (const char *name; (name = perk_simulator_model_name(count)); count++)
        assert_fails(perk_simulator_add_model(simulator, "pentium", 2), ENOENT, name);
    assert_int_equal(count, 10);
    perk_simulator_free(simulator);
}

RUN_TESTS(cmocka_unit_test(each_rule_gives_the_kernels_error),
          cmocka_unit_test(fixed_counters_add_to_the_room_of_a_group),
          cmocka_unit_test(a_thread_spends_its_time_on_both_kinds_of_core),
          cmocka_unit_test(a_mistake_lists_the_models))
