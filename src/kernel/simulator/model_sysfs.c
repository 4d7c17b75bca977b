/* What /sys would say of a model. */
#include "base/file.h"
#include "base/path.h"
#include "kernel/simulator/state.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* Steps over the "MAJOR.MINOR:" of a file that older kernels lack. */
static unsigned take_first_release(const char **file)
{
    char *end;

    if (!isdigit(**file))
        return 0;
    unsigned major = strtoul(*file, &end, 10);
    unsigned minor = strtoul(end + 1, &end, 10);
    *file = end + 1;
    return RELEASE(major, minor);
}

/* `files` are as in struct pmu_model. Makes the folders on their way. */
static int write_files(const char *folder, const char *files, unsigned release)
{
    for (size_t length; *files; files += length + strspn(files + length, " ")) {
        unsigned first_release = take_first_release(&files);
        int name_length = (int)strcspn(files, "=");
        AUTO_FREE char *path = TRY_MEMORY(mem_printf("%s/%.*s", folder, name_length, files));

        length = strcspn(files, " ");
        if (release < first_release)
            continue;
        for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = '\0';
            mkdir(path, 0777);
        }

        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd < 0 ||
            dprintf(fd, "%.*s\n", (int)length - name_length - 1, files + name_length + 1) < 0)
            return failure_errno("cannot write %s", path);
    }
    return 0;
}

static int write_pmu(const struct perk_simulator *simulator, const struct pmu_model *pmu,
                     const char *root)
{
    AUTO_FREE char *folder =
        TRY_MEMORY(mem_printf("%s/bus/event_source/devices/%s", root, pmu->name));
    bool has_mask = pmu->reach == ON_FIRST_CPU || pmu->reach == ON_MASKED_CPUS;
    AUTO_CPU_LIST struct cpu_list cpus = {0};
    char files[96], list[32];

    TRY(cpu_list_parse(&cpus, pmu_reach_list(pmu->reach, simulator->cpu_count, list)));
    snprintf(files, sizeof(files), pmu->reach == ON_ALL_CPUS ? "type=%u" : "type=%u %s=%s",
             pmu->type, has_mask ? "cpumask" : "cpus", list);
    TRY(write_files(folder, files, simulator->release));
    TRY(write_files(folder, pmu->files, simulator->release));

    vec_each(cpu, &cpus.numbers) {
        if (pmu->cpu_files)
            TRY(write_files(format_path("%s/cpu%d", folder, *cpu).text, pmu->cpu_files,
                            simulator->release));
        if (!pmu->cpuid || !starts_with(pmu->cpuid, "0x"))
            continue;
        snprintf(files, sizeof(files), "cpu%d/regs/identification/midr_el1=%s", *cpu, pmu->cpuid);
        TRY(write_files(format_path("%s/devices/system/cpu", root).text, files, 0));
    }
    return 0;
}

int perk_simulator_write_sysfs(struct perk_simulator *simulator, const char *folder)
{
    static const struct pmu_model software = {"software", PERF_TYPE_SOFTWARE, .files = ""};
    char files[128], cpus[32];

    SIMULATOR_LOCK(simulator);
    if (!simulator->cpu_count)
        return failure(EINVAL, "only a model has a sysfs; add one first");
    pmu_reach_list(ON_ALL_CPUS, simulator->cpu_count, cpus);
    snprintf(files, sizeof(files), "online=%s possible=%s present=%s", cpus, cpus, cpus);
    TRY(write_files(format_path("%s/devices/system/cpu", folder).text, files, 0));
    vec_each(pmu, &simulator->pmus) {
        if (pmu->model)
            TRY(write_pmu(simulator, pmu->model, folder));
    }
    return write_pmu(simulator, &software, folder);
}
