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

int aux_queues_add(struct aux_queues *queues, const struct record *record, struct aux_piece piece)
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
    data.span.bytes = piece.left.reader ? NULL : data.span.bytes;
    return append(queue, data.span, piece);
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
    span->bytes = span->bytes ? span->bytes + size : NULL;
    span->offset += size;
    span->size -= size;
}

static int read_exactly(const struct reader *reader, void *to, size_t size, uint64_t offset)
{
    ssize_t got = TEMP_FAILURE_RETRY(pread(reader->file.fd, to, size, (off_t)offset));

    return got < 0 ? failure_errno("%s: cannot read it", reader->name) : (size_t)got == size;
}

/* The record is read again, after its data, to tell whether the file is still the same. */
static int read_left_data(const struct left_data *left, uint8_t *room, struct trace_span *span)
{
    struct aux_data whole;
    uint64_t words[3]; /* the record's size, offset and reference */

    TRY(aux_data_parse(left->record, &whole));
    uint64_t start = left->offset + left->record->size + (span->offset - whole.span.offset);
    int is_whole = read_exactly(left->reader, room, span->size, start);
    TRY(is_whole);
    int has_record =
        read_exactly(left->reader, words, sizeof(words), left->offset + sizeof(struct record));
    TRY(has_record);

    struct cursor stored = cursor_over(words, sizeof(words), left->reader->header.swapped);
    if (!is_whole || !has_record || cursor_u64(&stored) != whole.span.size ||
        cursor_u64(&stored) != whole.span.offset || cursor_u64(&stored) != whole.span.reference)
        return failure(ESTALE, "%s: it was cut or overwritten while it was being read",
                       left->reader->name);
    span->bytes = room;
    return 0;
}

int aux_queue_read(const struct aux_queue *queue, size_t span, size_t start, size_t size,
                   uint8_t *room, struct trace_span *part)
{
    *part = queue->spans.items[span];
    drop_start(part, start);
    part->size = MIN(part->size, size);
    return part->bytes ? 0 : read_left_data(&queue->pieces.items[span].left, room, part);
}

/* As find_overlap(), for the spans `index` and the next, which need not be in memory. */
static int find_overlap_in_file(const struct aux_queue *stored, size_t index,
                                aux_overlap_finder *find_overlap, ssize_t *repeated)
{
    const struct trace_span *spans = &stored->spans.items[index];
    struct trace_span earlier, later;

    AUTO_FREE uint8_t *room = TRY_MEMORY(mem_alloc(spans[0].size + spans[1].size));
    TRY(aux_queue_read(stored, index, 0, SIZE_MAX, room, &earlier));
    TRY(aux_queue_read(stored, index + 1, 0, SIZE_MAX, room + earlier.size, &later));
    *repeated = find_overlap(&earlier, &later);
    return 0;
}

/*
 * Trims `earlier` and `later`, copies of the stored span `index` and the next. Returns 1 if the
 * later then goes on where the earlier ends, and else 0.
 */
static int join(const struct aux_queue *stored, size_t index, struct trace_span *earlier,
                struct trace_span *later, aux_overlap_finder *find_overlap)
{
    uint64_t end = earlier->offset + earlier->size;
    ssize_t repeated;

    if (find_overlap && earlier->bytes && later->bytes) {
        repeated = find_overlap(earlier, later);
    } else if (find_overlap && later->offset + AUX_MAX_PADDING < end) {
        TRY(find_overlap_in_file(stored, index, find_overlap, &repeated));
    } else {
        if (later->offset < end && end - later->offset <= MIN(AUX_MAX_PADDING, earlier->size))
            earlier->size -= end - later->offset;
        return later->offset <= end;
    }
    drop_start(later, (size_t)MAX(repeated, 0));
    return repeated >= 0;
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
            int is_joined = join(&stored, i, &whole, &next, find_overlap);
            TRY(is_joined);
            stored.pieces.items[i + 1].follows_gap = !is_joined;
        }
        size_t dropped = current.offset - whole.offset;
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
