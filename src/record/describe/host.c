/* The feature sections that describe the machine on which a recording was made. */
#include "record/describe/describe.h"

#include "base/bits.h"
#include "base/file.h"
#include "base/path.h"
#include "build_options.h"
#include "format/encode.h"
#include "kernel/cpus.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#define CPU_FOLDER "/sys/devices/system/cpu"
#define MEMORY_FOLDER "/sys/devices/system/memory"
#define NODE_FOLDER "/sys/devices/system/node"
#define PMU_FOLDER "/sys/bus/event_source/devices"

/* The start of a file: enough for a sysfs attribute, or for the first CPU in cpuinfo. */
struct excerpt {
    char text[4096];
};

/* Yields "" if the file cannot be read. */
static char *read_excerpt(struct excerpt *excerpt, const char *path)
{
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

static void add_value(struct text *out, const char *text, const char *key)
{
    const char *value = find_value(text, key);
    text_add_bytes(out, value, strcspn(value, "\n"));
}

static int store_string(struct header *header, enum feature_id id, const char *string)
{
    AUTO_TEXT struct text section = {0};

    encode_string(&section, string);
    return store_feature(header, id, &section);
}

static int describe_processor(struct header *header)
{
    static const char *const x86_keys[] = {"vendor_id", "cpu family", "model\t", "stepping"};
    AUTO_TEXT struct text model = {0};
    AUTO_TEXT struct text id = {0};
    struct excerpt file;

    text_add(&id, read_excerpt(&file, CPU_FOLDER "/cpu0/regs/identification/midr_el1"));
    add_value(&model, read_excerpt(&file, "/proc/cpuinfo"), "model name");
    for (size_t i = 0; i < COUNT_OF(x86_keys) && strstr(file.text, x86_keys[i]); i++) {
        text_add(&id, i ? "," : "");
        add_value(&id, file.text, x86_keys[i]);
    }
    if (*text_string(&model))
        TRY(store_string(header, FEATURE_CPUDESC, model.bytes));
    if (*text_string(&id))
        TRY(store_string(header, FEATURE_CPUID, id.bytes));
    return text_status(&model) ?: text_status(&id);
}

static void encode_counted(struct text *out, uint32_t count, const struct text *entries)
{
    encode_u32(out, count);
    text_add_bytes(out, entries->bytes, entries->size);
    out->failed |= entries->failed;
}

static void encode_sibling_sets(struct text *out, const struct cpu_list *online, const char *file)
{
    AUTO_TEXT struct text sets = {0};
    struct excerpt set;
    uint32_t count = 0;

    vec_each(cpu, &online->numbers) {
        read_excerpt(&set, format_path(CPU_FOLDER "/cpu%d/topology/%s", *cpu, file).text);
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
    read_excerpt(&id, format_path(CPU_FOLDER "/cpu%d/topology/%s", cpu, file).text);
    encode_u32(out, *id.text ? strtol(id.text, NULL, 10) : -1);
}

static void encode_cpu_topology(struct text *out, const struct cpu_list *online, int cpu_slots)
{
    encode_sibling_sets(out, online, "core_siblings_list");
    encode_sibling_sets(out, online, "thread_siblings_list");
    for (int cpu = 0; cpu < cpu_slots; cpu++) {
        encode_topology_id(out, cpu, "core_id");
        encode_topology_id(out, cpu, "physical_package_id");
    }
    if (access(CPU_FOLDER "/cpu0/topology/die_cpus_list", F_OK) < 0)
        return;
    encode_sibling_sets(out, online, "die_cpus_list");
    for (int cpu = 0; cpu < cpu_slots; cpu++)
        encode_topology_id(out, cpu, "die_id");
}

static void encode_numa_topology(struct text *out)
{
    AUTO_CPU_LIST struct cpu_list nodes = {0};
    struct excerpt file;

    int result = cpu_list_read(&nodes, NODE_FOLDER "/online");
    if (result < 0) {
        out->failed |= result == -ENOMEM;
        return;
    }
    encode_u32(out, nodes.numbers.count);
    vec_each(node, &nodes.numbers) {
        read_excerpt(&file, format_path(NODE_FOLDER "/node%d/meminfo", *node).text);
        encode_u32(out, *node);
        encode_u64(out, strtoull(find_value(file.text, "MemTotal"), NULL, 10));
        encode_u64(out, strtoull(find_value(file.text, "MemFree"), NULL, 10));
        encode_string(out,
                      read_excerpt(&file, format_path(NODE_FOLDER "/node%d/cpulist", *node).text));
    }
}

/* A node's folder has a link, such as memory12, for each of its blocks. */
static int encode_memory_node(struct text *out, int node)
{
    AUTO_FOLDER DIR *folder = opendir(format_path(NODE_FOLDER "/node%d", node).text);
    AUTO_VEC VEC(uint64_t) bitmap = {0};

    if (!folder && errno == ENOMEM)
        return out_of_memory();
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *digits = entry->d_name + strspn(entry->d_name, "memory");
        if (!starts_with(entry->d_name, "memory") || !isdigit((unsigned char)*digits))
            continue;

        size_t block = strtoul(digits, NULL, 10);
        while (bitmap.count <= block / 64)
            TRY(vec_push(&bitmap, 0));
        bitmap_set(bitmap.items, block);
    }
    encode_u64(out, node);
    encode_u64(out, 64 * bitmap.count);
    encode_u64(out, 64 * bitmap.count);
    vec_each(word, &bitmap)
        encode_u64(out, *word);
    return 0;
}

/* It gives physical addresses their nodes. A large machine has thousands of blocks to list. */
static int describe_memory(struct header *header)
{
    AUTO_CPU_LIST struct cpu_list nodes = {0};
    AUTO_TEXT struct text section = {0};
    struct excerpt block_size;
    bool is_needed = false;

    vec_each(event, &header->events)
        is_needed |= event_samples(*event, PERF_SAMPLE_PHYS_ADDR);
    if (!is_needed || !*read_excerpt(&block_size, MEMORY_FOLDER "/block_size_bytes"))
        return 0;

    int result = cpu_list_read(&nodes, NODE_FOLDER "/online");
    if (result < 0)
        return result == -ENOMEM ? result : 0;
    encode_u64(&section, 1); /* the version */
    encode_u64(&section, strtoull(block_size.text, NULL, 16));
    encode_u64(&section, nodes.numbers.count);
    vec_each(node, &nodes.numbers)
        TRY(encode_memory_node(&section, *node));
    return store_feature(header, FEATURE_MEM_TOPOLOGY, &section);
}

static void encode_pmus(struct text *out)
{
    AUTO_FOLDER DIR *folder = opendir(PMU_FOLDER);
    if (!folder) {
        out->failed |= errno == ENOMEM;
        return;
    }

    AUTO_TEXT struct text pmus = {0};
    struct excerpt type;
    uint32_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (*read_excerpt(&type, format_path(PMU_FOLDER "/%s/type", entry->d_name).text)) {
            encode_u32(&pmus, strtoul(type.text, NULL, 10));
            encode_string(&pmus, entry->d_name);
            count++;
        }
    }
    encode_counted(out, count, &pmus);
}

int host_describe(struct header *header)
{
    AUTO_CPU_LIST struct cpu_list online = {0};
    AUTO_CPU_LIST struct cpu_list present = {0};
    AUTO_TEXT struct text section = {0};
    struct utsname names = {0};
    struct sysinfo info;

    TRY(cpu_list_online(&online));
    int result = cpu_list_read(&present, CPU_FOLDER "/present");
    if (result == -ENOMEM)
        return result;
    bool knows_present = result == 0 && present.numbers.count;
    int cpu_slots = *vec_last(&(knows_present ? &present : &online)->numbers) + 1;

    uname(&names);
    TRY(store_string(header, FEATURE_HOSTNAME, names.nodename));
    TRY(store_string(header, FEATURE_OSRELEASE, names.release));
    TRY(store_string(header, FEATURE_VERSION, PERK_VERSION_AS_PERF));
    TRY(store_string(header, FEATURE_ARCH, names.machine));
    encode_u32(&section, cpu_slots);
    encode_u32(&section, online.numbers.count);
    TRY(store_feature(header, FEATURE_NRCPUS, &section));
    TRY(describe_processor(header));
    if (sysinfo(&info) == 0)
        encode_u64(&section, (uint64_t)info.totalram * info.mem_unit / 1024);
    TRY(store_feature(header, FEATURE_TOTAL_MEM, &section));
    encode_cpu_topology(&section, &online, cpu_slots);
    TRY(store_feature(header, FEATURE_CPU_TOPOLOGY, &section));
    encode_numa_topology(&section);
    TRY(store_feature(header, FEATURE_NUMA_TOPOLOGY, &section));
    TRY(describe_memory(header));
    encode_pmus(&section);
    return store_feature(header, FEATURE_PMU_MAPPINGS, &section);
}
