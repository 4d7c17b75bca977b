#include "record/trace/aux_areas.h"

#include "format/encode.h"
#include "kernel/hooks.h"
#include "record/trace/pt_setup.h"

#include <inttypes.h>

enum {
    AUX_FLAGS_OFFSET = 2 * sizeof(uint64_t), /* in the body of a PERF_RECORD_AUX */
};

static struct aux_areas *areas_of(struct stage *stage)
{
    return CONTAINER_OF(stage, struct aux_areas, stage);
}

static int set_tracing(const struct aux_areas *areas, bool is_on)
{
    vec_each(counter, &areas->buffers->counters->list) {
        if (counter->event != areas->event || counter->fd < 0)
            continue;
        int result =
            is_on ? KERNEL_CALL(enable, counter->fd, 0) : KERNEL_CALL(disable, counter->fd, 0);
        if (result < 0)
            return kernel_failure(result, is_on ? "start the trace" : "stop the trace");
    }
    return 0;
}

static int write_batch(struct aux_areas *areas, size_t index, struct ring_batch batch)
{
    AUTO_TEXT struct text record = {0};
    struct text *bytes = &areas->bytes;
    struct iovec spans[2];

    ring_aux_spans(&areas->buffers->rings[index], batch, spans);
    bytes->size = 0;
    text_add_bytes(bytes, spans[0].iov_base, spans[0].iov_len);
    text_add_bytes(bytes, spans[1].iov_base, spans[1].iov_len);
    text_add_repeated(bytes, 0, -bytes->size % sizeof(uint64_t));
    areas->size += batch.end - batch.start;

    size_t start = begin_record(&record, RECORD_AUXTRACE, 0);
    encode_u64(&record, bytes->size);
    encode_u64(&record, batch.start);
    encode_u64(&record, pt_setup_reference());
    encode_u32(&record, index);
    encode_u32(&record, UINT32_MAX); /* any thread */
    encode_u32(&record, counters_at(areas->buffers->counters, areas->event, index)->cpu);
    encode_u32(&record, 0);
    end_record(&record, start);
    TRY(text_status(&record) ?: text_status(bytes));
    return writer_add_trace(areas->writer, (const void *)record.bytes, bytes->bytes, bytes->size);
}

static int drain(struct aux_areas *areas)
{
    for (size_t index = 0; index < areas->buffers->count; index++) {
        struct ring *ring = &areas->buffers->rings[index];
        struct ring_batch batch = ring_peek_aux(ring);
        if (batch.start == batch.end)
            continue;
        TRY(write_batch(areas, index, batch));
        ring_consume_aux(ring, batch);
    }
    if (!areas->was_stopped)
        return 0;
    areas->was_stopped = false;
    return set_tracing(areas, true);
}

static int add(struct stage *stage, const void *records, size_t size)
{
    struct aux_areas *areas = areas_of(stage);

    records_each(record, records, size) {
        if (record->type == PERF_RECORD_AUX &&
            load_u64(record->body + AUX_FLAGS_OFFSET) & PERF_AUX_FLAG_TRUNCATED) {
            areas->was_stopped = true;
            areas->truncations++;
        }
    }
    return areas->next->add(areas->next, records, size);
}

static int end_round(struct stage *stage)
{
    struct aux_areas *areas = areas_of(stage);

    if (!areas->options->trace.takes_snapshots)
        TRY(drain(areas));
    return areas->next->end_round(areas->next);
}

static int flush(struct stage *stage)
{
    struct stage *next = areas_of(stage)->next;
    return next->flush(next);
}

int aux_areas_open(struct aux_areas *areas, const struct event_specs *specs,
                   const struct record_options *options, const struct policy *policy,
                   const struct buffers *buffers, struct stage **first_stage)
{
    const struct event_spec *spec = pt_setup_find(specs);
    uint64_t size = pt_setup_area_size(options, policy);

    if (!spec)
        return 0;
    *areas = (struct aux_areas){
        .stage = {add, end_round, flush},
        .next = *first_stage,
        .options = options,
        .buffers = buffers,
        .spec = spec,
        .event = spec - specs->list.items,
        .snapshot_ends = mem_zeroed(buffers->count, sizeof(*areas->snapshot_ends)),
    };
    if (!areas->snapshot_ends)
        return -ENOMEM;
    for (size_t index = 0; index < buffers->count; index++) {
        int fd = counters_at(buffers->counters, areas->event, index)->fd;
        int result = ring_map_aux(&buffers->rings[index], fd, size, options->trace.takes_snapshots);
        if (result < 0)
            return policy_explain_mmap(policy, result, size, buffers->count);
    }
    *first_stage = &areas->stage;
    return 0;
}

int aux_areas_begin(struct aux_areas *areas, struct writer *writer)
{
    AUTO_TEXT struct text record = {0};

    if (!areas->spec)
        return 0;
    areas->writer = writer;
    pt_setup_encode(&record, areas->spec, areas->options, areas->buffers->rings->control);
    if (record.size > RECORD_MAX_SIZE)
        return failure(E2BIG, "the address filters are too long; give fewer");
    TRY(text_status(&record));
    return writer_add(writer, record.bytes, record.size);
}

static int take_snapshot(struct aux_areas *areas, bool resumes)
{
    uint64_t limit = areas->options->trace.snapshot_size;

    TRY(set_tracing(areas, false));
    for (size_t index = 0; index < areas->buffers->count; index++) {
        struct ring_batch batch = ring_peek_aux(&areas->buffers->rings[index]);
        if (batch.end == areas->snapshot_ends[index])
            continue;
        if (limit && batch.end - batch.start > limit)
            batch.start = batch.end - limit;
        areas->snapshot_ends[index] = batch.end;
        TRY(write_batch(areas, index, batch));
    }
    if (resumes)
        TRY(set_tracing(areas, true));
    return writer_flush(areas->writer);
}

int aux_areas_answer(struct aux_areas *areas, bool resumes)
{
    if (areas->options->trace.takes_snapshots)
        return take_snapshot(areas, resumes) ?: 1;
    notify(areas->options->notifier, "no snapshot: for a trace that needs -S");
    return 0;
}

int aux_areas_finish(struct aux_areas *areas)
{
    if (!areas->spec)
        return 0;

    const struct record_options *options = areas->options;
    if (options->trace.snapshot_at_exit)
        TRY(take_snapshot(areas, false));
    if (options->trace.takes_snapshots && !areas->size)
        notify(options->notifier, "no snapshot holds any trace; send SIGUSR2 for one, or use -Se");
    if (areas->truncations)
        notify(options->notifier,
               "the trace has %" PRIu64 " gap%s where a buffer was full; use -m ,%zuK, or trace "
               "less with --filter",
               areas->truncations, areas->truncations == 1 ? "" : "s",
               4 * areas->buffers->rings->aux_size / 1024);
    return 0;
}

void aux_areas_release(struct aux_areas *areas)
{
    free(areas->snapshot_ends);
    text_release(&areas->bytes);
}
