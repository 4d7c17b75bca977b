#include "format/feature_order.h"

#include "format/byte_order.h"
#include "format/encode.h"
#include "format/feature_text.h"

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
    const char *shape = feature_shape(id);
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
