#include "record/describe/host.h"

#include "build_options.h"
#include "format/encode.h"
#include "kernel/cpus.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#define CPU_FOLDER "/sys/devices/system/cpu"
#define NODE_FOLDER "/sys/devices/system/node"
#define PMU_FOLDER "/sys/bus/event_source/devices"

/* The start of a file: enough for a sysfs attribute, or for the first CPU in cpuinfo. */
struct excerpt {
    char text[4096];
};

struct host {
    struct utsname names;
    struct excerpt cpuinfo;
    struct cpu_list online;
    int cpu_slots; /* one more than the highest CPU that is present */
};

/* Yields "" if the file cannot be read. */
static PRINTF_LIKE(2) char *read_excerpt(struct excerpt *excerpt, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, excerpt->text, sizeof(excerpt->text) - 1);
    if (size > 0 && excerpt->text[size - 1] == '\n')
        size--;
    excerpt->text[MAX(size, 0)] = '\0';
    return excerpt->text;
}

/* Given lines of "KEY: VALUE", yields the text from the value on, or "". */
static const char *find_value(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    const char *colon = line ? strchr(line, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static void add_cpuinfo_value(struct text *out, const struct host *host, const char *key)
{
    const char *value = find_value(host->cpuinfo.text, key);
    text_add_bytes(out, value, strcspn(value, "\n"));
}

static void encode_unless_empty(struct text *out, const char *string)
{
    if (*string)
        encode_string(out, string);
}

static void encode_hostname(struct text *out, const struct host *host)
{
    encode_string(out, host->names.nodename);
}

static void encode_release(struct text *out, const struct host *host)
{
    encode_string(out, host->names.release);
}

static void encode_version(struct text *out, const struct host *host)
{
    (void)host;
    encode_string(out, "perk " PERK_VERSION_STRING);
}

static void encode_architecture(struct text *out, const struct host *host)
{
    encode_string(out, host->names.machine);
}

static void encode_cpu_counts(struct text *out, const struct host *host)
{
    encode_u32(out, host->cpu_slots);
    encode_u32(out, host->online.numbers.count);
}

static void encode_cpu_model(struct text *out, const struct host *host)
{
    AUTO_TEXT struct text model = {0};
    add_cpuinfo_value(&model, host, "model name");
    encode_unless_empty(out, text_string(&model));
    out->failed |= model.failed;
}

static void encode_cpu_id(struct text *out, const struct host *host)
{
    static const char *const x86_keys[] = {"vendor_id", "cpu family", "model\t", "stepping"};
    AUTO_TEXT struct text id = {0};
    struct excerpt arm_id;

    text_add(&id, read_excerpt(&arm_id, CPU_FOLDER "/cpu0/regs/identification/midr_el1"));
    for (size_t i = 0; i < COUNT_OF(x86_keys) && strstr(host->cpuinfo.text, x86_keys[i]); i++) {
        text_add(&id, i ? "," : "");
        add_cpuinfo_value(&id, host, x86_keys[i]);
    }
    encode_unless_empty(out, text_string(&id));
    out->failed |= id.failed;
}

static void encode_total_memory(struct text *out, const struct host *host)
{
    (void)host;
    struct sysinfo info;
    if (sysinfo(&info) == 0)
        encode_u64(out, (uint64_t)info.totalram * info.mem_unit / 1024);
}

static void encode_counted(struct text *out, uint32_t count, const struct text *entries)
{
    encode_u32(out, count);
    text_add_bytes(out, entries->bytes, entries->size);
    out->failed |= entries->failed;
}

static void encode_sibling_sets(struct text *out, const struct host *host, const char *file)
{
    AUTO_TEXT struct text sets = {0};
    struct excerpt set;
    uint32_t count = 0;

    vec_each(cpu, &host->online.numbers) {
        read_excerpt(&set, CPU_FOLDER "/cpu%d/topology/%s", *cpu, file);
        /* Every member lists the set, and the first speaks for it. */
        if (*set.text && strtol(set.text, NULL, 10) == *cpu) {
            encode_string(&sets, set.text);
            count++;
        }
    }
    encode_counted(out, count, &sets);
}

static void encode_topology_id(struct text *out, int cpu, const char *file)
{
    struct excerpt id;
    read_excerpt(&id, CPU_FOLDER "/cpu%d/topology/%s", cpu, file);
    encode_u32(out, *id.text ? strtol(id.text, NULL, 10) : -1);
}

static void encode_cpu_topology(struct text *out, const struct host *host)
{
    encode_sibling_sets(out, host, "core_siblings_list");
    encode_sibling_sets(out, host, "thread_siblings_list");
    for (int cpu = 0; cpu < host->cpu_slots; cpu++) {
        encode_topology_id(out, cpu, "core_id");
        encode_topology_id(out, cpu, "physical_package_id");
    }
    if (access(CPU_FOLDER "/cpu0/topology/die_cpus_list", F_OK) < 0)
        return;
    encode_sibling_sets(out, host, "die_cpus_list");
    for (int cpu = 0; cpu < host->cpu_slots; cpu++)
        encode_topology_id(out, cpu, "die_id");
}

static void encode_numa_topology(struct text *out, const struct host *host)
{
    (void)host;
    AUTO_CPU_LIST struct cpu_list nodes = {0};
    struct excerpt file;

    int result = cpu_list_read(&nodes, NODE_FOLDER "/online");
    if (result < 0) {
        out->failed |= result == -ENOMEM;
        return;
    }
    encode_u32(out, nodes.numbers.count);
    vec_each(node, &nodes.numbers) {
        read_excerpt(&file, NODE_FOLDER "/node%d/meminfo", *node);
        encode_u32(out, *node);
        encode_u64(out, strtoull(find_value(file.text, "MemTotal"), NULL, 10));
        encode_u64(out, strtoull(find_value(file.text, "MemFree"), NULL, 10));
        encode_string(out, read_excerpt(&file, NODE_FOLDER "/node%d/cpulist", *node));
    }
}

static void encode_pmus(struct text *out, const struct host *host)
{
    (void)host;
    DIR *folder = opendir(PMU_FOLDER);
    if (!folder) {
        out->failed |= errno == ENOMEM;
        return;
    }

    AUTO_TEXT struct text pmus = {0};
    struct excerpt type;
    uint32_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (*read_excerpt(&type, PMU_FOLDER "/%s/type", entry->d_name)) {
            encode_u32(&pmus, strtoul(type.text, NULL, 10));
            encode_string(&pmus, entry->d_name);
            count++;
        }
    }
    closedir(folder);
    encode_counted(out, count, &pmus);
}

static const struct {
    enum feature_id id;
    void (*encode)(struct text *out, const struct host *host);
} features[] = {
    {FEATURE_HOSTNAME, encode_hostname},
    {FEATURE_OSRELEASE, encode_release},
    {FEATURE_VERSION, encode_version},
    {FEATURE_ARCH, encode_architecture},
    {FEATURE_NRCPUS, encode_cpu_counts},
    {FEATURE_CPUDESC, encode_cpu_model},
    {FEATURE_CPUID, encode_cpu_id},
    {FEATURE_TOTAL_MEM, encode_total_memory},
    {FEATURE_CPU_TOPOLOGY, encode_cpu_topology},
    {FEATURE_NUMA_TOPOLOGY, encode_numa_topology},
    {FEATURE_PMU_MAPPINGS, encode_pmus},
};

static void release_host(struct host *host)
{
    cpu_list_release(&host->online);
}

int host_describe(struct header *header)
{
    CLEANUP(release_host) struct host host = {0};
    AUTO_CPU_LIST struct cpu_list present = {0};
    AUTO_TEXT struct text section = {0};

    uname(&host.names);
    read_excerpt(&host.cpuinfo, "/proc/cpuinfo");
    TRY(cpu_list_online(&host.online));
    int result = cpu_list_read(&present, CPU_FOLDER "/present");
    if (result == -ENOMEM)
        return result;
    bool knows_present = result == 0 && present.numbers.count;
    host.cpu_slots = *vec_last(&(knows_present ? &present : &host.online)->numbers) + 1;

    for (size_t i = 0; i < COUNT_OF(features); i++) {
        features[i].encode(&section, &host);
        TRY(store_feature(header, features[i].id, &section));
    }
    return 0;
}
