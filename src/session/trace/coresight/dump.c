/* The packets of a CoreSight trace as -D shows them. */
#include "session/trace/coresight/etm_trace.h"

enum {
    FLUSH_BYTES = 4096
};

struct packet_listing {
    struct text *text;
    const struct sink *sink;
    struct etm_settings settings;
    const struct etm_unit *unit; /* the buffer's own */
    uint64_t offset;
    struct etm_decoder *listers[UINT8_MAX + 1]; /* by trace id */
};

static void free_listers(struct packet_listing *listing)
{
    for (size_t i = 0; i < COUNT_OF(listing->listers); i++)
        if (listing->listers[i])
            etm_decoder_free(TAKE(listing->listers[i]));
}

static void release_listing(struct packet_listing *listing)
{
    free_listers(listing);
    etm_settings_release(&listing->settings);
}

static int list_bytes(struct packet_listing *listing, uint8_t trace_id, size_t offset,
                      const uint8_t *bytes, size_t size)
{
    if (!listing->listers[trace_id]) {
        /* The kernel may have chosen other ids, in records that come later. */
        const struct etm_unit *unit =
            etm_unit_of_id(&listing->settings, -1, trace_id) ?: listing->unit;
        TRY(etm_lister_new(&unit->registers, trace_id, listing->text, &listing->listers[trace_id]));
    }
    etm_list(listing->listers[trace_id], listing->offset + offset, bytes, size);
    return sink_flush_if_large(listing->sink, listing->text);
}

static int list_run(void *context, const struct etm_run *run)
{
    return list_bytes(context, run->trace_id, run->offset, run->bytes, run->size);
}

int etm_dump_packets(struct text *text, const struct sink *sink, struct cursor info,
                     const struct aux_data *data)
{
    CLEANUP(release_listing)
    struct packet_listing listing = {text, sink, .offset = data->span.offset};
    const uint8_t *bytes = data->span.bytes;
    size_t size = data->span.size;

    if (etm_check_support() < 0 || etm_settings_parse(&listing.settings, info) < 0) {
        text_printf(text, ". ... CoreSight Trace data: size %#zx bytes; %s\n", size,
                    failure_message());
        return 0;
    }
    listing.unit = etm_unit_of_cpu(&listing.settings, data->cpu) ?: listing.settings.units.items;

    enum etm_protocol protocol = listing.unit->registers.protocol;
    text_printf(text, ". ... CoreSight %s Trace data: size %#zx bytes\n",
                etm_protocol_name(protocol), size);
    if (protocol == ETM_PROTOCOL_ETE && etm_looks_unframed(bytes, size)) {
        for (size_t done = 0; done < size; done += FLUSH_BYTES)
            TRY(list_bytes(&listing, listing.unit->trace_id, done, bytes + done,
                           MIN(FLUSH_BYTES, size - done)));
        return 0;
    }
    for (size_t done = 0, used; done < size; done += used + ETM_FRAME_SIZE) {
        listing.offset = data->span.offset + done;
        TRY(etm_frames_split(bytes + done, size - done, list_run, &listing, &used));
        free_listers(&listing); /* nothing reaches across a barrier */
    }
    return 0;
}
