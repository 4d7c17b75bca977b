#include "session/trace/aux_queues.h"

#include "base/cursor.h"

typedef VEC(uint64_t) offsets;

static void queue_release(struct aux_queue *queue)
{
    vec_each(piece, &queue->pieces)
        chunk_drop(piece->chunk);
    vec_release(&queue->pieces);
    vec_release(&queue->spans);
}

void aux_queues_release(struct aux_queues *queues)
{
    vec_each(queue, &queues->list) {
        queue_release(*queue);
        free(*queue);
    }
    map_each(slot, &queues->losses) {
        offsets *losses = (offsets *)(uintptr_t)slot->value;
        vec_release(losses);
        free(losses);
    }
    vec_release(&queues->list);
    map_release(&queues->by_index);
    map_release(&queues->losses);
}

static int append(struct aux_queue *queue, struct trace_span span, struct aux_piece piece)
{
    TRY(vec_reserve(&queue->pieces, 1));
    TRY(vec_push(&queue->spans, span));
    chunk_hold(piece.chunk);
    queue->pieces.items[queue->pieces.count++] = piece;
    return 0;
}

int aux_data_parse(const struct record *record, struct aux_data *data)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);

    data->span.bytes = (const uint8_t *)record + record->size;
    data->span.size = cursor_u64(&body);
    data->span.offset = cursor_u64(&body);
    data->span.reference = cursor_u64(&body);
    data->index = cursor_u32(&body);
    data->tid = (int32_t)cursor_u32(&body);
    data->cpu = (int32_t)cursor_u32(&body);
    return body.overrun ? failure(EBADMSG, "an AUXTRACE record is too short for its fields") : 0;
}

int aux_queues_add(struct aux_queues *queues, const struct record *record, struct chunk *chunk)
{
    struct aux_data data;

    TRY(aux_data_parse(record, &data));
    if (!data.span.size)
        return 0;

    const struct aux_queue fresh = {data.index, data.cpu, data.tid};
    struct aux_queue *queue = map_get_pointer(&queues->by_index, fresh.index);
    if (!queue) {
        TRY(vec_reserve(&queues->list, 1));
        queue = TRY_MEMORY(mem_copy(&fresh, sizeof(fresh)));
        queues->list.items[queues->list.count++] = queue;
        TRY(map_put_pointer(&queues->by_index, fresh.index, queue));
    }
    return append(queue, data.span, (struct aux_piece){chunk});
}

static uint64_t owner_key(int32_t cpu, int32_t tid)
{
    return cpu >= 0 ? (uint32_t)cpu : UINT64_C(1) << 32 | (uint32_t)tid;
}

int aux_queues_add_loss(struct aux_queues *queues, int32_t cpu, int32_t tid, uint64_t offset)
{
    offsets *losses = map_get_pointer(&queues->losses, owner_key(cpu, tid));

    if (!losses) {
        AUTO_FREE offsets *fresh = TRY_MEMORY(mem_new(offsets));
        TRY(map_put_pointer(&queues->losses, owner_key(cpu, tid), fresh));
        losses = TAKE(fresh);
    }
    return vec_push(losses, offset);
}

static void drop_start(struct trace_span *span, size_t size)
{
    span->bytes += size;
    span->offset += size;
    span->size -= size;
}

/* Returns whether `later` goes on where `earlier` ends, after trimming both so that it does. */
static bool join(struct trace_span *earlier, struct trace_span *later,
                 aux_overlap_finder *find_overlap)
{
    if (find_overlap) {
        ssize_t repeated = find_overlap(earlier, later);
        drop_start(later, (size_t)MAX(repeated, 0));
        return repeated >= 0;
    }
    uint64_t end = earlier->offset + earlier->size;
    if (later->offset < end && end - later->offset <= MIN(AUX_MAX_PADDING, earlier->size))
        earlier->size -= end - later->offset;
    return later->offset <= end;
}

/* Appends a span, in parts if data was lost inside it. `loss` is the index of the next loss. */
static int append_around_losses(struct aux_queue *queue, struct trace_span span,
                                struct aux_piece piece, const offsets *losses, size_t *loss)
{
    for (; losses && *loss < losses->count; ++*loss) {
        uint64_t offset = losses->items[*loss];
        if (offset >= span.offset + span.size)
            break;
        if (offset > span.offset) {
            struct trace_span before = span;
            before.size = offset - span.offset;
            TRY(append(queue, before, piece));
            drop_start(&span, before.size);
        }
        piece.follows_gap = true;
    }
    return span.size || piece.follows_gap ? append(queue, span, piece) : 0;
}

static int finish_queue(struct aux_queue *queue, const offsets *losses,
                        aux_overlap_finder *find_overlap)
{
    CLEANUP(queue_release) struct aux_queue stored = *queue;
    size_t count = stored.spans.count;
    size_t loss = 0;

    *queue = (struct aux_queue){stored.index, stored.cpu, stored.tid};
    if (!count)
        return 0;

    struct trace_span current = stored.spans.items[0];
    for (size_t i = 0; i < count; i++) {
        struct trace_span whole = stored.spans.items[i];
        struct trace_span next = {0};

        if (i + 1 < count) {
            next = stored.spans.items[i + 1];
            stored.pieces.items[i + 1].follows_gap = !join(&whole, &next, find_overlap);
        }
        size_t dropped = (size_t)(current.bytes - whole.bytes);
        current.size = whole.size - MIN(dropped, whole.size);
        TRY(append_around_losses(queue, current, stored.pieces.items[i], losses, &loss));
        current = next;
    }
    return 0;
}

static int by_index(const void *a, const void *b)
{
    return COMPARE((*(struct aux_queue *const *)a)->index, (*(struct aux_queue *const *)b)->index);
}

int aux_queues_finish(struct aux_queues *queues, aux_overlap_finder *find_overlap)
{
    vec_sort(&queues->list, by_index);
    vec_each(each, &queues->list) {
        struct aux_queue *queue = *each;
        const offsets *losses = map_get_pointer(&queues->losses, owner_key(queue->cpu, queue->tid));
        TRY(finish_queue(queue, find_overlap ? NULL : losses, find_overlap));
    }
    return 0;
}

void aux_queue_page_out(const struct aux_queue *queue, size_t *passed, size_t span)
{
    const struct aux_piece *pieces = queue->pieces.items;

    for (; *passed < span; ++*passed)
        if (pieces[*passed].chunk != pieces[*passed + 1].chunk)
            chunk_page_out(pieces[*passed].chunk);
}
