#include "record/pump_layout.h"

#include "base/path.h"
#include "kernel/sysfs.h"

#include <ctype.h>
#include <strings.h>

#define CPU_FOLDER "%s/devices/system/cpu/cpu%d"

static int list_cpu(int cpu, struct cpu_list *group)
{
    return vec_push(&group->numbers, cpu);
}

static int list_core(int cpu, struct cpu_list *group)
{
    return cpu_list_read(
        group, format_path(CPU_FOLDER "/topology/thread_siblings_list", sysfs_root(), cpu).text);
}

static int list_package(int cpu, struct cpu_list *group)
{
    return cpu_list_read(
        group, format_path(CPU_FOLDER "/topology/core_siblings_list", sysfs_root(), cpu).text);
}

/* A kernel without NUMA shows no node. */
static int list_node(int cpu, struct cpu_list *group)
{
    AUTO_NAMES struct names entries = {0};

    TRY(folder_list(format_path(CPU_FOLDER, sysfs_root(), cpu).text, false, &entries));
    vec_each(entry, &entries.list) {
        if (starts_with(*entry, "node") && isdigit((*entry)[strlen("node")]))
            return cpu_list_read(
                group, format_path(CPU_FOLDER "/%s/cpulist", sysfs_root(), cpu, *entry).text);
    }
    return cpu_list_online(group);
}

static const struct cpu_grouping {
    const char *name;
    int (*list)(int cpu, struct cpu_list *group);
} groupings[] = {
    {"cpu", list_cpu}, {"core", list_core}, {"package", list_package}, {"numa", list_node}};

bool pump_layout_drains(const struct pump_layout *layout, int cpu)
{
    vec_each(place, &layout->places) {
        if (cpu_list_has(&place->drained, cpu))
            return true;
    }
    return false;
}

static int add_groups(struct pump_layout *layout, const struct cpu_grouping *grouping,
                      const struct cpu_list *online)
{
    vec_each(cpu, &online->numbers) {
        if (pump_layout_drains(layout, *cpu))
            continue;
        TRY(vec_push(&layout->places, (struct pump_place){0}));
        TRY(grouping->list(*cpu, &vec_last(&layout->places)->drained));
        TRY(grouping->list(*cpu, &vec_last(&layout->places)->affinity));
    }
    return 0;
}

/* As in perf, CPUs that are not there are left out. */
static int parse_mask(struct cpu_list *mask, const char *text, const struct cpu_list *online)
{
    AUTO_CPU_LIST struct cpu_list named = {0};

    TRY(cpu_list_parse(&named, text));
    vec_each(cpu, &named.numbers) {
        if (cpu_list_has(online, *cpu))
            TRY(vec_push(&mask->numbers, *cpu));
    }
    return mask->numbers.count ? 0 : failure(EINVAL, "'%.100s' has no CPU that is online", text);
}

static int add_masks(struct pump_layout *layout, char *masks, const struct cpu_list *online)
{
    AUTO_CPU_LIST struct cpu_list drained = {0};
    const char *first = strsep(&masks, "/");

    if (!masks)
        return failure(EINVAL,
                       "'%.100s' is not cpu, core, package or numa, nor CPUs to drain and CPUs to "
                       "run on, as in 0-3/3:4-7/4",
                       first);
    TRY(parse_mask(&drained, first, online));
    vec_each(cpu, &drained.numbers) {
        if (pump_layout_drains(layout, *cpu))
            return failure(EINVAL, "two threads cannot drain CPU %d", *cpu);
    }
    TRY(vec_push(&layout->places, (struct pump_place){drained}));
    drained = (struct cpu_list){0};
    return parse_mask(&vec_last(&layout->places)->affinity, masks, online);
}

int pump_layout_parse(struct pump_layout *layout, const char *spec)
{
    AUTO_CPU_LIST struct cpu_list online = {0};

    TRY(cpu_list_online(&online));
    for (size_t i = 0; i < COUNT_OF(groupings); i++) {
        if (strcasecmp(spec, groupings[i].name) == 0)
            return add_groups(layout, &groupings[i], &online);
    }

    AUTO_FREE char *list = TRY_MEMORY(mem_strdup(spec));
    for (char *rest = list, *masks; (masks = strsep(&rest, ":"));)
        TRY(add_masks(layout, masks, &online));
    return 0;
}

void pump_layout_release(struct pump_layout *layout)
{
    vec_each(place, &layout->places) {
        cpu_list_release(&place->drained);
        cpu_list_release(&place->affinity);
    }
    vec_release(&layout->places);
}
