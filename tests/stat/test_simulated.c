/* What needs hardware counters: figures, multiplexing, groups and hybrid cores. */
#include "base/clock.h"
#include "stat/printer.h"
#include "stat/stat.h"
#include "support/check.h"
#include "support/made_up_sysfs.h"

#include <perk/simulator.h>

enum {
    CORE_PMU = PERF_TYPE_RAW,
    ATOM_PMU = 10,
    MILLION = 1000000,
};

/* A read comes after the counters are stopped, so each has been enabled for one second. */
struct bench {
    struct perk_simulator *simulator;
    struct stat_options options;
    struct text output;
    struct sink sink;
};

static int collect(void *output, const void *bytes, size_t size)
{
    text_add_bytes(output, bytes, size);
    return 0;
}

static void add_event(struct bench *bench, uint32_t type, uint64_t config, uint64_t per_second,
                      double absence)
{
    struct perk_simulated_event event = {sizeof(event), type, 0, config, per_second, absence};
    assert_ok(perk_simulator_add_event(bench->simulator, &event));
}

static void add_hardware(struct bench *bench, uint64_t config, uint64_t millions)
{
    add_event(bench, PERF_TYPE_HARDWARE, config, millions * MILLION, 0);
}

static void add_pmu(struct bench *bench, uint32_t type, uint32_t counters)
{
    struct perk_simulated_pmu pmu = {sizeof(pmu), type, counters};
    assert_ok(perk_simulator_add_pmu(bench->simulator, &pmu));
}

static void set_up(struct bench *bench, const char *events)
{
    *bench = (struct bench){.sink = {collect, &bench->output},
                            .options = {.sink = &bench->sink, .style.separator = ";"}};
    assert_ok(perk_simulator_new(&bench->simulator));
    perk_simulator_set_pace(bench->simulator, NS_PER_SECOND);
    add_event(bench, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, NS_PER_SECOND, 0);
    add_hardware(bench, PERF_COUNT_HW_CPU_CYCLES, 3000);
    add_hardware(bench, PERF_COUNT_HW_INSTRUCTIONS, 4500);
    add_hardware(bench, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 800);
    add_hardware(bench, PERF_COUNT_HW_BRANCH_MISSES, 20);
    assert_ok(event_specs_parse(&bench->options.events, events));
}

static int run(struct bench *bench)
{
    char program[] = "true";
    int wait_status;

    assert_ok(perk_set_thread_hooks(perk_simulator_hooks(bench->simulator)));
    int outcome = stat_run(&bench->options, (char *[]){program, NULL}, -1, &wait_status);
    perk_clear_thread_hooks();
    return outcome;
}

static void expect(struct bench *bench, const char *lines)
{
    if (!bench->output.size)
        assert_ok(run(bench));
    if (!strstr(text_string(&bench->output), lines))
        fail_msg("expected\n%s\nin\n%s", lines, text_string(&bench->output));
}

static void tear_down(struct bench *bench)
{
    perk_simulator_free(bench->simulator);
    event_specs_release(&bench->options.events);
    metrics_release(&bench->options.metrics);
    names_release(&bench->options.metric_options.requested);
    text_release(&bench->output);
}

TEST(derives_the_usual_figures)
{
    struct bench bench;
    set_up(&bench, "task-clock,cycles,instructions,branches,branch-misses");
    assert_ok(stat_complete_events(&bench.options.events, 1));
    add_event(&bench, PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1D, 4000, 0);
    add_event(&bench, PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1D | 1 << 16, 50, 0);

    expect(&bench, "1000.00;msec;task-clock;1000000000;100.00;");
    expect(&bench, "3000000000;;cycles;1000000000;100.00;3.000;GHz\n"
                   "4500000000;;instructions;1000000000;100.00;1.50;insn per cycle\n"
                   "800000000;;branches;1000000000;100.00;800.000;M/sec\n"
                   "20000000;;branch-misses;1000000000;100.00;2.50;of all branches\n"
                   "4000;;L1-dcache-loads;1000000000;100.00;4.000;K/sec\n"
                   "50;;L1-dcache-load-misses;1000000000;100.00;1.25;of all L1-dcache accesses\n"
                   "<not supported>;;LLC-loads;0;100.00;;\n");
    tear_down(&bench);
}

TEST(divides_only_events_with_the_same_modifiers)
{
    struct bench bench;
    set_up(&bench, "cycles:u,instructions:k,instructions:u");
    expect(&bench, "instructions:k;1000000000;100.00;;\n");
    expect(&bench, "instructions:u;1000000000;100.00;1.50;insn per cycle\n");
    tear_down(&bench);
}

TEST(scales_multiplexed_counts_and_says_so)
{
    struct bench bench;
    set_up(&bench, "cycles,instructions,branches,branch-misses");
    add_pmu(&bench, CORE_PMU, 2);
    bench.options.style = (struct stat_style){.groups_digits = true};
    expect(&bench, "     4,500,000,000      instructions                     #    1.50  insn per "
                   "cycle           (50.00%)\n");
    tear_down(&bench);
}

TEST(leaves_counts_unscaled_on_request)
{
    struct bench bench;
    set_up(&bench, "cycles,instructions");
    add_pmu(&bench, CORE_PMU, 1);
    bench.options.style.no_scale = true;
    expect(&bench, "1500000000;;cycles;500000000;50.00;;\n");
    tear_down(&bench);
}

TEST(an_event_that_never_ran_is_not_counted)
{
    struct bench bench;
    set_up(&bench, "cycles,instructions");
    add_event(&bench, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 1, 1);
    expect(&bench, "<not counted>;;cycles;0;0.00;;\n"
                   "4500000000;;instructions;1000000000;100.00;;\n");
    tear_down(&bench);
}

TEST(only_a_weak_group_is_split_to_fit)
{
    struct bench bench;
    set_up(&bench, "{cycles,instructions,branches}");
    add_pmu(&bench, CORE_PMU, 2);
    expect(&bench, "<not supported>;;branches;");
    tear_down(&bench);

    set_up(&bench, "{cycles,instructions,branches}:W");
    add_pmu(&bench, CORE_PMU, 2);
    expect(&bench, ";;branches;666666667;66.67;");
    tear_down(&bench);
}

static void add_hybrid(struct bench *bench, uint64_t pmu, uint64_t config, uint64_t per_second)
{
    add_event(bench, PERF_TYPE_HARDWARE, pmu << 32 | config, per_second,
              pmu == ATOM_PMU ? 0.75 : 0.25);
}

static const char *const hybrid_files[][2] = {
    {PMUS "cpu_core/type", "4"}, {PMUS "cpu_core/cpus", "0"},          {PMUS "cpu_atom/type", "10"},
    {PMUS "cpu_atom/cpus", "1"}, {"devices/system/cpu/online", "0-1"},
};

TEST(keeps_the_kinds_of_a_hybrid_cpu_apart)
{
    struct bench bench;

    sysfs_make(hybrid_files, COUNT_OF(hybrid_files));
    set_up(&bench, "cycles,instructions");
    add_pmu(&bench, CORE_PMU, 0);
    add_pmu(&bench, ATOM_PMU, 0);
    add_hybrid(&bench, CORE_PMU, PERF_COUNT_HW_CPU_CYCLES, 4000);
    add_hybrid(&bench, ATOM_PMU, PERF_COUNT_HW_CPU_CYCLES, 2000);
    add_hybrid(&bench, CORE_PMU, PERF_COUNT_HW_INSTRUCTIONS, 12000);
    add_hybrid(&bench, ATOM_PMU, PERF_COUNT_HW_INSTRUCTIONS, 1000);
    expect(&bench, "9000;;cpu_core/instructions/;750000000;75.00;3.00;insn per cycle\n"
                   "250;;cpu_atom/instructions/;250000000;25.00;0.50;insn per cycle\n");
    tear_down(&bench);
    sysfs_remove();
}

static void add_controller(struct bench *bench, const char *pmu, uint32_t type, uint64_t lines)
{
    struct event_spec *spec;
    assert_ok(event_specs_add(&bench->options.events, "reads", &spec));
    assert_ok(event_spec_set(&spec->pmu, pmu));
    assert_ok(event_spec_set(&spec->unit, "MiB"));
    assert_ok(cpu_list_parse(&spec->cpus, "0"));
    spec->attr.type = type;
    spec->is_uncore = true;
    spec->scale = 64.0 / (1 << 20);
    add_event(bench, type, 0, lines, 0);
}

TEST(sums_uncore_events_in_their_unit)
{
    for (int no_merge = 0; no_merge < 2; no_merge++) {
        struct bench bench;
        set_up(&bench, "page-faults");
        add_controller(&bench, "imc_0", 21, 1 << 14);
        add_controller(&bench, "imc_1", 22, 1 << 13);
        bench.options.style.no_merge = no_merge;
        expect(&bench, no_merge ? "\n0.50;MiB;reads [imc_1];" : "\n1.50;MiB;reads;");
        tear_down(&bench);
    }
}

static void set_up_model(struct bench *bench, const char *model, const char *events)
{
    struct perk_simulator *simulator;

    sysfs_make(NULL, 0);
    assert_ok(perk_simulator_new(&simulator));
    assert_ok(perk_simulator_add_model(simulator, model, 4));
    assert_ok(perk_simulator_write_sysfs(simulator, getenv("SYSFS_PATH")));
    perk_simulator_free(simulator);
    set_up(bench, events);
    assert_ok(perk_simulator_add_model(bench->simulator, model, 4));
}

/* Half a second on each kind, at 1e7 a second. Twelve events take turns on six counters. */
TEST(multiplexing_on_one_kind_is_scaled_to_the_time_spent_there)
{
    AUTO_TEXT struct text events = {0};
    struct bench bench;

    for (int i = 0; i < 12; i++)
        text_add(&events, ",cpu_atom/branch-misses/");
    set_up_model(&bench, "alder-lake", text_string(&events) + 1);
    expect(&bench, "5000000;;cpu_atom/branch-misses/;250000000;25.00;;\n");
    assert_null(strstr(text_string(&bench.output), "cpu_core"));
    tear_down(&bench);
    sysfs_remove();
}

TEST(multiplexing_on_both_kinds_adds_up_to_the_whole)
{
    AUTO_TEXT struct text events = {0};
    struct bench bench;

    for (int i = 0; i < 12; i++)
        text_add(&events, ",branch-misses");
    set_up_model(&bench, "big-little", text_string(&events) + 1);
    expect(&bench, "5000000;;armv8_cortex_a55/branch-misses/;250000000;25.00;;\n"
                   "5000000;;armv8_cortex_a76/branch-misses/;250000000;25.00;;\n");
    tear_down(&bench);
    sysfs_remove();
}

static void keep_note(void *notes, const char *message)
{
    text_add(notes, message);
}

TEST(an_event_without_a_counter_points_to_the_watchdog)
{
    static const char *const files[][2] = {{"sys/kernel/nmi_watchdog", "1"}};
    AUTO_TEXT struct text notes = {0};
    struct notifier notifier = {.note = keep_note, .context = &notes};
    struct bench bench;

    sysfs_make(files, COUNT_OF(files));
    setenv("PROC_PATH", getenv("SYSFS_PATH") ?: "", 1);
    set_up(&bench, "{cycles,instructions}");
    bench.options.notifier = &notifier;
    assert_ok(run(&bench));
    assert_null(strstr(text_string(&notes), "never got"));

    add_event(&bench, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 1, 1);
    assert_ok(run(&bench));
    expect(&bench, "<not counted>;;cycles");
    assert_non_null(strstr(text_string(&notes), "sysctl kernel.nmi_watchdog=0"));
    tear_down(&bench);
    unsetenv("PROC_PATH");
    sysfs_remove();
}

TEST(gives_stalls_a_line_of_their_own)
{
    struct bench bench;
    set_up(&bench, "cycles,stalled-cycles-backend,instructions");
    add_hardware(&bench, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, 900);
    expect(&bench, ";30.00;backend cycles idle\n");
    expect(&bench, "insn per cycle\n;;;;;0.20;stalled cycles per insn\n");
    tear_down(&bench);
}

static void add_metrics(struct bench *bench, const char *names)
{
    assert_ok(names_split(&bench->options.metric_options.requested, names, ","));
    assert_ok(stat_add_metrics(&bench->options, target_names_cpus(&bench->options.target)));
}

/* Four events share two counters. */
TEST(marks_a_metric_whose_events_ran_apart)
{
    for (int no_group = 0; no_group < 2; no_group++) {
        struct bench bench;
        set_up(&bench, "task-clock");
        add_pmu(&bench, CORE_PMU, 2);
        bench.options.metric_options.no_group = no_group;
        add_metrics(&bench, "insn_per_cycle,branch_miss_rate");
        expect(&bench, no_group ? ";50.00;1.5;instructions  insn_per_cycle;estimate\n"
                                : ";50.00;1.5;instructions  insn_per_cycle\n");

        bench.output.size = 0;
        bench.options.style.separator = NULL;
        metrics_release(&bench.options.metrics);
        event_specs_release(&bench.options.events);
        assert_ok(stat_add_metrics(&bench.options, false));
        expect(&bench,
               no_group ? "#     ~2.5 %  branch_miss_rate" : "#      2.5 %  branch_miss_rate");
        assert_int_equal(!!strstr(text_string(&bench.output), "~ marks an estimate"), no_group);
        tear_down(&bench);
    }
}

TEST(splits_the_group_of_a_metric_that_does_not_fit)
{
    struct bench bench;
    set_up(&bench, "task-clock");
    add_pmu(&bench, CORE_PMU, 1);
    add_metrics(&bench, "insn_per_cycle");
    expect(&bench, ";50.00;1.5;instructions  insn_per_cycle;estimate\n");
    tear_down(&bench);
}

/* The events of a table's metric are counted in every PMU that has them. */
TEST(sums_uncore_events_for_a_metric)
{
    static const char *const files[][2] = {
        {PMUS "imc_0/type", "21"},
        {PMUS "imc_1/type", "22"},
        {PMUS "imc_0/cpumask", "0"},
        {PMUS "imc_1/cpumask", "0"},
        {PMUS "imc_0/events/reads", "config=0"},
        {PMUS "imc_1/events/reads", "config=0"},
        {"devices/system/cpu/online", "0"},
    };
    struct vendor_metric metric = {
        "mean", "reads / source_count(reads)", "", "", "", "", "", "", "", "", "", "made.json"};
    struct vendor_tables tables = {.metrics = {&metric, 1}};

    sysfs_make(files, COUNT_OF(files));
    for (int no_merge = 0; no_merge < 2; no_merge++) {
        struct bench bench;
        set_up(&bench, "task-clock");
        add_event(&bench, 21, 0, 100, 0);
        add_event(&bench, 22, 0, 400, 0);
        bench.options.style.no_merge = no_merge;
        bench.options.metric_options.tables = &tables;
        add_metrics(&bench, "mean");
        expect(&bench, ";250.00;mean\n");
        tear_down(&bench);
    }
    sysfs_remove();
}

TEST(shows_the_metrics_of_each_cpu_in_columns)
{
    struct bench bench;
    set_up(&bench, "task-clock");
    bench.options.target.cpus = "0";
    bench.options.style.split = SPLIT_CPU;
    bench.options.style.metric_only = true;
    add_metrics(&bench, "insn_per_cycle,cycles_frequency");
    expect(&bench, "cpu;instructions  insn_per_cycle;GHz  cycles_frequency;\nCPU0;1.5;3.0;\n");
    tear_down(&bench);
}

/* CPUs 0 and 2 are siblings. */
TEST(sums_a_percore_event_over_the_core)
{
    for (int shows_siblings = 0; shows_siblings < 2; shows_siblings++) {
        CLEANUP(event_specs_release) struct event_specs specs = {0};
        CLEANUP(counts_release) struct counts counts = {0};
        AUTO_TEXT struct text out = {0};
        struct stat_style style = {SPLIT_CPU, ";", .shows_siblings = shows_siblings};
        struct metrics metrics = {0};
        CLEANUP(printer_release)
        struct printer printer = {
            .sink = &(struct sink){collect, &out}, .metrics = &metrics, .sheet.style = &style};
        struct event_spec *spec;

        assert_ok(event_specs_add(&specs, "cpu/event=0x3c,percore=1/", &spec));
        spec->terms.per_core = EVENT_ON;
        spec->attr.type = PERF_TYPE_RAW;
        assert_ok(counts_add_events(&counts, &specs));
        for (int cpu = 0; cpu < 3; cpu++) {
            struct reading reading = {cpu, -1, -1, .total = {10U << cpu, 1, 1}};
            assert_ok(vec_push(&counts.target.cpus.numbers, cpu));
            assert_ok(vec_push(&counts.events.items->readings, reading));
            assert_ok(vec_push(&printer.totals.positions, (struct cpu_position){.core = cpu % 2}));
        }
        assert_ok(printer_add_run(&printer, &counts, 1));
        assert_ok(printer_print_runs(&printer, &counts));
        assert_non_null(strstr(text_string(&out), shows_siblings ? "CPU0;50;" : "S0-D0-C0;50;"));
        assert_non_null(strstr(out.bytes, shows_siblings ? "CPU1;20;" : "S0-D0-C1;20;"));
        assert_int_equal(!!strstr(out.bytes + strcspn(out.bytes, "\n"), ";50;"), shows_siblings);
    }
}

TEST(a_recording_of_a_percore_event_reads_as_it_was_printed)
{
    AUTO_TEXT struct text printed = {0};
    char path[] = "/tmp/perk-percore-XXXXXX";
    struct bench bench;

    close(mkstemp(path));
    unlink(path);
    set_up(&bench, "cycles/percore/");
    bench.options.target.all_cpus = true;
    bench.options.style.split = SPLIT_CPU;
    bench.options.recording = path;
    bench.options.command_line = (char *[]){NULL};
    expect(&bench, "-C");

    text_add(&printed, text_string(&bench.output));
    bench.output.size = 0;
    assert_ok(stat_report(path, true, &bench.options));
    unlink(path);
    assert_string_equal(text_string(&bench.output), text_string(&printed));
    tear_down(&bench);
}

/* The clock runs on both CPUs, and each kind of core is one of them. */
TEST(gives_a_kind_of_core_its_share_of_the_machines_clock)
{
    struct bench bench;

    sysfs_make(hybrid_files, COUNT_OF(hybrid_files));
    set_up(&bench, "task-clock");
    add_event(&bench, PERF_TYPE_HARDWARE, (uint64_t)CORE_PMU << 32, 4 * NS_PER_SECOND, 0);
    add_event(&bench, PERF_TYPE_HARDWARE, (uint64_t)ATOM_PMU << 32, 2 * NS_PER_SECOND, 0);
    bench.options.target.all_cpus = true;
    bench.options.style.metric_only = true;
    add_metrics(&bench, "cycles_frequency");
    expect(&bench, "[cpu_core];GHz  cycles_frequency [cpu_atom];\n4.0;2.0;\n");
    tear_down(&bench);
    sysfs_remove();
}

TEST(a_failed_read_is_an_error)
{
    struct bench bench;
    set_up(&bench, "cycles");
    assert_ok(perk_simulator_fail(bench.simulator, "read", 0, EIO));
    assert_fails(run(&bench), EIO, "cannot read a counter");
    assert_int_equal(bench.output.size, 0);
    tear_down(&bench);
}

RUN_TESTS(cmocka_unit_test(derives_the_usual_figures),
          cmocka_unit_test(divides_only_events_with_the_same_modifiers),
          cmocka_unit_test(scales_multiplexed_counts_and_says_so),
          cmocka_unit_test(leaves_counts_unscaled_on_request),
          cmocka_unit_test(an_event_that_never_ran_is_not_counted),
          cmocka_unit_test(only_a_weak_group_is_split_to_fit),
          cmocka_unit_test(keeps_the_kinds_of_a_hybrid_cpu_apart),
          cmocka_unit_test(sums_uncore_events_in_their_unit),
          cmocka_unit_test(multiplexing_on_one_kind_is_scaled_to_the_time_spent_there),
          cmocka_unit_test(multiplexing_on_both_kinds_adds_up_to_the_whole),
          cmocka_unit_test(an_event_without_a_counter_points_to_the_watchdog),
          cmocka_unit_test(gives_stalls_a_line_of_their_own),
          cmocka_unit_test(marks_a_metric_whose_events_ran_apart),
          cmocka_unit_test(splits_the_group_of_a_metric_that_does_not_fit),
          cmocka_unit_test(sums_uncore_events_for_a_metric),
          cmocka_unit_test(shows_the_metrics_of_each_cpu_in_columns),
          cmocka_unit_test(sums_a_percore_event_over_the_core),
          cmocka_unit_test(a_recording_of_a_percore_event_reads_as_it_was_printed),
          cmocka_unit_test(gives_a_kind_of_core_its_share_of_the_machines_clock),
          cmocka_unit_test(a_failed_read_is_an_error))
