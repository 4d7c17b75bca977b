#include "session/trace/trace_decoder.h"

#include "format/header_api.h"
#include "session/session_state.h"
#include "session/trace/trace_dump.h"

#include <stdio.h>

static const struct trace_decoder *const decoders[] = {
    &arm_spe_decoder,
    &cs_etm_decoder,
    &intel_pt_decoder,
};

/* perf's distance between a recorded event's id and those that it makes up. */
static const uint64_t FIRST_ID_OFFSET = 1000000000;

const struct trace_decoder *trace_decoder_find(const struct record *record, uint32_t *kind,
                                               struct cursor *info)
{
    *info = cursor_over(record->body, record_body_size(record), false);
    *kind = cursor_u32(info);
    cursor_take(info, sizeof(uint32_t));
    for (size_t i = 0; i < COUNT_OF(decoders); i++)
        if (decoders[i]->kind == *kind)
            return decoders[i];
    return NULL;
}

int trace_dump_record(struct trace_dump *dump, const struct record *record, const struct sink *sink,
                      struct text *text)
{
    struct cursor info;
    uint32_t kind;

    if (record->type == RECORD_AUXTRACE_INFO &&
        (dump->decoder = trace_decoder_find(record, &kind, &info))) {
        dump->info_size = cursor_left(&info);
        memcpy(dump->info, info.next, dump->info_size);
        dump->decoder->dump_info(text, info);
    }
    if (record->type != RECORD_AUXTRACE || !dump->decoder)
        return 0;

    struct aux_data data;
    TRY(aux_data_parse(record, &data));
    text_add(text, ".\n");
    info = cursor_over(dump->info, dump->info_size, false);
    return dump->decoder->dump_data(text, sink, info, &data);
}

int aux_trace_find_tracer(struct aux_trace *trace, uint64_t pmu_type, const char *format)
{
    vec_each(event, &trace->feed->header->events) {
        if ((*event)->attr.type == pmu_type) {
            trace->tracer = *event;
            return 0;
        }
    }
    return failure(EBADMSG, "it has %s data, but no event that made it", format);
}

void aux_trace_add_progress(struct aux_trace *trace, uint64_t bytes)
{
    trace->decoded_bytes += bytes;
    notify_progress(trace->feed->session->options.notifier, "decoding", trace->decoded_bytes,
                    trace->total_bytes);
}

struct perf_event_attr aux_trace_common_attr(const struct aux_trace *trace)
{
    const uint64_t fixed_fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                  PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                  PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_IDENTIFIER;
    const struct perf_event_attr *tracer = &trace->tracer->attr;
    uint64_t type = (tracer->sample_type & fixed_fields & ~(uint64_t)PERF_SAMPLE_TIME) |
                    PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD;

    if (trace->is_timed)
        type |= PERF_SAMPLE_TIME;
    if (!trace->is_per_cpu)
        type &= ~(uint64_t)PERF_SAMPLE_CPU;
    return (struct perf_event_attr){.type = PERF_TYPE_HARDWARE,
                                    .size = PERF_ATTR_SIZE_VER2,
                                    .sample_type = type,
                                    .sample_period = 1,
                                    .read_format = tracer->read_format,
                                    .exclude_user = tracer->exclude_user,
                                    .exclude_kernel = tracer->exclude_kernel,
                                    .exclude_hv = tracer->exclude_hv,
                                    .exclude_host = tracer->exclude_host,
                                    .exclude_guest = tracer->exclude_guest,
                                    .sample_id_all = tracer->sample_id_all};
}

int aux_trace_add_event(const struct aux_trace *trace, const struct perf_event_attr *attr,
                        const char *name, const struct event **added)
{
    struct header *header = &trace->feed->session->reader->header;
    const struct event *tracer = trace->tracer;
    uint64_t id = (tracer->ids.count ? tracer->ids.items[0] : 0) + FIRST_ID_OFFSET;
    struct event *event;

    while (!id || header_event_by_id(header, id))
        id++;
    TRY(header_add_named_event(header, attr, name, &event));
    event->is_synthesized = true;
    *added = event;
    return header_add_id(header, event, id);
}

int aux_trace_report_error(const struct aux_trace *trace, enum flow_error error,
                           struct trace_error_record record)
{
    static const char *const messages[] = {
        [FLOW_BAD_PACKET] = "Bad packet",
        [FLOW_NO_CODE] = "Failed to get instruction",
        [FLOW_MISMATCH] = "Trace doesn't match instruction",
        [FLOW_OVERFLOW] = "Overflow packet",
        [FLOW_LOST_DATA] = "Lost trace data",
        [FLOW_ENDLESS_LOOP] = "Never-ending loop",
    };
    const struct itrace_options *options = &trace->options;

    if (!options->errors || (error == FLOW_OVERFLOW && options->hides_overflows) ||
        (error == FLOW_LOST_DATA && options->hides_losses))
        return 0;

    record.type = RECORD_AUXTRACE_ERROR;
    record.size = sizeof(record);
    record.error_type = record.version = 1;
    record.code = error;
    if (!*record.message)
        snprintf(record.message, sizeof(record.message), "%s", messages[error]);
    return feed_synthesized_record(trace->feed, (const struct record *)&record);
}
