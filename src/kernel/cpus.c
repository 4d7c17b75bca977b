#include "kernel/cpus.h"

#include "base/file.h"
#include "base/path.h"
#include "kernel/sysfs.h"

#include <ctype.h>

/* Yields -1 if no valid number comes next. */
static int take_number(const char **rest)
{
    if (!isdigit((unsigned char)**rest))
        return -1;

    char *end;
    unsigned long number = strtoul(*rest, &end, 10);
    *rest = end;
    return number < CPU_LIMIT ? (int)number : -1;
}

int cpu_list_parse(struct cpu_list *list, const char *text)
{
    int previous = -1;

    for (const char *rest = text; *rest && *rest != '\n'; rest += *rest == ',') {
        int first = take_number(&rest);
        int last = first;
        if (*rest == '-') {
            rest++;
            last = take_number(&rest);
        }
        if (first <= previous || last < first)
            return failure(EINVAL, "'%.200s' is not an ascending list of CPUs, as in 0-3,8", text);
        for (int cpu = first; cpu <= last; cpu++)
            TRY(vec_push(&list->numbers, cpu));
        previous = last;
    }
    return 0;
}

int cpu_list_read(struct cpu_list *list, const char *path)
{
    AUTO_TEXT struct text contents = {0};
    TRY(file_read(path, 8 * (size_t)CPU_LIMIT, &contents));
    return cpu_list_parse(list, text_string(&contents));
}

/* Each CPU that is online has a line there, in order. */
static int read_proc_stat(struct cpu_list *list)
{
    AUTO_TEXT struct text contents = {0};

    TRY(file_read("/proc/stat", 512 * (size_t)CPU_LIMIT, &contents));
    for (const char *line = text_string(&contents); (line = strstr(line, "\ncpu"));) {
        line += strlen("\ncpu");
        TRY(vec_push(&list->numbers, (int)strtol(line, NULL, 10)));
    }
    return text_status(&contents);
}

int cpu_list_online(struct cpu_list *list)
{
    /* A chroot often has only /proc. */
    if (!getenv("SYSFS_PATH") && access("/sys/devices", F_OK) < 0)
        return read_proc_stat(list);
    TRY(cpu_list_read(list, format_path("%s/devices/system/cpu/online", sysfs_root()).text));
    return list->numbers.count ? 0 : failure(ENODEV, "sysfs lists no CPU as online");
}

void cpu_list_release(struct cpu_list *list)
{
    vec_release(&list->numbers);
}

int compare_cpus(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

bool cpu_list_has(const struct cpu_list *list, int cpu)
{
    return list->numbers.count &&
           bsearch(&cpu, list->numbers.items, list->numbers.count, sizeof(cpu), compare_cpus);
}
