#include "session/trace/coresight/source.h"

#include "session/trace/coresight/synthesizer.h"

/* perf's, so that the times of samples are the same. */
enum {
    INSTRUCTIONS_PER_NS = 10,
    MAX_AWAITING_TIME = 1023,
};

/* Times that are not the kernel's only order the trace, which then follows all records. */
static const uint64_t AFTER_ALL_RECORDS = UINT64_C(1) << 63;

/* A timestamp comes after its instructions, so theirs are guesses that never pass it. */
struct etm_clock {
    uint64_t time;
    uint64_t limit; /* the last timestamp, or 0 while the next is awaited */
    uint64_t instructions;
};

/* The streams of one unit in a CPU's queue, or all those of a thread's queue. */
struct etm_lane {
    const struct etm_unit *unit; /* NULL for a thread */
    struct etm_synthesizer synthesizer;
    struct etm_clock clock;
    struct map branch_ring;

    struct etm_stream *stream; /* NULL once it has no more in this fragment */
    const struct etm_element *next;
    const struct etm_element *end;
    etm_elements group; /* the next to be fed, which share the clock's time */
};

struct etm_source {
    struct trace_source source;
    struct etm_trace *etm;
    struct etm_segments segments;
    struct etm_fragment *fragment;
    VEC(struct etm_lane *) lanes;
};

/* Returns whether the time of the elements up to this one is now known. */
static inline bool tick(struct etm_clock *clock, const struct etm_trace *etm,
                        const struct etm_element *element)
{
    if (LIKELY(element->kind == ETM_RANGE)) {
        clock->instructions += element->instructions;
        if (!clock->limit)
            return false;
        clock->time = MIN(clock->limit, clock->time + clock->instructions / INSTRUCTIONS_PER_NS);
        clock->instructions %= INSTRUCTIONS_PER_NS;
        return true;
    }
    if (element->kind == ETM_GAP || element->kind == ETM_ERROR || element->kind == ETM_CONTEXT)
        clock->limit = clock->instructions = 0;
    if (element->kind != ETM_TIMESTAMP)
        return false;

    uint64_t last = clock->limit;
    clock->limit = etm_time_of(etm, element->value);
    if (last) {
        clock->time = last;
        return false;
    }
    uint64_t elapsed = MIN(clock->instructions / INSTRUCTIONS_PER_NS, clock->limit);
    clock->time = MAX(clock->time, clock->limit - elapsed);
    clock->instructions = 0;
    return true;
}

static const struct etm_unit *lane_key(const struct etm_source *source,
                                       const struct etm_stream *stream)
{
    return source->segments.cutter.queue->cpu < 0 ? NULL : stream->unit;
}

static void start_next_stream(struct etm_source *source, struct etm_lane *lane)
{
    const struct aux_trace *aux = source->etm->aux;

    lane->stream = NULL;
    vec_each(stream, &source->fragment->streams) {
        if (stream->was_started || lane_key(source, stream) != lane->unit)
            continue;
        stream->was_started = true;
        lane->stream = stream;
        etm_synthesizer_start_stream(&lane->synthesizer, stream);

        /* Without time, what a thread did on other CPUs comes out of order. */
        lane->synthesizer.distrusts_calls |=
            source->fragment->follows_loss || (lane->unit && !aux->is_timed);
        return;
    }
}

/* Returns 1, or 0 at the end of the lane's stream. */
static int fetch_elements(struct etm_source *source, struct etm_lane *lane)
{
    const etm_elements *elements;

    do
        TRY(etm_next_elements(&source->segments, lane->stream, &elements));
    while (elements && !elements->count);
    if (elements) {
        lane->next = elements->items;
        lane->end = elements->items + elements->count;
    }
    return !!elements;
}

/* Leaves the group empty only if the lane has no more in this fragment. */
static int gather_group(struct etm_source *source, struct etm_lane *lane)
{
    lane->group.count = 0;
    while (lane->stream && lane->group.count < MAX_AWAITING_TIME) {
        if (UNLIKELY(lane->next == lane->end)) {
            int has_more = fetch_elements(source, lane);
            TRY(has_more);
            if (!has_more && lane->group.count)
                break;
            if (!has_more)
                start_next_stream(source, lane);
            continue;
        }
        const struct etm_element *element = lane->next++;
        prefetch((const void *)((uintptr_t)element +
                                (size_t)16 * CACHE_LINE_SIZE)); /* a worker wrote them */
        TRY(vec_push(&lane->group, *element));
        if (tick(&lane->clock, source->etm, element))
            break;
    }
    return 0;
}

static int find_lane(struct etm_source *source, const struct etm_unit *unit,
                     struct etm_lane **found)
{
    size_t ring_size = source->etm->aux->options.last_branch_size;

    vec_each(lane, &source->lanes)
        if ((*found = *lane)->unit == unit)
            return 0;
    TRY(vec_reserve(&source->lanes, 1));

    struct etm_lane *lane = *found = TRY_MEMORY(mem_new(struct etm_lane));
    source->lanes.items[source->lanes.count++] = lane;
    lane->unit = unit;
    lane->synthesizer.etm = source->etm;
    return ring_size ? thread_flow_find(&lane->branch_ring, 0, ring_size,
                                        &lane->synthesizer.place.last_branches)
                     : 0;
}

static int run_untimed_lane(struct etm_source *source, struct etm_lane *lane)
{
    for (; lane->stream; start_next_stream(source, lane)) {
        int has_more;
        while ((has_more = fetch_elements(source, lane)) > 0)
            TRY(etm_synthesize(&lane->synthesizer, lane->next, (size_t)(lane->end - lane->next)));
        TRY(has_more);
    }
    return etm_synthesizer_flush(&lane->synthesizer);
}

/* Without time it also feeds all of it. Returns 1, or 0 if the queue has no more. */
static int start_fragment(struct etm_source *source)
{
    TRY(etm_next_fragment(&source->segments, &source->fragment));
    if (!source->fragment)
        return 0;
    vec_each(stream, &source->fragment->streams) {
        struct etm_lane *lane;

        TRY(find_lane(source, lane_key(source, stream), &lane));
        if (stream->was_started || lane->stream)
            continue;
        start_next_stream(source, lane);
        TRY(source->etm->aux->is_timed ? gather_group(source, lane)
                                       : run_untimed_lane(source, lane));
    }
    return 1;
}

static uint64_t place_in_order(const struct etm_source *source, const struct etm_lane *lane)
{
    return lane->clock.time | (source->etm->has_kernel_time ? 0 : AFTER_ALL_RECORDS);
}

/* Yields NULL if no lane has a group. Lowers `until` to where another's turn comes. */
static struct etm_lane *earliest_lane(const struct etm_source *source, uint64_t *until)
{
    struct etm_lane *earliest = NULL;

    vec_each(each, &source->lanes) {
        struct etm_lane *lane = *each;
        if (!lane->group.count)
            continue;
        if (earliest)
            *until =
                MIN(*until, MAX(place_in_order(source, earliest), place_in_order(source, lane)));
        if (!earliest || place_in_order(source, lane) < place_in_order(source, earliest))
            earliest = lane;
    }
    return earliest;
}

static int run_timed_lane(struct etm_source *source, struct etm_lane *lane, uint64_t until)
{
    const struct etm_trace *etm = source->etm;

    while (lane->group.count && place_in_order(source, lane) <= until) {
        lane->synthesizer.place.time =
            etm->has_kernel_time ? lane->clock.time : etm->last_handover_time;
        TRY(etm_synthesize(&lane->synthesizer, lane->group.items, lane->group.count));
        TRY(gather_group(source, lane));
    }
    return 0;
}

static int finish_source(struct etm_source *source)
{
    if (source->etm->aux->is_timed)
        vec_each(lane, &source->lanes)
            TRY(etm_synthesizer_flush(&(*lane)->synthesizer));
    return 0;
}

static int advance_source(struct trace_source *base, uint64_t until)
{
    struct etm_source *source = CONTAINER_OF(base, struct etm_source, source);

    if (!source->etm->can_decode)
        return 0;
    for (;;) {
        uint64_t turn_end = until;
        struct etm_lane *lane = earliest_lane(source, &turn_end);

        if (!lane) {
            int has_more = start_fragment(source);
            TRY(has_more);
            if (!has_more)
                return finish_source(source);
            continue;
        }
        base->time = place_in_order(source, lane);
        if (base->time > until)
            return 1;
        TRY(run_timed_lane(source, lane, turn_end));
    }
}

int etm_source_open(struct etm_trace *etm, const struct aux_queue *queue, uint64_t exit_time,
                    struct trace_source **opened)
{
    const struct aux_trace *aux = etm->aux;
    struct etm_source *source = TRY_MEMORY(mem_new(struct etm_source));
    uint64_t untimed_place = (queue->cpu < 0 ? exit_time : UINT64_MAX) - 1;

    *source = (struct etm_source){
        .source = {aux->is_timed ? 0 : untimed_place, advance_source},
        .etm = etm,
        .segments = {{etm, queue}},
    };
    *opened = &source->source;
    return 0;
}

void etm_source_close(struct trace_source *base)
{
    AUTO_FREE struct etm_source *source = CONTAINER_OF(base, struct etm_source, source);

    etm_segments_release(&source->segments);
    vec_each(lane, &source->lanes) {
        thread_flows_release(&(*lane)->branch_ring);
        vec_release(&(*lane)->group);
        free(*lane);
    }
    vec_release(&source->lanes);
}
