#include "format/feature_order.h"

#include "format/byte_order.h"
#include "format/encode.h"

static const char *const shapes[FEATURE_FIRST_UNKNOWN] = {
    [FEATURE_TRACING_DATA] = "", /* it states its own byte order */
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

/* The entries have sizes in their record headers, which a shape cannot say. */
static void swap_build_ids(char *entries, size_t size)
{
    const size_t up_to_id = sizeof(struct record) + sizeof(uint32_t);

    for (size_t at = 0; at + up_to_id <= size;) {
        struct record *entry = (struct record *)(entries + at);
        swap_by_shape(entry, up_to_id, "4224", 0);
        at += entry->size < up_to_id ? size : entry->size;
    }
}

int feature_convert(const struct header *header, unsigned id, struct text *out)
{
    const char *shape = id < COUNT_OF(shapes) ? shapes[id] : NULL;
    struct cursor cpu_counts = header_feature(header, FEATURE_NRCPUS);

    out->size = 0;
    if (header->swapped && id == FEATURE_EVENT_DESC) {
        encode_event_descriptions(out, header);
        return text_status(out) ?: 1;
    }
    text_add_bytes(out, header->features[id].bytes, header->features[id].size);
    TRY(text_status(out));
    if (header->swapped && id == FEATURE_BUILD_ID)
        swap_build_ids(out->bytes, out->size);
    else if (header->swapped && shape)
        swap_by_shape(out->bytes, out->size, shape, cursor_u32(&cpu_counts));
    else
        return !header->swapped;
    return 1;
}
