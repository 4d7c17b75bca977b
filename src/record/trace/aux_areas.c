/* The stage that copies a hardware trace from each ring's AUX area to the output. */
#include "record/trace/trace.h"

#include "base/hash.h"
#include "format/encode.h"
#include "kernel/hooks.h"
#include "kernel/rdpmc.h"

#include <inttypes.h>

enum {
    AUX_FLAGS_OFFSET = 2 * sizeof(uint64_t), /* in the body of a PERF_RECORD_AUX */
    /* The kernel's own disabling is deferred, so it can land just after the first of these. */
    RESTARTS = 2,
};

struct aux_area {
    const struct counter *trace; /* which maps it; NULL on a CPU that has none */
    uint64_t snapshot_hash;
    uint64_t snapshot_end;
    unsigned restarts; /* rounds in which its events are yet to be enabled */
    int patch_fd;      /* of the event that reports changes to the kernel's code, or 0 */
};

static bool is_trace(const struct aux_areas *areas, const struct counter *counter)
{
    return counter->fd >= 0 &&
           trace_hardware_of(&areas->buffers->specs->list.items[counter->event]);
}

static int set_tracing(const struct aux_areas *areas, bool is_on, bool everywhere)
{
    vec_each(counter, &areas->buffers->counters->list) {
        if ((everywhere || areas->list[counter->cpu_index].restarts) && is_trace(areas, counter))
            TRY(counter_set_enabled(counter->fd, is_on));
    }
    return 0;
}

static int write_batch(struct aux_areas *areas, size_t index, struct ring_batch batch)
{
    AUTO_TEXT struct text record = {0};
    const struct rdpmc_cpu *cpu = rdpmc_this_cpu();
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
    encode_u64(&record, cpu ? cpu->read_cycles() : 0); /* the trace has only its low 56 bits */
    encode_u32(&record, index);
    encode_u32(&record, areas->list[index].trace->tid); /* until a reader knows better */
    encode_u32(&record, areas->list[index].trace->cpu);
    encode_u32(&record, 0);
    end_record(&record, start);
    TRY(text_status(&record) ?: text_status(bytes));
    return writer_add_trace(areas->writer, (const void *)record.bytes, bytes->bytes, bytes->size);
}

/* A full area disables its event, and if it was full to the last byte no record says so. */
static int drain(struct aux_areas *areas)
{
    for (size_t index = 0; index < areas->buffers->count; index++) {
        struct ring *ring = &areas->buffers->rings[index];
        struct ring_batch batch = ring->aux ? ring_peek_aux(ring) : (struct ring_batch){0};
        unsigned *restarts = &areas->list[index].restarts;

        *restarts =
            batch.start != batch.end || areas->was_stopped ? RESTARTS : MAX(*restarts, 1) - 1;
        if (batch.start == batch.end)
            continue;
        areas->fillings += batch.end - batch.start >= ring->aux_size - 1;
        TRY(write_batch(areas, index, batch));
        ring_consume_aux(ring, batch);
    }
    areas->was_stopped = false;
    return areas->is_off ? 0 : set_tracing(areas, true, false);
}

static int add(struct stage *stage, const void *records, size_t size)
{
    struct aux_areas *areas = CONTAINER_OF(stage, struct aux_areas, stage);

    records_each(record, records, size) {
        if (record->type == PERF_RECORD_AUX &&
            load_u64(record->body + AUX_FLAGS_OFFSET) & PERF_AUX_FLAG_TRUNCATED) {
            areas->was_stopped = true;
            areas->truncations++;
        }
    }
    return stage_add(areas->stage.next, records, size);
}

static int end_round(struct stage *stage)
{
    struct aux_areas *areas = CONTAINER_OF(stage, struct aux_areas, stage);

    if (!areas->options->trace.takes_snapshots)
        TRY(drain(areas));
    return stage_end_round(areas->stage.next);
}

/* Any task may patch the kernel, so this takes an event for the whole CPU. Sets no message. */
static int watch_patches(struct aux_areas *areas, const struct counter *trace, uint64_t *id)
{
    struct event_spec spec = {
        .attr = {PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1,
                 .sample_type = areas->spec->attr.sample_type & TRAILER_FIELDS, .sample_id_all = 1,
                 .ksymbol = !target_is_whole_cpus(&areas->options->target), .text_poke = 1}};
    int fd = counter_open(&spec, (struct counter_place){-1, trace->cpu, -1});

    TRY(areas->list[trace->cpu_index].patch_fd = fd);
    TRY(KERNEL_CALL(id, fd, id));
    return KERNEL_CALL(set_output, fd, trace->fd);
}

int aux_areas_open(struct aux_areas *areas, const struct event_specs *specs,
                   const struct record_options *options, const struct policy *policy,
                   const struct buffers *buffers, struct header *header, struct stage **first_stage)
{
    const struct event_spec *spec = trace_setup_find(specs);
    uint64_t size = trace_setup_area_size(options, policy);

    if (!spec)
        return 0;
    *areas = (struct aux_areas){
        .stage = {add, end_round},
        .options = options,
        .buffers = buffers,
        .spec = spec,
        .list = TRY_MEMORY(mem_zeroed(buffers->count, sizeof(*areas->list))),
        .is_off = options->delay_ms,
    };
    vec_each(counter, &buffers->counters->list) {
        struct aux_area *area = &areas->list[counter->cpu_index];
        if (area->trace || !is_trace(areas, counter))
            continue;
        area->trace = counter;
        areas->control = buffers->rings[counter->cpu_index].control;

        int result = ring_map_aux(&buffers->rings[counter->cpu_index], counter->fd, size,
                                  options->trace.takes_snapshots);
        if (result < 0)
            return policy_explain_mmap(policy, result, size, buffers->count);
    }
    if (!areas->control)
        return failure(ENODEV, "%s runs on none of the CPUs or threads to record", spec->pmu);

    bool sees_patches = trace_hardware_of(spec)->needs_patches && !spec->attr.exclude_kernel;
    for (size_t index = 0; index < buffers->count && sees_patches; index++) {
        uint64_t id;
        int result = watch_patches(areas, counters_at(buffers->counters, 0, index), &id);
        if (result < 0) {
            notify(options->notifier,
                   "changes to the kernel's code are not recorded (%s); that needs Linux 5.9, and "
                   "CAP_PERFMON or kernel.perf_event_paranoid 0",
                   strerror(-result));
            break;
        }
        TRY(header_add_id(header, *vec_last(&header->events), id));
    }
    stage_insert(&areas->stage, first_stage);
    return 0;
}

int aux_areas_begin(struct aux_areas *areas, struct writer *writer)
{
    AUTO_TEXT struct text record = {0};

    if (!areas->spec)
        return 0;
    areas->writer = writer;
    TRY(trace_setup_encode(&record, areas->buffers->specs, areas->options, areas->control));
    return writer_add(writer, record.bytes, record.size);
}

/* What an area that is overwritten holds, or none of it if an earlier snapshot has all that. */
static struct ring_batch peek_news(struct aux_areas *areas, size_t index)
{
    const struct ring *ring = &areas->buffers->rings[index];
    struct aux_area *area = &areas->list[index];
    struct ring_batch batch = ring->aux ? ring_peek_aux(ring) : (struct ring_batch){0};

    if (!trace_hardware_of(areas->spec)->counts_no_laps) {
        batch.start = MAX(batch.start, area->snapshot_end);
        area->snapshot_end = batch.end;
        return batch;
    }

    uint64_t hash = hash_mix(hash_bytes(ring->aux, MIN(batch.end, ring->aux_size)), batch.end);
    if (hash == area->snapshot_hash)
        batch.start = batch.end;
    area->snapshot_hash = hash;
    return batch;
}

static int take_snapshot(struct aux_areas *areas)
{
    uint64_t limit = areas->options->trace.snapshot_size;

    TRY(set_tracing(areas, false, true));
    for (size_t index = 0; index < areas->buffers->count; index++) {
        struct ring_batch batch = peek_news(areas, index);

        if (batch.start == batch.end)
            continue;
        if (limit && batch.end - batch.start > limit)
            batch.start = batch.end - limit;
        TRY(write_batch(areas, index, batch));
    }
    if (!areas->is_off)
        TRY(set_tracing(areas, true, true));
    return writer_flush(areas->writer);
}

int aux_areas_answer(struct aux_areas *areas)
{
    if (areas->options->trace.takes_snapshots)
        return take_snapshot(areas) ?: 1;
    notify(areas->options->notifier, "no snapshot: for a trace that needs -S");
    return 0;
}

int aux_areas_finish(struct aux_areas *areas)
{
    if (!areas->spec)
        return 0;

    const struct record_options *options = areas->options;
    uint64_t gaps = MAX(areas->truncations, areas->fillings);
    if (options->trace.snapshot_at_exit)
        TRY(take_snapshot(areas));
    if (options->trace.takes_snapshots && !areas->size)
        notify(options->notifier, "no snapshot holds any trace; send SIGUSR2 for one, or use -Se");
    if (gaps)
        notify(options->notifier,
               "the trace has %" PRIu64 " gap%s where a buffer was full; use -m ,%zuK, or %s", gaps,
               gaps == 1 ? "" : "s", (size_t)(4 * areas->control->aux_size / 1024),
               trace_hardware_of(areas->spec)->takes_filters ? "trace less with --filter"
                                                             : "a longer period");
    return 0;
}

void aux_areas_release(struct aux_areas *areas)
{
    for (size_t index = 0; areas->list && index < areas->buffers->count; index++) {
        if (areas->list[index].patch_fd > 0)
            KERNEL_CALL(close, areas->list[index].patch_fd);
    }
    free(areas->list);
    text_release(&areas->bytes);
}
