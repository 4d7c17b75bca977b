#include "kernel/pmu.h"

#include "base/file.h"
#include "base/parse.h"
#include "base/path.h"

#include <fnmatch.h>
#include <inttypes.h>

#define PMU_FOLDER "%s/bus/event_source/devices/%s"

int pmu_list_folder(const char *pmu, const char *folder, struct names *names)
{
    return folder_list(format_path(PMU_FOLDER "/%s", sysfs_root(), pmu, folder).text, false, names);
}

int pmu_list(struct names *pmus)
{
    return pmu_list_folder(".", ".", pmus);
}

int pmu_list_terms(const char *pmu, struct names *terms)
{
    return pmu_list_folder(pmu, "format", terms);
}

int pmu_list_aliases(const char *pmu, struct names *aliases)
{
    AUTO_NAMES struct names files = {0};

    TRY(pmu_list_folder(pmu, "events", &files));
    vec_each(file, &files.list) {
        if (!ends_with(*file, ".unit") && !ends_with(*file, ".scale") &&
            !ends_with(*file, ".per-pkg") && !ends_with(*file, ".snapshot"))
            TRY(names_add(aliases, TAKE(*file)));
    }
    return 0;
}

bool pmu_read(const char *pmu, char line[PMU_LINE_SIZE], const char *file, ...)
{
    char name[PATH_MAX];
    va_list arguments;

    va_start(arguments, file);
    vsnprintf(name, sizeof(name), file, arguments);
    va_end(arguments);
    return file_read_line(format_path(PMU_FOLDER "/%s", sysfs_root(), pmu, name).text, line,
                          PMU_LINE_SIZE) == 0;
}

uint64_t pmu_number(const char *pmu, const char *file, uint64_t absent)
{
    char line[PMU_LINE_SIZE];
    return pmu_read(pmu, line, "%s", file) ? strtoull(line, NULL, 0) : absent;
}

bool pmu_exists(const char *pmu)
{
    char line[PMU_LINE_SIZE];
    return pmu_read(pmu, line, "type");
}

static bool is_numbered_instance(const char *pmu, const char *family)
{
    if (!starts_with(pmu, family))
        return false;
    const char *number = pmu + strlen(family);
    number += *number == '_';
    return !number[strspn(number, "0123456789")];
}

int pmu_list_matching(const char *pattern, struct names *pmus)
{
    AUTO_NAMES struct names all = {0};

    if (pmu_exists(pattern))
        return names_add(pmus, mem_strdup(pattern));
    TRY(pmu_list(&all));
    vec_each(pmu, &all.list) {
        const char *brief = *pmu + (starts_with(*pmu, "uncore_") ? strlen("uncore_") : 0);
        if (is_numbered_instance(*pmu, pattern) || is_numbered_instance(brief, pattern) ||
            !fnmatch(pattern, *pmu, 0) || !fnmatch(pattern, brief, 0))
            TRY(names_add(pmus, TAKE(*pmu)));
    }
    return 0;
}

static bool read_type(const char *pmu, uint32_t *type)
{
    char line[PMU_LINE_SIZE];
    uint64_t number;

    if (!pmu_read(pmu, line, "type") || parse_unsigned(line, &number) < 0 || number > UINT32_MAX)
        return false;
    *type = number;
    return true;
}

static int compare_cores(const void *a, const void *b)
{
    const char *x = *(char *const *)a, *y = *(char *const *)b;
    return COMPARE(!strcmp(y, "cpu_core"), !strcmp(x, "cpu_core")) ?: strcmp(x, y);
}

bool pmu_is_offline(const char *pmu)
{
    char cpus[PMU_LINE_SIZE];
    return pmu_read(pmu, cpus, "cpus") && !*cpus;
}

/* Any PMU with that file is a core's. */
int pmu_list_hybrid(struct names *pmus)
{
    AUTO_NAMES struct names all = {0};
    char cpus[PMU_LINE_SIZE];

    if (!pmu_exists("cpu"))
        TRY(pmu_list(&all));
    vec_each(pmu, &all.list) {
        if (pmu_read(*pmu, cpus, "cpus") && *cpus)
            TRY(names_add(pmus, TAKE(*pmu)));
    }
    if (pmus->list.count < 2)
        names_release(pmus);
    vec_sort(&pmus->list, compare_cores);
    return 0;
}

int pmu_claim(const char *pmu, struct event_spec *spec)
{
    AUTO_NAMES struct names kinds = {0};
    char line[PMU_LINE_SIZE];

    if (!read_type(pmu, &spec->attr.type))
        return failure(ENODEV, "this kernel has no PMU '%s' in " PMU_FOLDER, pmu, sysfs_root(), "");

    bool is_core = pmu_read(pmu, line, "cpus");
    if (is_core && !*line)
        return failure(ENODEV, "all CPUs of the PMU '%s' are offline", pmu);
    bool has_mask = !is_core && pmu_read(pmu, line, "cpumask");
    spec->is_uncore = has_mask && !starts_with(pmu, PMU_ARM_SPE);
    if (is_core || has_mask)
        TRY(cpu_list_parse(&spec->cpus, line));
    if (is_core)
        TRY(pmu_list_hybrid(&kinds));
    spec->core_type = kinds.list.count ? spec->attr.type : 0;
    return event_spec_set(&spec->pmu, pmu);
}

int pmu_list_of_type(uint32_t type, struct names *pmus)
{
    AUTO_NAMES struct names all = {0};
    uint32_t own;

    TRY(pmu_list(&all));
    vec_each(pmu, &all.list) {
        if (read_type(*pmu, &own) && own == type)
            return names_add(pmus, TAKE(*pmu));
    }
    return type == PERF_TYPE_RAW ? pmu_list_hybrid(pmus) : 0;
}

static uint64_t *config_named(struct event_spec *spec, const char *format)
{
    size_t offset = starts_with(format, "config:")    ? offsetof(struct perf_event_attr, config)
                    : starts_with(format, "config1:") ? offsetof(struct perf_event_attr, config1)
                    : starts_with(format, "config2:") ? offsetof(struct perf_event_attr, config2)
                    : starts_with(format, "config3:") ? EVENT_CONFIG3_OFFSET
                                                      : 0;
    return offset ? &spec->attr_words[offset / sizeof(uint64_t)] : NULL;
}

/* Yields 0 unless `ranges` is as in "0-7,32-35". */
static uint64_t mask_of(const char *ranges)
{
    uint64_t mask = 0;

    for (char *end;; ranges = end + 1) {
        unsigned long first = strtoul(ranges, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (end == ranges || first > last || last > 63)
            return 0;
        mask |= UINT64_MAX >> (63 - last + first) << first;
        if (*end != ',')
            return *end ? 0 : mask;
    }
}

uint64_t pmu_term_bits(const char *pmu, const char *term)
{
    char format[PMU_LINE_SIZE];

    if (!pmu_read(pmu, format, "format/%s", term) || !starts_with(format, "config:"))
        return 0;
    return mask_of(format + strlen("config:"));
}

int pmu_format_store(const char *format, uint64_t value, struct event_spec *spec)
{
    uint64_t *config = config_named(spec, format);
    uint64_t mask = config ? mask_of(strchr(format, ':') + 1) : 0;
    if (!mask)
        return failure(ENOTSUP, "sysfs gives it the format '%.100s', which is not known", format);

    uint64_t largest = UINT64_MAX >> (64 - __builtin_popcountll(mask));
    if (value > largest)
        return failure(ERANGE, "0x%" PRIx64 " is too large; the most is 0x%" PRIx64, value,
                       largest);

    *config &= ~mask;
    for (; value; value >>= 1, mask &= mask - 1)
        *config |= value & 1 ? mask & -mask : 0;
    return 0;
}
