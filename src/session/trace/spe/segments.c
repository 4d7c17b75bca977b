/*
 * Cuts a queue's trace where records seem to start, has workers decode the segments ahead, and
 * yields them in order. A segment is decoded again if the one before it did not stop at its start,
 * so the operations are those that a single reader would find.
 */
#include "session/trace/spe/spe_trace.h"

/* A segment's operations should stay in the cache. */
enum {
    SEGMENT_BYTES = 32 << 10,
    SEARCHED_BYTES = 2 << 10, /* the longest record that the architecture allows */
};

/* A snapshot of a ring that has wrapped starts wherever it was last overwritten. */
static bool may_start_inside_record(const struct aux_queue *queue, size_t span)
{
    return span ? queue->pieces.items[span].follows_gap : queue->spans.items[0].offset != 0;
}

static int decode(struct job *job, unsigned worker)
{
    struct spe_segment *segment = CONTAINER_OF(job, struct spe_segment, job);
    const struct spe_segments *owner = segment->owner;
    const struct trace_span *span = &owner->queue->spans.items[segment->span];
    struct spe_place place = segment->start;
    bool expects_damage = !place.at && may_start_inside_record(owner->queue, segment->span);
    struct spe_record record = {0};

    (void)worker;
    segment->operations.count = 0;
    for (enum spe_outcome outcome; (outcome = spe_read(span, &place, segment->limit, &record));) {
        TRY(vec_reserve(&segment->operations, 1));
        struct spe_operation *next = &segment->operations.items[segment->operations.count];

        if (LIKELY(outcome == SPE_RECORD))
            spe_operation_from(&record, &owner->core, owner->clock, next);
        else
            *next = (struct spe_operation){.target = span->offset + place.at, .is_damage = true};
        segment->operations.count += outcome == SPE_RECORD || !expects_damage;
        expects_damage = false;
    }
    segment->stop = place;
    return 0;
}

/* Uses the segment that was yielded last, if there is one. */
static int cut_segment(struct spe_segments *segments)
{
    struct spe_segment *segment =
        TRY_MEMORY(TAKE(segments->yielded) ?: mem_new(struct spe_segment));
    const struct trace_span *span = &segments->queue->spans.items[segments->uncut_span];
    struct spe_place end = {MIN(segments->uncut + SEGMENT_BYTES, span->size)};

    spe_find_record(span, &end, MIN(end.at + SEARCHED_BYTES, span->size));
    *segment = (struct spe_segment){.job.run = decode,
                                    .owner = segments,
                                    .span = segments->uncut_span,
                                    .start = {segments->uncut},
                                    .limit = end.at,
                                    .operations = segment->operations};
    segments->uncut = end.at < span->size ? end.at : 0;
    segments->uncut_span += !segments->uncut;
    *(segments->count++ ? &segments->newest->next : &segments->oldest) = segment;
    segments->newest = segment;
    pool_submit_side_job(segments->pool, &segment->job);
    return 0;
}

static void segment_free(struct spe_segment *segment)
{
    if (segment)
        vec_release(&segment->operations);
    free(segment);
}

int spe_segments_next(struct spe_segments *segments, const struct spe_segment **segment)
{
    const struct aux_queue *queue = segments->queue;
    struct spe_place reached = segments->yielded ? segments->yielded->stop : (struct spe_place){0};

    while (segments->count <= segments->ahead && segments->uncut_span < queue->spans.count)
        TRY(cut_segment(segments));
    segment_free(TAKE(segments->yielded));

    struct spe_segment *next = segments->oldest;
    if (!(*segment = next))
        return 0;
    TRY(pool_await(segments->pool, &next->job));
    segments->yielded = next;
    segments->oldest = next->next;
    segments->count--;
    aux_queue_page_out(queue, &segments->passed_spans, next->span);
    if (!next->start.at || (reached.at == next->start.at && !reached.is_lost))
        return 0;
    next->start = reached;
    return decode(&next->job, 0);
}

void spe_segments_release(struct spe_segments *segments)
{
    segment_free(segments->yielded);
    for (struct spe_segment *segment; (segment = segments->oldest); segment_free(segment))
        segments->oldest = segment->next;
}
