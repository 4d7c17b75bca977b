/*
 * Cuts a queue's trace into segments, has workers decode them ahead, and yields them in order. A
 * worker guesses where the first record starts. A segment is decoded again if the one before it did
 * not stop there, so the operations are those that a single reader would find.
 */
#include "session/trace/spe/spe_trace.h"

enum {
    SEGMENT_BYTES = 32 << 10, /* its operations should stay in the cache */
    LONGEST_RECORD = 2 << 10, /* that the architecture allows */
    BYTES_PAST_SEGMENT = 2 * LONGEST_RECORD,
};

/* A snapshot of a ring that has wrapped starts wherever it was last overwritten. */
static bool may_start_inside_record(const struct aux_queue *queue, size_t span)
{
    return span ? queue->pieces.items[span].follows_gap : queue->spans.items[0].offset != 0;
}

/* Where the first record after `at` seems to start. */
static size_t guess_start(const struct trace_span *part, size_t at)
{
    struct spe_place place = {at};

    spe_find_record(part, &place, MIN(at + LONGEST_RECORD, part->size));
    return place.at;
}

static int decode(struct spe_segment *segment, bool knows_start)
{
    const struct spe_segments *owner = segment->owner;
    bool expects_damage = !segment->first && may_start_inside_record(owner->queue, segment->span);
    uint8_t room[SEGMENT_BYTES + BYTES_PAST_SEGMENT];
    struct spe_record record = {0};
    struct trace_span part;

    TRY(aux_queue_read(owner->queue, segment->span, segment->first, sizeof(room), room, &part));
    if (!knows_start)
        segment->start.at = guess_start(&part, 0);

    struct spe_place place = segment->start;
    size_t limit = guess_start(&part, segment->size);
    segment->operations.count = 0;
    for (enum spe_outcome outcome; (outcome = spe_read(&part, &place, limit, &record));) {
        TRY(vec_reserve(&segment->operations, 1));
        struct spe_operation *next = &segment->operations.items[segment->operations.count];

        if (LIKELY(outcome == SPE_RECORD))
            spe_operation_from(&record, &owner->core, owner->clock, next);
        else
            *next = (struct spe_operation){.target = part.offset + place.at, .is_damage = true};
        segment->operations.count += outcome == SPE_RECORD || !expects_damage;
        expects_damage = false;
    }
    segment->stop = (struct spe_place){place.at - segment->size, place.is_lost};
    return 0;
}

static int decode_ahead(struct job *job, unsigned worker)
{
    struct spe_segment *segment = CONTAINER_OF(job, struct spe_segment, job);

    (void)worker;
    return decode(segment, segment->first == 0);
}

/* Uses the segment that was yielded last, if there is one. */
static int cut_segment(struct spe_segments *segments)
{
    struct spe_segment *segment =
        TRY_MEMORY(TAKE(segments->yielded) ?: mem_new(struct spe_segment));
    size_t left = segments->queue->spans.items[segments->uncut_span].size - segments->uncut;

    *segment = (struct spe_segment){.job.run = decode_ahead,
                                    .owner = segments,
                                    .span = segments->uncut_span,
                                    .first = segments->uncut,
                                    .size = MIN(left, SEGMENT_BYTES),
                                    .operations = segment->operations};
    segments->uncut = left > SEGMENT_BYTES ? segments->uncut + SEGMENT_BYTES : 0;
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
    if (!next->first || (reached.at == next->start.at && !reached.is_lost))
        return 0;
    next->start = reached;
    return decode(next, true);
}

void spe_segments_release(struct spe_segments *segments)
{
    segment_free(segments->yielded);
    for (struct spe_segment *segment; (segment = segments->oldest); segment_free(segment))
        segments->oldest = segment->next;
}
