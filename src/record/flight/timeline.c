#include "record/flight/timeline.h"

/* Several events all have PERF_SAMPLE_IDENTIFIER, and their samples start alike. */
static uint64_t time_of(const struct record *record, const struct header *header)
{
    const struct event *first = header->events.items[0];
    const char *end = (const char *)record + record->size;

    if (record->type >= RECORD_FIRST_TOOL_TYPE)
        return 0;
    if (record->type == PERF_RECORD_SAMPLE)
        return load_u64((const char *)record + first->layout.time);

    const struct event *event = header_event_by_id(header, load_u64(end - sizeof(uint64_t)));
    return load_u64(end - (event && header->events.count > 1 ? event : first)->layout.trailer_time);
}

int timeline_add(struct flight_timeline *timeline, struct flight_moment moment)
{
    moment.time = time_of(moment.record, timeline->header);
    return vec_push(&timeline->moments, moment);
}

static int compare_moments(const void *left, const void *right)
{
    const struct flight_moment *a = left;
    const struct flight_moment *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->order, b->order);
}

void timeline_sort(struct flight_timeline *timeline)
{
    vec_sort(&timeline->moments, compare_moments);
}

void timeline_release(struct flight_timeline *timeline)
{
    vec_release(&timeline->moments);
}

bool record_is_state(const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_KSYMBOL:
    case PERF_RECORD_CGROUP:
        return true;
    default:
        return record->type >= RECORD_FIRST_TOOL_TYPE;
    }
}
