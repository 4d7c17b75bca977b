/* Cuts a queue where its AUX records say that tracing stopped, and sorts the bytes by unit. */
#include "session/session_state.h"
#include "session/trace/coresight/etm_trace.h"

enum {
    AUX_FLAG_UNFRAMED = 0x100 /* PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW, as from a TRBE */
};

int etm_see_side_band(struct aux_trace *trace, const struct sample *trailer)
{
    struct etm_trace *etm = trace->decoder_state;
    const struct record *record = trailer->record;
    struct cursor body = cursor_over(record->body, record_body_size(record), false);

    if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
        return etm_settings_add_hardware_id(&etm->settings, trailer->cpu, cursor_u64(&body));
    if (record->type != PERF_RECORD_AUX)
        return 0;

    uint64_t offset = cursor_u64(&body);
    uint64_t size = cursor_u64(&body);
    struct etm_handover handover = {offset,
                                    offset + size,
                                    cursor_u64(&body),
                                    history_latest(&trace->schedule.epochs)->since,
                                    trailer->cpu,
                                    trailer->tid};

    if (handover.flags & PERF_AUX_FLAG_OVERWRITE) { /* then the offset is that of the end */
        handover.start = offset - MIN(size, offset);
        handover.end = offset;
    }
    if (trailer->time && trailer->time != UINT64_MAX)
        etm->last_handover_time = trailer->time;
    return handover.start <= handover.end ? vec_push(&etm->handovers, handover) : 0;
}

static int compare_handovers(const void *a, const void *b)
{
    const struct etm_handover *x = a;
    const struct etm_handover *y = b;

    return COMPARE(x->owner, y->owner) ?: COMPARE(x->end, y->end) ?: COMPARE(x->start, y->start);
}

int etm_sort_handovers(struct etm_trace *etm, bool is_per_thread)
{
    vec_each(handover, &etm->handovers)
        handover->owner = (uint32_t)(is_per_thread ? handover->tid : handover->cpu);
    vec_sort(&etm->handovers, compare_handovers);
    for (size_t i = 0; i < etm->handovers.count; i++)
        if (!i || etm->handovers.items[i].owner != etm->handovers.items[i - 1].owner)
            TRY(map_put(&etm->first_handovers, etm->handovers.items[i].owner, i + 1));
    return 0;
}

/* NULL after the queue's last. */
static const struct etm_handover *handover_at(const struct etm_cutter *cutter, size_t index)
{
    const struct etm_trace *etm = cutter->etm;
    uint32_t owner = (uint32_t)(cutter->queue->cpu < 0 ? cutter->queue->tid : cutter->queue->cpu);
    size_t first = map_get(&etm->first_handovers, owner);

    if (!first || first + index > etm->handovers.count)
        return NULL;

    const struct etm_handover *handover = &etm->handovers.items[first - 1 + index];
    return handover->owner == owner ? handover : NULL;
}

/* The first that ends after `offset`, or NULL. */
static const struct etm_handover *advance_handovers(struct etm_cutter *cutter, uint64_t offset)
{
    const struct etm_handover *handover;

    for (; (handover = handover_at(cutter, cutter->handover)) && handover->end <= offset;
         cutter->handover++)
        cutter->was_truncated |= !!(handover->flags & PERF_AUX_FLAG_TRUNCATED);
    return handover;
}

struct stream_sorter {
    struct etm_trace *etm;
    struct etm_fragment *fragment;
    int32_t cpu;
    uint8_t streams[ETM_TRACE_IDS]; /* by id; the index plus one, or UINT8_MAX to skip it */
};

static int add_stream(struct stream_sorter *sorter, uint8_t trace_id)
{
    struct etm_trace *etm = sorter->etm;
    const struct etm_unit *unit = etm_unit_of_id(&etm->settings, sorter->cpu, trace_id);

    if (unit)
        TRY(vec_push(&sorter->fragment->streams, (struct etm_stream){sorter->fragment, unit}));
    else if (!etm->told_of_unknown_id)
        notify(etm->aux->feed->session->options.notifier,
               "skipped the CoreSight data of trace id %#x, which no recorded CPU has", trace_id);
    etm->told_of_unknown_id |= !unit;
    sorter->streams[trace_id] = unit ? (uint8_t)sorter->fragment->streams.count : UINT8_MAX;
    return 0;
}

static int sort_run(void *context, const struct etm_run *run)
{
    struct stream_sorter *sorter = context;

    if (!sorter->streams[run->trace_id])
        TRY(add_stream(sorter, run->trace_id));
    if (sorter->streams[run->trace_id] == UINT8_MAX)
        return 0;

    struct etm_stream *stream =
        &sorter->fragment->streams.items[sorter->streams[run->trace_id] - 1];
    text_add_bytes(&stream->unframed, run->bytes, run->size);
    stream->last_part.stream = (const uint8_t *)stream->unframed.bytes;
    stream->size = stream->unframed.size;
    return text_status(&stream->unframed);
}

/* A barrier ends the fragment early. `handover` is NULL if none covers the bytes. */
static int make_streams(struct etm_cutter *cutter, const struct etm_handover *handover,
                        const uint8_t *bytes, struct etm_fragment *fragment)
{
    const struct etm_settings *settings = &cutter->etm->settings;
    struct stream_sorter sorter = {cutter->etm, fragment,
                                   handover ? handover->cpu : cutter->queue->cpu};
    const struct etm_unit *unit = etm_unit_of_cpu(settings, sorter.cpu) ?: settings->units.items;

    if (handover ? handover->flags & AUX_FLAG_UNFRAMED
                 : unit->registers.protocol == ETM_PROTOCOL_ETE &&
                       etm_looks_unframed(bytes, fragment->size))
        return vec_push(
            &fragment->streams,
            (struct etm_stream){fragment, unit, .size = fragment->size, .last_part = {bytes}});

    size_t skipped = etm_frames_start_with_barrier(bytes, fragment->size) ? ETM_FRAME_SIZE : 0;
    fragment->follows_loss |= skipped > 0;
    TRY(etm_frames_split(bytes + skipped, fragment->size - skipped, sort_run, &sorter,
                         &fragment->size));
    fragment->size += skipped;
    return 0;
}

static int fill_fragment(struct etm_cutter *cutter, const struct etm_handover *handover,
                         struct etm_fragment *fragment)
{
    const struct aux_queue *queue = cutter->queue;
    const struct trace_span *span = &queue->spans.items[cutter->span];
    bool is_covered = handover && handover->start <= fragment->offset;

    /* A sink that wraps loses what came before, and one that stops what came after. */
    fragment->follows_loss = fragment->offset != cutter->offset || cutter->was_truncated ||
                             (is_covered && handover->flags & PERF_AUX_FLAG_TRUNCATED);
    fragment->tid = is_covered && queue->cpu >= 0 ? handover->tid : queue->tid;
    fragment->start_time =
        cutter->handover ? handover_at(cutter, cutter->handover - 1)->schedule_time : 0;
    fragment->end_time = handover ? handover->schedule_time : UINT64_MAX;
    TRY(make_streams(cutter, is_covered ? handover : NULL, span->bytes + cutter->used, fragment));

    cutter->used += fragment->size;
    cutter->offset = fragment->offset + fragment->size;
    cutter->was_truncated = false;

    struct chunk *chunk = queue->pieces.items[cutter->span].chunk;
    if (span->size - cutter->used <= AUX_MAX_PADDING &&
        (cutter->span + 1 == queue->spans.count ||
         queue->pieces.items[cutter->span + 1].chunk != chunk))
        fragment->last_use = chunk;
    return 1;
}

int etm_cut_fragment(struct etm_cutter *cutter, struct etm_fragment *fragment)
{
    for (; cutter->span < cutter->queue->spans.count; cutter->span++, cutter->used = 0) {
        const struct trace_span *span = &cutter->queue->spans.items[cutter->span];

        /* A snapshot may repeat the end of the one before. */
        if (cutter->etm->settings.has_snapshots && !cutter->used && cutter->offset > span->offset)
            cutter->used = MIN(cutter->offset - span->offset, span->size);
        if (cutter->used == span->size)
            continue;

        uint64_t offset = fragment->offset = span->offset + cutter->used;
        const struct etm_handover *handover = advance_handovers(cutter, offset);
        bool is_covered = handover && handover->start <= offset;

        fragment->size = span->size - cutter->used;
        if (!is_covered && fragment->size <= AUX_MAX_PADDING)
            continue;
        if (handover)
            fragment->size =
                MIN(fragment->size, (is_covered ? handover->end : handover->start) - offset);
        return fill_fragment(cutter, handover, fragment);
    }
    return 0;
}
