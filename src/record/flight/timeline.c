#include "record/flight/timeline.h"

#include "format/attribution.h"

int timeline_add(struct flight_timeline *timeline, struct flight_moment moment)
{
    const struct record *record = moment.record;
    /* The samples of all events start alike. */
    const struct event *event = record->type == PERF_RECORD_SAMPLE
                                    ? timeline->header->events.items[0]
                                    : record_event(timeline->header, record);

    moment.time = record->type < RECORD_FIRST_TOOL_TYPE ? record_time(event, record) : 0;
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
