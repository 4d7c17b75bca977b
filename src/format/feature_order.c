#include "format/feature_order.h"

#include "format/encode.h"

/*
 * In a shape, 4 and 8 are numbers and 's' is a string. "n(...)" is a count and so many of what the
 * brackets hold; "c(...)" has one for each CPU, and "*(...)" goes on to the end. Bytes beyond the
 * shape stay as they are: tracing data, for one, states its own byte order.
 */
static const char *const shapes[FEATURE_FIRST_UNKNOWN] = {
    [FEATURE_TRACING_DATA] = "",
    [FEATURE_HOSTNAME] = "s",
    [FEATURE_OSRELEASE] = "s",
    [FEATURE_VERSION] = "s",
    [FEATURE_ARCH] = "s",
    [FEATURE_NRCPUS] = "44",
    [FEATURE_CPUDESC] = "s",
    [FEATURE_CPUID] = "s",
    [FEATURE_TOTAL_MEM] = "8",
    [FEATURE_CMDLINE] = "n(s)",
    [FEATURE_CPU_TOPOLOGY] = "n(s)n(s)c(44)n(s)c(4)",
    [FEATURE_NUMA_TOPOLOGY] = "n(488s)",
    [FEATURE_BRANCH_STACK] = "",
    [FEATURE_PMU_MAPPINGS] = "n(4s)",
    [FEATURE_GROUP_DESC] = "n(s44)",
    [FEATURE_AUXTRACE] = "*(8)",
    [FEATURE_STAT] = "",
    [FEATURE_CACHE] = "4n(4444sss)",
    [FEATURE_SAMPLE_TIME] = "88",
    [FEATURE_MEM_TOPOLOGY] = "*(8)",
    [FEATURE_CLOCKID] = "8",
    [FEATURE_DIR_FORMAT] = "8",
    [FEATURE_COMPRESSED] = "*(4)",
    [FEATURE_CPU_PMU_CAPS] = "n(ss)",
    [FEATURE_CLOCK_DATA] = "4488",
    [FEATURE_HYBRID_TOPOLOGY] = "n(ss)",
    [FEATURE_PMU_CAPS] = "n(n(ss)s)",
};

struct converter {
    struct cursor from;
    struct text *out;
    uint32_t cpus;
};

static uint32_t convert_u32(struct converter *converter)
{
    uint32_t value = cursor_u32(&converter->from);
    encode_u32(converter->out, value);
    return value;
}

static void copy_bytes(struct converter *converter, size_t size)
{
    size = MIN(size, cursor_left(&converter->from));
    text_add_bytes(converter->out, cursor_take(&converter->from, size), size);
}

static const char *closing_bracket(const char *shape)
{
    for (int depth = 0; (depth += (*shape == '(') - (*shape == ')'));)
        shape++;
    return shape;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the brackets of the table */
static void convert_shape(struct converter *converter, const char *shape)
{
    for (; *shape && *shape != ')' && cursor_left(&converter->from); shape++) {
        if (*shape == '4') {
            convert_u32(converter);
        } else if (*shape == '8') {
            encode_u64(converter->out, cursor_u64(&converter->from));
        } else if (*shape == 's') {
            copy_bytes(converter, convert_u32(converter));
        } else {
            uint32_t count = *shape == 'c' ? converter->cpus : UINT32_MAX;
            if (*shape == 'n')
                count = convert_u32(converter);
            for (; count && cursor_left(&converter->from); count--)
                convert_shape(converter, shape + 2);
            shape = closing_bracket(shape + 1);
        }
    }
}

/* The entries have sizes in their record headers, which a shape cannot say. */
static void convert_build_ids(struct converter *converter)
{
    while (cursor_left(&converter->from) >= sizeof(struct record) + sizeof(uint32_t)) {
        struct record entry;
        entry.type = cursor_u32(&converter->from);
        entry.misc = cursor_u16(&converter->from);
        entry.size = cursor_u16(&converter->from);
        text_add_bytes(converter->out, &entry, sizeof(entry));
        convert_u32(converter); /* pid */
        copy_bytes(converter, record_body_size(&entry) - sizeof(uint32_t));
    }
}

bool feature_convert(const struct header *header, unsigned id, struct text *out)
{
    struct cursor cpu_counts = header_feature(header, FEATURE_NRCPUS);
    struct converter converter = {header_feature(header, id), out, cursor_u32(&cpu_counts)};

    if (id == FEATURE_EVENT_DESC) {
        encode_event_descriptions(out, header);
    } else if (id == FEATURE_BUILD_ID) {
        convert_build_ids(&converter);
    } else if (id < COUNT_OF(shapes) && shapes[id]) {
        convert_shape(&converter, shapes[id]);
        copy_bytes(&converter, SIZE_MAX);
    } else {
        return false;
    }
    return true;
}
