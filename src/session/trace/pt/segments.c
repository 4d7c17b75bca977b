/* Cuts a queue's trace at PSBs, has workers decode the segments ahead, and yields them in order. */
#include "session/trace/pt/pt_trace.h"

/* A segment's events should stay in the cache; a longer one is decoded in several goes. */
enum {
    SEGMENT_BYTES = 6000,
    ENOUGH_EVENTS = 1 << 15,
};

static int decode(struct job *job, unsigned worker)
{
    struct pt_segment *segment = CONTAINER_OF(job, struct pt_segment, job);

    segment->events.count = 0;
    return pt_decode(&segment->decoder, &segment->caches[worker], ENOUGH_EVENTS, &segment->events);
}

struct pt_input pt_stretch_from(const struct aux_queue *queue, size_t first)
{
    size_t last = first;

    while (last + 1 < queue->spans.count && !queue->pieces.items[last + 1].follows_gap)
        last++;
    return (struct pt_input){&queue->spans.items[first], &queue->spans.items[last],
                             queue->spans.items[first].bytes};
}

/* Returns 1, or 0 if nothing is left to cut. */
static int cut_segment(struct pt_segments *segments)
{
    struct pt_trace *pt = segments->pt;
    const struct aux_queue *queue = segments->queue;
    bool starts_stretch = !segments->uncut.span || !pt_input_left_in_span(&segments->uncut);

    if (starts_stretch && segments->cut_spans == queue->spans.count)
        return 0;

    struct pt_segment *segment = TRY_MEMORY(pt->spare ?: mem_new(struct pt_segment));
    pt->spare = TAKE(segment->next);

    if (starts_stretch) {
        segments->uncut = pt_stretch_from(queue, segments->cut_spans);
        segments->cut_spans = (size_t)(segments->uncut.last_span - queue->spans.items) + 1;
    }
    struct pt_input start = segments->uncut;
    pt_input_skip(&segments->uncut, SEGMENT_BYTES);
    pt_input_find_psb(&segments->uncut);
    pt_decoder_init(&segment->decoder, &pt->setup, segments->provider, start, segments->uncut);

    segment->job.run = decode;
    segment->caches = pt->caches;
    segment->follows_gap = starts_stretch;
    segment->size = pt_input_offset(&segments->uncut) - pt_input_offset(&start);
    *(segments->count++ ? &segments->newest->next : &segments->oldest) = segment;
    segments->newest = segment;
    pool_submit_side_job(pt->aux->feed->dispatcher.pool, &segment->job);
    return 1;
}

int pt_segments_next(struct pt_segments *segments, const struct pt_segment **segment)
{
    struct pt_trace *pt = segments->pt;
    struct pt_segment *yielded = segments->oldest_was_yielded ? segments->oldest : NULL;

    if (yielded && !yielded->decoder.is_finished) {
        yielded->follows_gap = false;
        pool_submit_side_job(pt->aux->feed->dispatcher.pool, &yielded->job);
    } else if (yielded) {
        aux_queue_page_out(segments->queue, &segments->passed_spans,
                           (size_t)(yielded->decoder.stop.span - segments->queue->spans.items));
        segments->oldest = yielded->next;
        segments->count--;
        yielded->next = pt->spare;
        pt->spare = yielded;
    }
    for (int cut = 1; cut && segments->count <= pt->aux->segments_ahead;) {
        cut = cut_segment(segments);
        TRY(cut);
    }
    *segment = segments->oldest;
    segments->oldest_was_yielded = segments->oldest;
    return segments->oldest ? pool_await(pt->aux->feed->dispatcher.pool, &segments->oldest->job)
                            : 0;
}
