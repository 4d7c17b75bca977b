/* Has workers decode the parts of streams ahead, each against the code of its threads. */
#include "session/session_state.h"
#include "session/trace/coresight/etm_trace.h"
#include "session/trace/thread_code.h"

/* A segment's elements should stay in the cache; a longer one is decoded in several goes. */
enum {
    SEGMENT_BYTES = 7000,
    ENOUGH_ELEMENTS = 1 << 16,
};

struct etm_segment {
    struct job job;
    struct etm_client client;
    struct etm_segment *next;
    struct etm_trace *etm;
    const struct etm_stream *stream;
    struct etm_part part;
    struct etm_decoder *decoder; /* NULL before the first go and after the last */
    etm_elements elements;

    int32_t tid;
    bool is_in_guest;
    uint64_t time;                     /* the schedule's */
    const struct thread_state *thread; /* NULL until it is needed */
    const struct thread_state *announced;
};

static int find_thread(struct etm_segment *segment)
{
    return segment->thread ? 0
                           : schedule_state_at(&segment->etm->aux->schedule, segment->tid,
                                               segment->time, 0, &segment->thread);
}

/* Times are coarse, so missing code may be that of the thread after an exec, or before one. */
static int read_code(struct etm_client *client, uint64_t address, uint8_t *bytes, size_t size)
{
    struct etm_segment *segment = CONTAINER_OF(client, struct etm_segment, client);
    struct schedule *schedule = &segment->etm->aux->schedule;
    const uint64_t other_times[] = {segment->time, segment->stream->fragment->start_time};

    if (segment->is_in_guest)
        return 0;
    TRY(find_thread(segment));

    const struct thread_state *thread = segment->thread;
    for (size_t i = 0;; i++) {
        int copied = thread_code_read(schedule, thread, segment->etm->sampler.kernel_start, address,
                                      bytes, size);
        if (copied > 0)
            segment->thread = thread;
        if (copied || i == COUNT_OF(other_times) || address_space_find(thread->user_space, address))
            return copied;
        TRY(schedule_state_at(schedule, segment->tid, other_times[i], address, &thread));
    }
}

static int take_element(struct etm_client *client, const struct etm_element *element,
                        bool is_warm_up)
{
    struct etm_segment *segment = CONTAINER_OF(client, struct etm_segment, client);

    if (element->kind == ETM_CONTEXT) {
        segment->is_in_guest = element->flags;
        if (element->value != ETM_SAME_THREAD)
            segment->tid = (int32_t)element->value;
        segment->thread = NULL;
    } else if (element->kind == ETM_TIMESTAMP && element->value && segment->etm->has_kernel_time) {
        segment->time = etm_time_of(segment->etm, element->value);
        segment->thread = NULL;
    }
    if (is_warm_up)
        return 0;
    if (element->kind == ETM_RANGE || element->kind == ETM_NO_CODE) {
        TRY(find_thread(segment));
        if (UNLIKELY(segment->thread != segment->announced))
            TRY(vec_push(&segment->elements,
                         (struct etm_element){(uintptr_t)segment->thread, .kind = ETM_THREAD}));
        segment->announced = segment->thread;
    }
    return vec_push(&segment->elements, *element);
}

static int decode(struct job *job, unsigned worker)
{
    struct etm_segment *segment = CONTAINER_OF(job, struct etm_segment, job);
    int has_more = 1;

    (void)worker;
    /* One that was merely reset would remember some of its last context. */
    if (!segment->decoder)
        TRY(etm_decoder_new(&segment->stream->unit->registers, segment->part, &segment->client,
                            &segment->decoder));
    segment->elements.count = 0;
    while (has_more > 0 && segment->elements.count < ENOUGH_ELEMENTS)
        has_more = etm_decode(segment->decoder);
    if (!has_more)
        etm_decoder_free(TAKE(segment->decoder));
    return MIN(has_more, 0);
}

static bool has_parts_left(const struct etm_stream *stream)
{
    return stream->last_part.until < stream->size;
}

static int submit_part(struct etm_segments *segments, struct etm_stream *stream)
{
    struct etm_trace *etm = segments->cutter.etm;
    struct etm_segment *segment = TRY_MEMORY(etm->spare ?: mem_new(struct etm_segment));

    etm->spare = segment->next;
    stream->last_part =
        etm_next_part(&stream->unit->registers, stream->last_part, stream->size, SEGMENT_BYTES);
    *segment = (struct etm_segment){.job.run = decode,
                                    .client = {read_code, take_element},
                                    .etm = etm,
                                    .stream = stream,
                                    .part = stream->last_part,
                                    .elements = segment->elements,
                                    .tid = stream->fragment->tid,
                                    .time = stream->fragment->end_time};
    *(stream->oldest ? &stream->newest->next : &stream->oldest) = segment;
    stream->newest = segment;
    segments->count++;
    pool_submit_side_job(etm->aux->feed->dispatcher.pool, &segment->job);
    return 0;
}

static void free_segments(struct etm_segment *list)
{
    while (list) {
        AUTO_FREE struct etm_segment *segment = list;
        list = segment->next;
        if (segment->decoder)
            etm_decoder_free(segment->decoder);
        vec_release(&segment->elements);
    }
}

static void etm_fragment_free(struct etm_fragment *fragment)
{
    vec_each(stream, &fragment->streams) {
        free_segments(stream->oldest);
        text_release(&stream->unframed);
    }
    vec_release(&fragment->streams);
    free(fragment);
}

DEFINE_AUTO(etm_fragment)

/* Returns 1, or 0 if the queue has no more. */
static int add_fragment(struct etm_segments *segments)
{
    AUTO(etm_fragment) struct etm_fragment *fragment = TRY_MEMORY(mem_new(struct etm_fragment));
    int result = etm_cut_fragment(&segments->cutter, fragment);

    if (result > 0) {
        *(segments->oldest ? &segments->newest->next : &segments->oldest) = fragment;
        segments->newest = TAKE(fragment);
    }
    return result;
}

/* Streams that are merged by time get on side by side, and others in turn. NULL if all are cut. */
static struct etm_stream *most_urgent_stream(const struct etm_trace *etm,
                                             const struct etm_fragment *fragment)
{
    struct etm_stream *urgent = NULL;
    double least_done = 1;

    vec_each(stream, &fragment->streams) {
        double done =
            etm->aux->is_timed ? (double)stream->last_part.until / (double)stream->size : 0;
        if (has_parts_left(stream) && done < least_done) {
            urgent = stream;
            least_done = done;
        }
    }
    return urgent;
}

static int decode_ahead(struct etm_segments *segments)
{
    const struct etm_trace *etm = segments->cutter.etm;

    for (int has_more = 1; has_more && segments->count <= etm->aux->segments_ahead;) {
        struct etm_stream *stream = most_urgent_stream(etm, segments->newest);
        if (stream)
            TRY(submit_part(segments, stream));
        else
            TRY(has_more = add_fragment(segments));
    }
    return 0;
}

int etm_next_elements(struct etm_segments *segments, struct etm_stream *stream,
                      const etm_elements **elements)
{
    struct etm_trace *etm = segments->cutter.etm;
    struct pool *pool = etm->aux->feed->dispatcher.pool;
    struct etm_segment *yielded = stream->oldest_was_yielded ? stream->oldest : NULL;

    if (yielded && yielded->decoder) {
        pool_submit_side_job(pool, &yielded->job);
    } else if (yielded) {
        stream->oldest = yielded->next;
        segments->count--;
        yielded->next = etm->spare;
        etm->spare = yielded;
    }
    if (!stream->oldest && has_parts_left(stream))
        TRY(submit_part(segments, stream));
    TRY(decode_ahead(segments));
    stream->oldest_was_yielded = stream->oldest;
    *elements = stream->oldest ? &stream->oldest->elements : NULL;
    return stream->oldest ? pool_await(pool, &stream->oldest->job) : 0;
}

static void drop_oldest_fragment(struct etm_segments *segments)
{
    struct etm_fragment *fragment = segments->oldest;

    segments->oldest = fragment->next;
    etm_fragment_free(fragment);
}

int etm_next_fragment(struct etm_segments *segments, struct etm_fragment **fragment)
{
    struct etm_trace *etm = segments->cutter.etm;

    if (segments->oldest_was_yielded) {
        aux_trace_add_progress(etm->aux, segments->oldest->size);
        if (segments->oldest->last_use) /* it stays mapped, but need not stay resident */
            chunk_page_out(segments->oldest->last_use);
        drop_oldest_fragment(segments);
    }
    if (!segments->oldest)
        TRY(add_fragment(segments));
    segments->oldest_was_yielded = segments->oldest;
    *fragment = segments->oldest;
    return 0;
}

void etm_segments_release(struct etm_segments *segments)
{
    while (segments->oldest)
        drop_oldest_fragment(segments);
}

void etm_segments_free_spare(struct etm_trace *etm)
{
    free_segments(TAKE(etm->spare));
}
