/* What the printers of the feature table work with, and those that are in files of their own. */
#pragma once

#include "format/feature_text.h"
#include "format/record_text.h"

struct shown_feature {
    const struct header *header;
    struct cursor *bytes; /* a printer need not check for overrun: its text is then dropped */
    struct text *text;
};

typedef void feature_printer(const struct shown_feature *feature);

/* Declares `index` and counts up to `count`, or until the bytes run out. */
#define feature_each(index, feature, count)         \
    for (uint64_t index = 0, index##_end = (count); \
         index < index##_end && !(feature)->bytes->overrun; index++)

static inline void show_fields(const struct shown_feature *feature, const char *layout)
{
    layout_describe(feature->bytes, layout, feature->text);
}

feature_printer show_cpu_topology, show_numa_topology, show_caches, show_memory_topology,
    show_hybrid_topology;
