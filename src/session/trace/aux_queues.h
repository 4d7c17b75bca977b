/* The AUX data of a recording, by the CPU or thread that made it. This knows no trace format. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "decode/span.h"
#include "format/reader.h"

enum {
    AUX_MAX_PADDING = 7
};

/* An AUXTRACE record, with its payload. */
struct aux_data {
    struct trace_span span;
    uint32_t index; /* of its queue */
    int32_t tid;
    int32_t cpu;
};

MUST_CHECK int aux_data_parse(const struct record *record, struct aux_data *data);

/* The payload of an AUXTRACE record, which is still only in the file. Its span has no bytes. */
struct left_data {
    const struct reader *reader; /* NULL if it is in memory */
    const struct record *record;
    uint64_t offset; /* of that, in the file */
};

/* What a span of the queue has besides its bytes. */
struct aux_piece {
    struct chunk *chunk;
    bool follows_gap;
    struct left_data left;
};

struct aux_queue {
    uint32_t index;
    int32_t cpu; /* -1 for a thread's queue */
    int32_t tid;
    VEC(struct trace_span) spans;
    VEC(struct aux_piece) pieces;
};

/* A zeroed one is empty. */
struct aux_queues {
    VEC(struct aux_queue *) list;
    struct map by_index;
    struct map losses; /* by CPU or thread, and offset */
};

void aux_queues_release(struct aux_queues *queues);

/* Takes an AUXTRACE record, which its payload follows in the chunk unless it was left. */
MUST_CHECK int aux_queues_add(struct aux_queues *queues, const struct record *record,
                              struct aux_piece piece);

/* Notes that the kernel dropped what came after `offset` in the queue of this CPU or thread. */
MUST_CHECK int aux_queues_add_loss(struct aux_queues *queues, int32_t cpu, int32_t tid,
                                   uint64_t offset);

/* How many bytes at the start of `later` repeat the end of `earlier`, which it may shorten; or -1.
 */
typedef ssize_t aux_overlap_finder(struct trace_span *earlier, const struct trace_span *later);

/* Orders the queues, drops padding and marks gaps. `find_overlap` is NULL but for snapshots. */
MUST_CHECK int aux_queues_finish(struct aux_queues *queues, aux_overlap_finder *find_overlap);

/* Gives back the pages of the spans from `*passed` to before `span`, and moves `*passed` there. */
void aux_queue_page_out(const struct aux_queue *queue, size_t *passed, size_t span);

/*
 * Yields up to `size` bytes of a span from `start` on, as a span of their own. They are put into
 * `room` if they were left in the file. Any thread may call this.
 */
MUST_CHECK int aux_queue_read(const struct aux_queue *queue, size_t span, size_t start, size_t size,
                              uint8_t *room, struct trace_span *part);
