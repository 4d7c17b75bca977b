/* Made-up tables in the layout of the kernel's pmu-events, on made-up machines. */
#include "base/file.h"
#include "base/path.h"
#include "kernel/event_syntax.h"
#include "kernel/vendor_internal.h"
#include "support/check.h"
#include "support/made_up_sysfs.h"

#include <inttypes.h>

#define AUTO_SPECS CLEANUP(event_specs_release)
#define AUTO_TABLES AUTO(vendor_tables)
#define X86 "pmu-events/arch/x86/"
#define ARM "pmu-events/arch/arm64/"
#define MIDR(cpu) "devices/system/cpu/cpu" #cpu "/regs/identification/midr_el1"
#define JSON(...) #__VA_ARGS__

/* clang-format off */
static const char *const intel[][2] = {
    {PMUS "cpu_core/type", "4"},
    {PMUS "cpu_core/cpus", "0"},
    {PMUS "cpu_core/format/event", "config:0-7"},
    {PMUS "cpu_core/format/umask", "config:8-15"},
    {PMUS "cpu_core/format/edge", "config:18"},
    {PMUS "cpu_core/format/inv", "config:23"},
    {PMUS "cpu_core/format/cmask", "config:24-31"},
    {PMUS "cpu_core/format/offcore_rsp", "config1:0-63"},
    {PMUS "cpu_atom/type", "10"},
    {PMUS "cpu_atom/cpus", "1"},
    {PMUS "cpu_atom/format/event", "config:0-7"},
    {PMUS "uncore_cbox_0/type", "20"},
    {PMUS "uncore_cbox_0/cpumask", "0"},
    {PMUS "uncore_cbox_0/format/event", "config:0-7,21"},
    {PMUS "uncore_type_0_1/type", "21"},
    {PMUS "uncore_type_0_1/alias", "uncore_cbox_1"},
    {PMUS "uncore_type_0_1/cpumask", "0"},
    {PMUS "uncore_type_0_1/format/event", "config:0-7,21"},
    {PMUS "uncore_cbox_free_running_0/type", "22"},
    {X86 "mapfile.csv", "Family-model,Version,Filename,EventType\r\n# a remark\r\n\r\n"
                        "Acme-6-55-[0-4],v1,early,core\r\nAcme-6-(55|5A),v1,late,core\r\n"
                        "Acme-7-1,v1,absent,core\r\nAcme-8-(,v1,late,core\r"},
    {X86 "early/a.json", JSON([{"EventName": "OLD", "EventCode": "1"}])},
    {X86 "late/metricgroups.json", JSON({"Memory": "About loads"})},
    {X86 "late/uncore-cache.json", "\xef\xbb\xbf" JSON([
        {"EventName": "UNC_C_FILLS", "EventCode": "0x34", "ExtSel": "1", "Unit": "CBO",
         "ScaleUnit": "6.25E-2KiB"},
        {"EventName": "UNC_Q_FLITS", "EventCode": "2", "Unit": "QPI LL"},
        {"Unit": "CBO", "CountersNumGeneric": 4}])},
    {X86 "late/pipeline.json", JSON([
        {"EventName": "LOADS.ALL", "EventCode": "0XD0", "UMask": "0x81", "Unit": "cpu_core",
         "SampleAfterValue": "100003", "CounterMask": "2"},
        {"EventName": "LOADS.ALL", "EventCode": "0x13", "Unit": "cpu_atom"},
        {"EventName": "INST_RETIRED.ANY", "UMask": "0x1", "Unit": "cpu_core"},
        {"EventName": "OCR.READS", "EventCode": "0xB7, 0xBB", "UMask": "0x1", "Unit": "cpu_core",
         "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x3FC0000001"},
        {"EventName": "WIDE", "EventCode": "0x1", "UMask": "0x100", "Unit": "cpu_core"},
        {"MetricName": "loads", "MetricExpr": "LOADS.ALL", "MetricGroup": "Memory;Summary",
         "MetricThreshold": "loads > 1", "MetricConstraint": "NO_GROUP_EVENTS",
         "ScaleUnit": "100%", "BriefDescription": "All loads.", "Unit": "cpu_atom"}])},
};

static const char *const arm[][2] = {
    {MIDR(0), "0x00000000412fd050"},
    {MIDR(1), "0x00000000410fd0b1"},
    {PMUS "little/type", "8"},
    {PMUS "little/cpus", "0"},
    {PMUS "little/format/event", "config:0-15"},
    {PMUS "big/type", "9"},
    {PMUS "big/cpus", "1"},
    {PMUS "big/format/event", "config:0-15"},
    {PMUS "hisi_sccl3_l3c1/type", "10"},
    {PMUS "hisi_sccl3_l3c1/cpumask", "0"},
    {PMUS "hisi_sccl3_l3c1/identifier", "43a02"},
    {ARM "mapfile.csv", "#\n0x00000000413fd050,v1,acme/big,core\n"
                        "0x00000000410fd050,v1,acme/little,core\n"
                        "0x00000000410fd0b0,v1,acme/big,core"},
    {ARM "common.json", JSON([
        {"EventName": "STALL", "EventCode": "0x3c", "BriefDescription": "Stalls"},
        {"MetricName": "idle", "MetricExpr": "STALL", "ScaleUnit": "100%"}])},
    {ARM "acme/little/a.json", JSON([{"ArchStdEvent": "stall"},
                                     {"EventName": "OWN", "EventCode": "0xc1"}])},
    {ARM "acme/big/a.json", JSON([{"ArchStdEvent": "idle", "MetricExpr": "2 * OWN"},
                                  {"EventName": "OWN", "EventCode": "0xe7"}])},
    {ARM "other/chip/sys/a.json", JSON([
        {"EventName": "hits", "ConfigCode": "5", "Unit": "hisi_sccl,l3c", "Compat": "43"},
        {"EventName": "hits", "ConfigCode": "6", "Unit": "hisi_sccl,l3c", "Compat": "(436|43a).*"},
        {"MetricName": "here", "MetricExpr": "hits", "Compat": "43a02"},
        {"MetricName": "not_here", "MetricExpr": "hits", "Compat": "43a"}])},
};

static const char *const faults[][2] = {
    {"[\r\n{\"EventName\": \"a\",,}]", "t.json:2:19: "},
    {"", "t.json is empty"},
    {JSON([{}, 1]), "t.json: entry 2 (unnamed): it must be an object"},
    {JSON([{"EventName": "a", "UMask": "0xzz"}]), "t.json: entry 1 (a): UMask"},
    {JSON([{"EventName": "a", "EventCode": -1}]), "EventCode"},
    {JSON([{"EventName": ["a"]}]), "EventName must be a string"},
    {JSON([{"EventName": "a", "MSRIndex": "0x10"}]), "MSRIndex 0x10 is not known"},
    {JSON([{"ArchStdEvent": "a"}]), "(a): no file beside a mapfile.csv"},
    {JSON([{"MetricName": "a"}]), "no MetricExpr"},
    {JSON([{"MetricExpr": "1"}]), "no MetricName"},
    {JSON({"Events": []}), "'Events' is no group's description"},
};
/* clang-format on */

static void make_machine(const char *const files[][2], size_t count, const char *id)
{
    if (vendor_json_lack())
        skip_because(vendor_json_lack());
    sysfs_make(files, count);
    require(setenv("PERF_CPUID", id, 1) == 0);
}

static int load(const char *path, struct vendor_tables **tables)
{
    vendor_tables_free(TAKE(*tables));
    return vendor_tables_load(format_path("%s/%s", sysfs_root(), path).text, tables);
}

static int load_text(const char *json, struct vendor_tables **tables)
{
    FILE *file = fopen(format_path("%s/t.json", sysfs_root()).text, "we");

    require(file);
    fputs(json, file);
    fclose(file);
    return load("t.json", tables);
}

static struct event_spec *parse(struct event_specs *specs, const char *text, size_t count)
{
    event_specs_truncate(specs, 0);
    assert_ok(event_specs_parse(specs, text));
    require(specs->list.count == count);
    return specs->list.items;
}

TEST(members_become_the_bits_that_sysfs_names)
{
    make_machine(intel, COUNT_OF(intel), "Acme-6-55-7");
    AUTO_SPECS struct event_specs specs = {0};

    setenv(VENDOR_TABLES_VARIABLE, format_path("%s/pmu-events", sysfs_root()).text, 1);
    struct event_spec *spec = parse(&specs, "Loads.All:u", 2);
    assert_string_equal(spec[0].name, "cpu_atom/Loads.All/u");
    assert_int_equal(spec[0].attr.config, 0x13);
    assert_int_equal(spec[1].attr.config, 0x020081d0);
    assert_true(spec[1].attr.exclude_kernel);
    assert_int_equal(spec[1].terms.usual_period, 100003);
    assert_int_equal(spec[1].terms.period, 0);

    assert_int_equal(parse(&specs, "cpu_core/inv,loads.all,freq=9/", 1)->attr.config, 0x028081d0);
    assert_int_equal(parse(&specs, "inst_retired.any/period=7/", 1)->attr.config, 0xc0);
    spec = parse(&specs, "ocr.reads", 1);
    assert_int_equal(spec->attr.config, 0x1b7);
    assert_int_equal(spec->attr.config1, 0x3fc0000001);

    spec = parse(&specs, "unc_c_fills", 2);
    assert_int_equal(spec[1].attr.type, 21);
    assert_int_equal(spec[1].attr.config, 0x200034);
    assert_string_equal(spec[1].written_name, "unc_c_fills");
    assert_string_equal(spec[1].unit, "KiB");
    assert_true(spec[1].scale == 0.0625);

    assert_fails(event_specs_parse(&specs, "unc_q_flits"), ENODEV, "'uncore_qpi', which this");
    assert_fails(event_specs_parse(&specs, "cpu_atom/ocr.reads/"), EINVAL, "unknown");
    assert_fails(event_specs_parse(&specs, "loads.al"), EINVAL, "did you mean 'loads.all'");
    assert_fails(event_specs_parse(&specs, "wide"), ERANGE, "umask=0x100/ for 'wide'");
    unsetenv(VENDOR_TABLES_VARIABLE);
    sysfs_remove();
}

TEST(every_level_of_the_folder_gives_the_model)
{
    static const char *const paths[] = {"pmu-events", "pmu-events/arch", X86, X86 "late"};
    make_machine(intel, COUNT_OF(intel), "Acme-6-5A");
    AUTO_TABLES struct vendor_tables *tables = NULL;

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_ok(load(paths[i], &tables));
        require(tables->events.count == 7 && tables->metrics.count == 1);
    }
    const struct vendor_metric *metric = tables->metrics.items;
    assert_string_equal(metric->groups, "Memory;Summary");
    assert_string_equal(metric->threshold, "loads > 1");
    assert_string_equal(metric->constraint, "NO_GROUP_EVENTS");
    assert_string_equal(metric->description, "All loads");
    assert_string_equal(metric->pmu, "cpu_atom");
    assert_string_equal(vendor_tables_describe_group(tables, "Memory"), "About loads");

    setenv("PERF_CPUID", "Acme-6-55-4", 1);
    assert_ok(load(X86, &tables));
    assert_non_null(vendor_tables_find(tables, "old"));
    setenv("PERF_CPUID", "Acme-7-1-0", 1);
    assert_fails(load(X86, &tables), ENOENT, "mapfile.csv:6: ");
    setenv("PERF_CPUID", "Acme-6-555-4", 1);
    assert_fails(load(X86, &tables), EINVAL, "mapfile.csv:7: 'Acme-8-(' is no regular");
    assert_fails(load("bus", &tables), ENOENT, "no folder with JSON files");
    sysfs_remove();
}

TEST(each_of_arms_cores_has_its_own_table)
{
    make_machine(arm, COUNT_OF(arm), "");
    AUTO_TABLES struct vendor_tables *tables = NULL;

    assert_ok(load("pmu-events", &tables));
    AUTO_SPECS struct event_specs specs = {.tables = tables};
    struct event_spec *spec = parse(&specs, "own,stall,hits", 4);
    assert_string_equal(spec[0].pmu, "big");
    assert_int_equal(spec[0].attr.config, 0xe7);
    assert_int_equal(spec[1].attr.config, 0xc1);
    assert_string_equal(spec[2].pmu, "little");
    assert_int_equal(spec[2].attr.config, 0x3c);
    assert_int_equal(spec[3].attr.config, 6);
    require(tables->metrics.count == 2);
    assert_string_equal(tables->metrics.items[0].name, "here");
    assert_string_equal(tables->metrics.items[1].expression, "2 * OWN");
    assert_string_equal(tables->metrics.items[1].scale_unit, "100%");

    assert_ok(load(ARM "acme/little/a.json", &tables));
    assert_string_equal(vendor_tables_find(tables, "stall")->description, "Stalls");
    setenv("PERF_CPUID", "0x00000000410fd990", 1);
    assert_ok(load(ARM, &tables));
    assert_non_null(strstr(tables->remark, "no row for the processor 0x00000000410fd990"));
    sysfs_remove();
}

TEST(a_fault_has_its_place)
{
    make_machine(intel, 1, "");
    AUTO_TABLES struct vendor_tables *tables = NULL;

    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_fails(load_text(faults[i][0], &tables), EINVAL, faults[i][1]);
    sysfs_remove();
}

/* With one byte changed, it is still a table, or the message names the file. */
TEST(any_event_has_intels_layout)
{
    make_machine(intel, COUNT_OF(intel), "");
    AUTO_TABLES struct vendor_tables *tables = NULL;

    for (uint64_t seed = 1, round = 0; round < 500; round++) {
        uint64_t config = random_next(&seed) & 0xff84ffff;
        AUTO_FREE char *json = mem_printf(
            "[{\"EventName\": \"Z\", \"Unit\": \"cpu_core\", \"EventCode\": \"%#" PRIx64 "\",\r\n"
            "\"UMask\": \"0x%02" PRIX64 "\", \"EdgeDetect\": \"%" PRIu64 "\", \"Invert\": %" PRIu64
            ", \"CounterMask\": \"%" PRIu64 "\"}]",
            config & 0xff, config >> 8 & 0xff, config >> 18 & 1, config >> 23 & 1, config >> 24);

        require(json);
        assert_ok(load_text(json, &tables));
        AUTO_SPECS struct event_specs specs = {.tables = tables};
        assert_int_equal(parse(&specs, "z", 1)->attr.config, config);

        size_t changed = random_below(&seed, strlen(json));
        json[changed] = (char)random_next(&seed);
        if (load_text(json, &tables) < 0)
            assert_non_null(strstr(failure_message(), "t.json"));
    }
    sysfs_remove();
}

RUN_TESTS(cmocka_unit_test(members_become_the_bits_that_sysfs_names),
          cmocka_unit_test(every_level_of_the_folder_gives_the_model),
          cmocka_unit_test(each_of_arms_cores_has_its_own_table),
          cmocka_unit_test(a_fault_has_its_place), cmocka_unit_test(any_event_has_intels_layout))
