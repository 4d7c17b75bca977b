#include "session/trace/merge.h"

static bool is_earlier(const struct trace_source *a, const struct trace_source *b)
{
    return a->time != b->time ? a->time < b->time : a->rank < b->rank;
}

int trace_merge_add(struct trace_merge *merge, struct trace_source *source)
{
    TRY(vec_reserve(&merge->heap, 1));

    struct trace_source **heap = merge->heap.items;
    size_t index = merge->heap.count++;
    for (; index && is_earlier(source, heap[(index - 1) / 2]); index = (index - 1) / 2)
        heap[index] = heap[(index - 1) / 2];
    heap[index] = source;
    return 0;
}

static struct trace_source *take_earliest(struct trace_merge *merge)
{
    struct trace_source **heap = merge->heap.items;
    struct trace_source *earliest = heap[0];
    size_t count = --merge->heap.count;
    size_t index = 0;

    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && is_earlier(heap[child + 1], heap[child]);
        if (!is_earlier(heap[child], heap[count]))
            break;
        heap[index] = heap[child];
    }
    heap[index] = heap[count];
    return earliest;
}

int trace_merge_advance(struct trace_merge *merge, uint64_t until)
{
    while (merge->heap.count && merge->heap.items[0]->time <= until) {
        struct trace_source *source = take_earliest(merge);
        uint64_t rival = merge->heap.count ? merge->heap.items[0]->time : until;
        int has_more = source->advance(source, MIN(until, rival));

        TRY(has_more > 0 ? trace_merge_add(merge, source) : has_more);
    }
    return 0;
}
