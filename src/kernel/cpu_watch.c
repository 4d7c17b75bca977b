#include "kernel/cpu_watch.h"

#include "base/path.h"
#include "base/text.h"
#include "kernel/sysfs.h"

#include <sys/stat.h>

/* The kernel makes this folder anew, with another inode number. */
static uint64_t stint_of(int cpu)
{
    struct stat status;

    return stat(format_path("%s/devices/system/cpu/cpu%d/topology", sysfs_root(), cpu).text,
                &status) == 0
               ? status.st_ino
               : UINT64_MAX;
}

int cpu_watch_start(struct cpu_watch *watch)
{
    AUTO_CPU_LIST struct cpu_list online = {0};

    TRY(cpu_list_online(&online));
    vec_each(cpu, &online.numbers)
        TRY(map_put(&watch->stints, *cpu, stint_of(*cpu)));
    return 0;
}

int cpu_watch_report(const struct cpu_watch *watch, const struct target_options *options,
                     const struct target *target, const struct notifier *notifier)
{
    AUTO_CPU_LIST struct cpu_list online = {0};
    AUTO_TEXT struct text missed = {0};
    bool is_whole_cpus = target_is_whole_cpus(options);

    if (!watch->stints.count)
        return 0;
    TRY(cpu_list_online(&online));
    vec_each(cpu, &online.numbers) {
        uint64_t first = map_get(&watch->stints, *cpu);
        bool is_wanted = !is_whole_cpus || !options->cpus || cpu_list_has(&target->cpus, *cpu);

        if (is_wanted && (is_whole_cpus ? first != stint_of(*cpu) : !first))
            text_printf(&missed, "%s%d", missed.size ? "," : "", *cpu);
    }
    if (missed.size)
        notify(notifier, "CPU %s came online while perk ran, and what ran there since is missing",
               text_string(&missed));
    return text_status(&missed);
}

void cpu_watch_release(struct cpu_watch *watch)
{
    map_release(&watch->stints);
}
