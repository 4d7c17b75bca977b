#include "format/feature_text.h"

#include "base/clock.h"
#include "format/attr_text.h"
#include "format/record_text.h"
#include "format/tracepoint/pointers.h"

#include <inttypes.h>
#include <linux/bpf.h>

struct shown_feature {
    const struct header *header;
    struct cursor *bytes; /* a printer need not check for overrun: its text is then dropped */
    struct text *text;
};

/* Declares `index` and counts up to `count`, or until the bytes run out. */
#define feature_each(index, feature, count)         \
    for (uint64_t index = 0, index##_end = (count); \
         index < index##_end && !(feature)->bytes->overrun; index++)

static void show_fields(const struct shown_feature *feature, const char *layout)
{
    layout_describe(feature->bytes, layout, feature->text);
}

static void show_cpu_counts(const struct shown_feature *feature)
{
    uint32_t available = cursor_u32(feature->bytes);
    text_printf(feature->text, "# nrcpus online : %u\n# nrcpus avail : %u\n",
                cursor_u32(feature->bytes), available);
}

static void show_events(const struct shown_feature *feature)
{
    struct text *text = feature->text;

    vec_each(each, &feature->header->events) {
        const struct event *event = *each;

        text_add(text, "# event : name = ");
        text_add_name(text, event->name);
        text_add(text, ", , ");
        vec_each(id, &event->ids)
            text_printf(text, "%s%" PRIu64, id == event->ids.items ? "id = { " : ", ", *id);
        text_add(text, event->ids.count ? " }, " : "");
        attr_describe(event, " = ", false, text);
        text_add_char(text, '\n');
    }
}

static void show_pmus(const struct shown_feature *feature)
{
    uint32_t count = cursor_u32(feature->bytes);

    text_printf(feature->text, "# pmu mappings: %s", count ? "" : "not available");
    feature_each(i, feature, count) {
        uint32_t type = cursor_u32(feature->bytes);
        show_fields(feature, i ? ", %S = " : "%S = ");
        text_add_unsigned(feature->text, type, 0);
    }
    text_add_char(feature->text, '\n');
}

static void show_groups(const struct shown_feature *feature)
{
    const struct header *header = feature->header;

    uint32_t count = cursor_u32(feature->bytes);

    feature_each(i, feature, MIN(count, header->events.count)) {
        const char *name = feature_string(feature->bytes);
        uint64_t first = cursor_u32(feature->bytes);
        uint64_t end = first + cursor_u32(feature->bytes);

        text_add(feature->text, "# group: ");
        text_add_name(feature->text, strcmp(name, "{anon_group}") == 0 ? "" : name);
        text_add_char(feature->text, '{');
        for (uint64_t member = first; member < MIN(end, header->events.count); member++) {
            text_add(feature->text, member > first ? "," : "");
            text_add_name(feature->text, header->events.items[member]->name);
        }
        text_add(feature->text, "}\n");
    }
}

static void add_seconds(struct text *text, const char *before, uint64_t time)
{
    text_printf(text, "%s%" PRIu64 ".%06" PRIu64, before, time / NS_PER_SECOND,
                time % NS_PER_SECOND / NS_PER_US);
}

static void show_sample_times(const struct shown_feature *feature)
{
    uint64_t first = cursor_u64(feature->bytes);
    uint64_t last = cursor_u64(feature->bytes);

    add_seconds(feature->text, "# time of first sample : ", first);
    add_seconds(feature->text, "\n# time of last sample : ", last);
    text_add(feature->text, "\n# sample duration : ");
    text_add_fixed(feature->text, (double)(last - first) / NS_PER_MS, 10, 3);
    text_add(feature->text, " ms\n");
}

static void show_clock_frequency(const struct shown_feature *feature)
{
    uint64_t resolution = cursor_u64(feature->bytes);
    text_printf(feature->text, "# clockid frequency: %" PRIu64 " MHz\n",
                resolution ? NS_PER_US / resolution : 0);
}

static struct cursor cursor_from(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return bytes;
}

static uint64_t number_at(struct cursor bytes, uint64_t offset, size_t size)
{
    bytes = cursor_from(bytes, offset);
    return cursor_unsigned(&bytes, size);
}

#define BPF_INFO(info, member)                              \
    number_at(info, offsetof(struct bpf_prog_info, member), \
              sizeof(((struct bpf_prog_info *)0)->member))

/* In a file, the pointers of a bpf_prog_info are offsets into the arrays that follow it. */
static void show_bpf_program(struct text *text, struct cursor info, struct cursor arrays)
{
    struct cursor tag = cursor_from(info, offsetof(struct bpf_prog_info, tag));
    struct cursor rest = cursor_from(info, offsetof(struct bpf_prog_info, name));
    const char *name = cursor_string(&rest);

    text_printf(text, "# bpf_prog_info %" PRIu64 ": bpf_prog_", BPF_INFO(info, id));
    for (int byte = 0; byte < BPF_TAG_SIZE; byte++)
        text_printf(text, "%02x", cursor_u8(&tag));
    text_add(text, *name ? "_" : "");
    text_add_name(text, name);
    if (BPF_INFO(info, nr_jited_ksyms))
        text_printf(text, " addr 0x%" PRIx64 " size %" PRIu64,
                    number_at(arrays, BPF_INFO(info, jited_ksyms), sizeof(uint64_t)),
                    number_at(arrays, BPF_INFO(info, jited_func_lens), sizeof(uint32_t)));
    text_add_char(text, '\n');
}

static void show_bpf_programs(const struct shown_feature *feature)
{
    feature_each(i, feature, cursor_u32(feature->bytes)) {
        uint32_t info_size = cursor_u32(feature->bytes);
        uint32_t arrays_size = cursor_u32(feature->bytes);
        cursor_u64(feature->bytes); /* which arrays follow */
        struct cursor info = cursor_split(feature->bytes, info_size);
        show_bpf_program(feature->text, info, cursor_split(feature->bytes, arrays_size));
    }
}

static void show_compression(const struct shown_feature *feature)
{
    cursor_u32(feature->bytes); /* the version */
    uint32_t method = cursor_u32(feature->bytes);

    text_printf(feature->text, "# compressed : %s", method == 1 ? "Zstd" : "Unknown");
    show_fields(feature, ", level = %4d, ratio = %4u\n");
}

static void show_capabilities(const struct shown_feature *feature, const char *pmu)
{
    uint32_t count = cursor_u32(feature->bytes);

    text_add(feature->text, "# ");
    text_add_name(feature->text, pmu);
    text_printf(feature->text, " pmu capabilities: %s", count ? "" : "not available");
    feature_each(i, feature, count)
        show_fields(feature, i ? ", %S=%S" : "%S=%S");
    text_add_char(feature->text, '\n');
}

static void show_cpu_capabilities(const struct shown_feature *feature)
{
    show_capabilities(feature, "cpu");
}

static void show_pmu_capabilities(const struct shown_feature *feature)
{
    feature_each(i, feature, cursor_u32(feature->bytes)) {
        /* The name follows the pairs. */
        struct cursor ahead = *feature->bytes;
        for (uint64_t left = 2 * (uint64_t)cursor_u32(&ahead); left && !ahead.overrun; left--)
            feature_string(&ahead);
        show_capabilities(feature, feature_string(&ahead));
        *feature->bytes = ahead;
    }
}

static const char *clock_name(uint32_t clock)
{
    static const char *const names[] = {
        [CLOCK_REALTIME] = "realtime",
        [CLOCK_MONOTONIC] = "monotonic",
        [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
        [CLOCK_BOOTTIME] = "boottime",
        [CLOCK_TAI] = "tai",
    };
    return clock < COUNT_OF(names) && names[clock] ? names[clock] : "unknown";
}

static void show_reference_time(const struct shown_feature *feature)
{
    cursor_u32(feature->bytes); /* the version */
    uint32_t clock = cursor_u32(feature->bytes);
    uint64_t wall = cursor_u64(feature->bytes);
    uint64_t time = cursor_u64(feature->bytes);
    time_t seconds = (time_t)(wall / NS_PER_SECOND);
    struct tm local = {0};
    char date[64];

    localtime_r(&seconds, &local);
    strftime(date, sizeof(date), "%F %T", &local);
    text_printf(feature->text, "# clockid: %s (%u)\n# reference time: %s.%06" PRIu64,
                clock_name(clock), clock, date, wall % NS_PER_SECOND / NS_PER_US);
    add_seconds(feature->text, " = ", wall);
    text_printf(feature->text, " (TOD) = %" PRIu64 ".%09" PRIu64 " (%s)\n", time / NS_PER_SECOND,
                time % NS_PER_SECOND, clock_name(clock));
}

static struct cursor take_string_list(struct cursor *bytes)
{
    struct cursor list = *bytes;

    for (uint32_t left = cursor_u32(bytes); left && !bytes->overrun; left--)
        feature_string(bytes);
    list.overrun = bytes->overrun;
    return list;
}

/* The section has grown twice: by the ids of each CPU, and by dies. A pipe may pad it. */
struct cpu_topology header_cpu_topology(const struct header *header)
{
    struct cursor counts = header_feature(header, FEATURE_NRCPUS);
    struct cursor bytes = header_feature(header, FEATURE_CPU_TOPOLOGY);
    uint64_t cpus = cursor_u32(&counts);
    struct cpu_topology topology;

    topology.sockets = take_string_list(&bytes);
    topology.threads = take_string_list(&bytes);
    topology.ids = cursor_split(&bytes, cpus * 2 * sizeof(uint32_t));
    topology.dies = take_string_list(&bytes);
    topology.die_ids = cursor_split(&bytes, cpus * sizeof(uint32_t));
    return topology;
}

int32_t topology_socket(const struct cpu_topology *topology, int32_t cpu)
{
    struct cursor ids = topology->ids;

    cursor_take_array(&ids, 2 * (uint64_t)(uint32_t)cpu + 1, sizeof(uint32_t));
    int32_t socket = (int32_t)cursor_u32(&ids);
    return ids.overrun ? -1 : socket;
}

static void show_cpu_topology(const struct shown_feature *feature)
{
    struct cpu_topology topology = header_cpu_topology(feature->header);
    bool has_dies = !topology.dies.overrun && !topology.die_ids.overrun;
    struct text *text = feature->text;

    feature->bytes->overrun = topology.threads.overrun;
    layout_describe(&topology.sockets, "%4_%(# sibling sockets : %S\n%)", text);
    layout_describe(&topology.dies, has_dies ? "%4_%(# sibling dies    : %S\n%)" : "", text);
    layout_describe(&topology.threads, "%4_%(# sibling threads : %S\n%)", text);
    if (topology.ids.overrun)
        text_add(text, "# Core ID and Socket ID information is not available\n");
    for (uint32_t cpu = 0; cursor_left(&topology.ids); cpu++) {
        text_printf(text, "# CPU %u: ", cpu);
        layout_describe(&topology.ids, "Core ID %4d, ", text);
        layout_describe(&topology.die_ids, has_dies ? "Die ID %4d, " : "", text);
        layout_describe(&topology.ids, "Socket ID %4d\n", text);
    }
}

static void show_numa_topology(const struct shown_feature *feature)
{
    feature_each(i, feature, cursor_u32(feature->bytes)) {
        uint32_t node = cursor_u32(feature->bytes);

        text_printf(feature->text, "# node%u", node);
        show_fields(feature, " meminfo  : total = %8u kB, free = %8u kB\n");
        text_printf(feature->text, "# node%u", node);
        show_fields(feature, " cpu list : %S\n");
    }
}

static void show_caches(const struct shown_feature *feature)
{
    enum {
        TYPE_AND_SIZE_WIDTH = 23
    };

    cursor_u32(feature->bytes); /* the version */
    text_add(feature->text, "# CPU cache info:\n");
    feature_each(i, feature, cursor_u32(feature->bytes)) {
        show_fields(feature, "#  L%4u %4_%4_%4_"); /* line size, sets and ways are skipped */

        const char *type = feature_string(feature->bytes);
        const char *size = feature_string(feature->bytes);
        size_t length = MIN(strlen(type) + strlen(size), TYPE_AND_SIZE_WIDTH);
        text_add_name(feature->text, type);
        text_add_repeated(feature->text, ' ', TYPE_AND_SIZE_WIDTH - length + 1);
        text_add_name(feature->text, size);
        show_fields(feature, " [%S]\n");
    }
}

static void show_memory_node(const struct shown_feature *feature, uint64_t block_size)
{
    uint64_t node = cursor_u64(feature->bytes);
    cursor_u64(feature->bytes); /* the number of blocks again */
    uint64_t blocks = cursor_u64(feature->bytes);
    struct cursor bitmap = cursor_split(feature->bytes, align_up(blocks, 64) / 8);
    const char *unit = "BKMG";
    uint64_t size = 0;

    for (struct cursor words = bitmap; cursor_left(&words);)
        size += block_size * (unsigned)__builtin_popcountll(cursor_u64(&words));
    for (; size >= 1024 && unit[1]; unit++)
        size /= 1024;
    text_printf(feature->text, "#  %3" PRIu64 " [%" PRIu64 "%c]: ", node, size, *unit);
    trace_add_bit_list(feature->text, bitmap, sizeof(uint64_t));
    text_add_char(feature->text, '\n');
}

static void show_memory_topology(const struct shown_feature *feature)
{
    cursor_u64(feature->bytes); /* the version */
    uint64_t block_size = cursor_u64(feature->bytes);
    uint64_t nodes = cursor_u64(feature->bytes);

    text_printf(feature->text, "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):\n",
                nodes, block_size);
    feature_each(i, feature, nodes)
        show_memory_node(feature, block_size);
}

#define ROW(id, ...) [FEATURE_##id] = {#id, __VA_ARGS__}

static const struct feature_row {
    const char *name;
    const char *shape;
    void (*show)(const struct shown_feature *feature);
    const char *layout; /* in place of that; a feature with neither has no lines */
    bool is_topology;
} features[] = {
    ROW(TRACING_DATA, ""), /* it states its own byte order */
    ROW(BUILD_ID, NULL),
    ROW(HOSTNAME, "s", .layout = "# hostname : %S\n"),
    ROW(OSRELEASE, "s", .layout = "# os release : %S\n"),
    ROW(VERSION, "s", .layout = "# perf version : %S\n"),
    ROW(ARCH, "s", .layout = "# arch : %S\n"),
    ROW(NRCPUS, "44", show_cpu_counts),
    ROW(CPUDESC, "s", .layout = "# cpudesc : %S\n"),
    ROW(CPUID, "s", .layout = "# cpuid : %S\n"),
    ROW(TOTAL_MEM, "8", .layout = "# total memory : %8u kB\n"),
    ROW(CMDLINE, "n(s)", .layout = "# cmdline : %4_%(%S %)\n"),
    ROW(EVENT_DESC, NULL, show_events),
    ROW(CPU_TOPOLOGY, "n(s)n(s)c(44)n(s)c(4)", show_cpu_topology, .is_topology = true),
    ROW(NUMA_TOPOLOGY, "n(488s)", show_numa_topology, .is_topology = true),
    ROW(BRANCH_STACK, "", .layout = "# contains samples with branch stack\n"),
    ROW(PMU_MAPPINGS, "n(4s)", show_pmus),
    ROW(GROUP_DESC, "n(s44)", show_groups),
    ROW(AUXTRACE, "*(8)", .layout = "# contains AUX area data (e.g. instruction trace)\n"),
    ROW(STAT, "", .layout = "# contains stat data\n"),
    ROW(CACHE, "4n(4444sss)", show_caches, .is_topology = true),
    ROW(SAMPLE_TIME, "88", show_sample_times),
    ROW(MEM_TOPOLOGY, "*(8)", show_memory_topology, .is_topology = true),
    ROW(CLOCKID, "8", show_clock_frequency),
    ROW(DIR_FORMAT, "8", .layout = "# directory data version : %8u\n"),
    ROW(BPF_PROG_INFO, NULL, show_bpf_programs),
    ROW(BPF_BTF, NULL, .layout = "%4_%(# btf info of id %4u\n%_%)"),
    ROW(COMPRESSED, "*(4)", show_compression),
    ROW(CPU_PMU_CAPS, "n(ss)", show_cpu_capabilities),
    ROW(CLOCK_DATA, "4488", show_reference_time),
    ROW(HYBRID_TOPOLOGY, "n(ss)", .is_topology = true,
        .layout = "# hybrid cpu system:\n%4_%(# %S cpu list : %S\n%)"),
    ROW(PMU_CAPS, "n(n(ss)s)", show_pmu_capabilities),
    ROW(CPU_DOMAIN_INFO, NULL, .layout = "# contains scheduler domains\n"),
    ROW(E_MACHINE, NULL, .layout = "# e_machine : %4u\n#   e_flags : %4u\n"),
    ROW(CLN_SIZE, NULL, .layout = "# cacheline size: %4u\n"),
};

static void show_feature(const struct header *header, unsigned id, bool with_topology,
                         struct text *text)
{
    const struct feature_row *row = &features[id];
    struct cursor bytes = header_feature(header, id);
    size_t start = text->size;

    if (row->is_topology && !with_topology)
        text_printf(text, "# %s info available, use -I to display\n", row->name);
    else if (row->show)
        row->show(&(struct shown_feature){header, &bytes, text});
    else if (row->layout)
        layout_describe(&bytes, row->layout, text);

    /* perf announces some sections that it then has nothing to put in. */
    if (bytes.overrun)
        text->size = start;
    if (bytes.overrun && header->features[id].size)
        text_printf(text, "# %s is damaged\n", row->name);
}

void features_describe(const struct header *header, bool with_topology, struct text *text)
{
    for (unsigned id = FEATURE_TRACING_DATA; id < COUNT_OF(features); id++)
        if (header_has_feature(header, id))
            show_feature(header, id, with_topology, text);

    /* Every older recording lacks the newest features, which is not worth saying. */
    text_add(text, "# missing features: ");
    for (unsigned id = FEATURE_TRACING_DATA; id <= FEATURE_PMU_CAPS; id++)
        if (!header_has_feature(header, id))
            text_printf(text, "%s ", features[id].name);
    text_add_char(text, '\n');
}

const char *feature_shape(unsigned id)
{
    return id < COUNT_OF(features) ? features[id].shape : NULL;
}

unsigned features_first_unknown(const struct header *header)
{
    for (unsigned id = COUNT_OF(features); id < FEATURE_LIMIT; id++)
        if (header_has_feature(header, id) && id != FEATURE_ATTACHMENTS)
            return id;
    return 0;
}
