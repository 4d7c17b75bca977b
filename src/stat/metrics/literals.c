/* What formulas may ask about the machine, as in #num_packages. */
#include "stat/metrics/metrics.h"

#include "base/file.h"
#include "base/path.h"
#include "base/suggest.h"
#include "format/feature_text.h"
#include "kernel/pmu.h"

#include <math.h>
#include <strings.h>

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

static double first_number(struct cursor cursor)
{
    uint32_t number = cursor_u32(&cursor);
    return number ? (double)number : NAN;
}

static double num_cpus(const struct metric_machine *machine)
{
    return first_number(header_feature(machine->header, FEATURE_NRCPUS));
}

static double num_cpus_online(const struct metric_machine *machine)
{
    struct cursor counts = header_feature(machine->header, FEATURE_NRCPUS);

    cursor_u32(&counts);
    return first_number(counts);
}

static double num_cores(const struct metric_machine *machine)
{
    return first_number(header_cpu_topology(machine->header).threads);
}

static double num_packages(const struct metric_machine *machine)
{
    return first_number(header_cpu_topology(machine->header).sockets);
}

static double num_dies(const struct metric_machine *machine)
{
    return fmax(first_number(header_cpu_topology(machine->header).dies), num_packages(machine));
}

static double smt_on(const struct metric_machine *machine)
{
    double siblings = num_cpus_online(machine) - num_cores(machine);
    char line[8];

    if (!machine->is_recorded &&
        file_read_line(format_path("%s/devices/system/cpu/smt/active", sysfs_root()).text, line,
                       sizeof(line)) == 0)
        return *line == '1';
    return isnan(siblings) ? NAN : (double)(siblings > 0);
}

/* Whether each core is counted with all of its CPUs or with none. */
static double core_wide(const struct metric_machine *machine)
{
    struct cursor cores = header_cpu_topology(machine->header).threads;

    for (uint32_t left = cursor_u32(&cores); left && !cores.overrun; left--) {
        AUTO_CPU_LIST struct cpu_list siblings = {0};
        size_t counted = 0;

        if (cpu_list_parse(&siblings, feature_string(&cores)) < 0)
            return NAN;
        vec_each(cpu, &siblings.numbers)
            counted += cpu_list_has(machine->cpus, *cpu);
        if (counted && counted < siblings.numbers.count)
            return false;
    }
    return machine->counts_cpus;
}

static double target_cpu(const struct metric_machine *machine)
{
    return machine->counts_cpus;
}

static double has_pmem(const struct metric_machine *machine)
{
    if (machine->is_recorded)
        return NAN;
    return access(format_path("%s/firmware/acpi/tables/NFIT", sysfs_root()).text, F_OK) == 0;
}

/* Only Arm's cores have it. */
static double slots(const struct metric_machine *machine)
{
    AUTO_NAMES struct names pmus = {0};
    char line[PMU_LINE_SIZE];

    if (machine->is_recorded || pmu_list(&pmus) < 0)
        return NAN;
    vec_each(pmu, &pmus.list) {
        if (pmu_read(*pmu, line, "caps/slots") && strtoul(line, NULL, 0))
            return (double)strtoul(line, NULL, 0);
    }
    return NAN;
}

/* Older processors tell it only in their name, as in "... CPU @ 2.50GHz". */
static double system_tsc_freq(const struct metric_machine *machine)
{
#if defined(__x86_64__) || defined(__i386__)
    unsigned divisor, factor, crystal, unused;

    if (!machine->is_recorded && __get_cpuid(0x15, &divisor, &factor, &crystal, &unused) &&
        divisor && factor && crystal)
        return floor((double)crystal * factor / divisor);
#endif
    struct cursor description = header_feature(machine->header, FEATURE_CPUDESC);
    const char *at = strchr(feature_string(&description), '@');
    char *rest = NULL;
    double whole = at ? (double)strtoul(at + 1, &rest, 10) : 0;

    return rest && *rest == '.' ? whole * 1e9 + (double)strtoul(rest + 1, NULL, 10) * 1e7 : NAN;
}

/* clang-format off */
#define LITERAL(name) {#name, name}
/* clang-format on */

static const struct metric_literal {
    const char *name;
    double (*read)(const struct metric_machine *machine);
} literals[] = {
    LITERAL(core_wide),       LITERAL(has_pmem),        LITERAL(num_cores),    LITERAL(num_cpus),
    LITERAL(num_cpus_online), LITERAL(num_dies),        LITERAL(num_packages), LITERAL(slots),
    LITERAL(smt_on),          LITERAL(system_tsc_freq), LITERAL(target_cpu),
};

int metric_literal(const struct metric_machine *machine, const char *name, double *value)
{
    struct suggestion suggestion = {.typed = name};

    for (size_t i = 0; i < COUNT_OF(literals); i++) {
        if (!strcasecmp(literals[i].name, name)) {
            *value = literals[i].read(machine);
            return 0;
        }
        suggestion_offer(&suggestion, literals[i].name);
    }
    return failure(EINVAL, "there is no such constant%s", suggestion_hint(&suggestion, "#"));
}

/* A recording spells an x86 processor as in GenuineIntel,6,143,8. */
struct processor_id metric_processor(const struct metric_machine *machine)
{
    struct cursor feature = header_feature(machine->header, FEATURE_CPUID);
    const char *stored = feature_string(&feature);
    int vendor_length = (int)strcspn(stored, ",");
    unsigned long numbers[3] = {0};
    struct processor_id id;

    if (!machine->is_recorded || getenv("PERF_CPUID"))
        return processor_id_read();
    char *rest = strchr(stored, ',');
    for (size_t i = 0; i < COUNT_OF(numbers) && rest && *rest == ','; i++)
        numbers[i] = strtoul(rest + 1, &rest, 10);
    if (rest)
        snprintf(id.text, sizeof(id.text), "%.*s-%lu-%lX-%lX", MIN(vendor_length, 32), stored,
                 numbers[0], numbers[1], numbers[2]);
    else
        snprintf(id.text, sizeof(id.text), "%s", stored);
    return id;
}
