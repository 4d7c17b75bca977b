/* Intel PT's row in the table of trace decoders. */
#include "decode/pt/packet_text.h"
#include "session/session_state.h"
#include "session/trace/pt/synthesizer.h"

struct pt_source {
    struct trace_source source;
    struct pt_source *older;
    struct queue_code code;
    struct pt_segments segments;
    struct pt_synthesizer synthesizer;
    const struct flow_event *next;
    const struct flow_event *end;
};

static int open_pt(struct aux_trace *trace, struct cursor info)
{
    struct dispatcher *dispatcher = &trace->feed->dispatcher;
    enum pt_detail detail = (enum pt_detail)trace->options.quickness;

    TRY(instruction_check_support());
    struct pt_trace *pt = TRY_MEMORY(trace->decoder_state = mem_new(struct pt_trace));
    pt->aux = trace;
    TRY(pt_recording_parse(trace, info, &pt->recording));
    pt->decoding = (struct segment_decoding){
        .dispatcher = dispatcher,
        .setup = {pt->recording.clock,
                  pt->recording.has_branches ? detail : MAX(detail, PT_ONLY_ADDRESSES)},
        .caches = mem_zeroed(dispatcher->workers, sizeof(struct block_cache)),
    };
    return pt->decoding.caches ? 0 : -ENOMEM;
}

static void close_pt(struct aux_trace *trace)
{
    struct pt_trace *pt = trace->decoder_state;

    while (pt->sources) {
        AUTO_FREE struct pt_source *source = pt->sources;
        pt->sources = source->older;
        pt_segments_release(&source->segments);
    }
    segment_decoding_release(&pt->decoding);
    thread_flows_release(&pt->thread_flows);
    block_cache_release(&pt->blocks);
    free(pt);
}

static int advance_source(struct trace_source *base, uint64_t until)
{
    struct pt_source *source = CONTAINER_OF(base, struct pt_source, source);
    struct pt_trace *pt = source->synthesizer.pt;
    const struct pt_segment *segment;

    for (;;) {
        TRY(pt_synthesize(&source->synthesizer, &source->next, source->end, until));
        if (source->next != source->end) {
            base->time = source->synthesizer.time;
            return 1;
        }
        TRY(pt_segments_next(&source->segments, &segment));
        if (!segment)
            return 0;
        if (segment->follows_gap)
            pt_synthesizer_restart(&source->synthesizer);
        source->next = segment->events.items;
        source->end = segment->events.count ? vec_last(&segment->events) + 1 : source->next;

        pt->decoded_bytes += segment->decoder.is_finished ? segment->size : 0;
        notify_progress(pt->aux->feed->session->options.notifier, "decoding", pt->decoded_bytes,
                        pt->total_bytes);
    }
}

static int open_source(struct aux_trace *trace, const struct aux_queue *queue, uint64_t exit_time,
                       struct trace_source **opened)
{
    struct pt_trace *pt = trace->decoder_state;
    struct pt_source *source = TRY_MEMORY(mem_new(struct pt_source));

    uint64_t tsc = trace->is_timed ? pt_first_tsc(pt_segments_start(queue)) : 0;
    uint64_t start_time = tsc ? tsc_to_ns(&pt->recording.conversion, tsc) : 0;
    size_t at_once = trace->is_timed ? trace->queues.list.count : 1;
    size_t ahead = (4 * (trace->feed->dispatcher.workers - 1) + at_once - 1) / at_once;

    *source = (struct pt_source){
        .source = {trace->is_timed ? start_time : exit_time - 1, queue->index, advance_source},
        .older = pt->sources,
        .code = {.provider.kernel_start = pt->recording.kernel_start,
                 .schedule = &trace->schedule,
                 .conversion = trace->is_timed ? &pt->recording.conversion : NULL,
                 .fixed_time = trace->is_timed ? start_time : exit_time,
                 .cpu = trace->is_timed ? queue->cpu : -1,
                 .tid = queue->tid},
        .segments = {&pt->decoding, queue, &source->code.provider, ahead},
        .synthesizer = {pt, &source->code.provider, queue->cpu},
    };
    queue_code_connect(&source->code);
    vec_each(span, &queue->spans)
        pt->total_bytes += span->size;
    pt->sources = source;
    *opened = &source->source;
    return 0;
}

const struct trace_decoder intel_pt_decoder = {
    .kind = AUXTRACE_INTEL_PT,
    .open = open_pt,
    .close = close_pt,
    .add_events = pt_add_events,
    .find_overlap = pt_find_overlap,
    .open_source = open_source,
    .dump_info = pt_dump_settings,
    .dump_data = pt_dump_packets,
};
