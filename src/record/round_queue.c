#include "record/round_queue.h"

static int add(struct stage *stage, const void *records, size_t size)
{
    struct round_queue *queue = CONTAINER_OF(stage, struct round_queue, stage);

    queue->rounds_to_end = ROUNDS_HELD_BACK;
    text_add_bytes(&queue->round, records, size);
    return text_status(&queue->round);
}

/* An idle recording does not wake the session. */
static int end_round(struct stage *stage)
{
    static const struct record round_end = {RECORD_FINISHED_ROUND, 0, sizeof(round_end)};
    struct round_queue *queue = CONTAINER_OF(stage, struct round_queue, stage);

    if (!queue->rounds_to_end)
        return 0;
    queue->rounds_to_end--;
    text_add_bytes(&queue->round, &round_end, sizeof(round_end));
    TRY(text_status(&queue->round));
    text_add_bytes(record_queue_begin(&queue->records), queue->round.bytes, queue->round.size);
    queue->round.size = 0;
    return record_queue_commit(&queue->records);
}

static int flush(struct stage *stage)
{
    while (CONTAINER_OF(stage, struct round_queue, stage)->rounds_to_end)
        TRY(end_round(stage));
    return 0;
}

void round_queue_init(struct round_queue *queue, size_t limit)
{
    *queue = (struct round_queue){.stage = {add, end_round, flush}};
    record_queue_init(&queue->records, limit);
}

void round_queue_release(struct round_queue *queue)
{
    record_queue_release(&queue->records);
    text_release(&queue->round);
}
