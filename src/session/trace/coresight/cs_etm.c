/* CoreSight's row in the table of trace decoders: its settings and its events. */
#include "session/session_state.h"
#include "session/trace/coresight/source.h"

static uint64_t kernel_start_of(const struct header *header)
{
    const uint64_t arm32_modules = 0xbf000000;
    const char *architecture = header_string(header, FEATURE_ARCH);

    return starts_with(architecture, "armv") || strcmp(architecture, "arm") == 0
               ? arm32_modules
               : UINT64_C(1) << 63;
}

static int add_events(struct etm_trace *etm)
{
    struct itrace_options *options = &etm->aux->options;

    /* perf's defaults are other than for Intel PT, and it takes any period for instructions. */
    if (!options->is_chosen) {
        options->branches = true;
        options->callchain_size = 0;
    }
    TRY(flow_sampler_open(&etm->sampler, etm->aux, kernel_start_of(etm->aux->feed->header),
                          options->period));
    etm->sampler.branch_filter |= BRANCH_TRACE_BEGIN | BRANCH_TRACE_END;
    return 0;
}

/* The recording's other events are still of use, unless the trace was asked for. */
static int go_without_library(struct aux_trace *trace, int result)
{
    if (trace->options.is_chosen)
        return result;
    trace->feed->totals->skipped_traces++;
    notify(trace->feed->session->options.notifier, "skipped the hardware trace: %s",
           failure_message());
    return 0;
}

static int open_etm(struct aux_trace *trace, struct cursor info)
{
    struct etm_trace *etm = TRY_MEMORY(trace->decoder_state = mem_new(struct etm_trace));

    etm->aux = trace;
    TRY(etm_settings_parse(&etm->settings, info));
    TRY(aux_trace_find_tracer(trace, etm->settings.pmu_type, "CoreSight"));

    int supported = etm_check_support();
    if (supported < 0)
        return go_without_library(trace, supported);

    etm->can_decode = true;
    trace->is_timed = etm->settings.has_timestamps && !trace->options.ignores_time;
    trace->is_per_cpu = event_samples(trace->tracer, PERF_SAMPLE_CPU); /* a trace id tells it */
    return add_events(etm);
}

static void close_etm(struct aux_trace *trace)
{
    AUTO_FREE struct etm_trace *etm = trace->decoder_state;

    etm_segments_free_spare(etm);
    flow_sampler_release(&etm->sampler);
    map_release(&etm->first_handovers);
    vec_release(&etm->handovers);
    etm_settings_release(&etm->settings);
}

static void choose_clock(struct etm_trace *etm)
{
    const struct aux_trace *trace = etm->aux;

    etm->clock = trace->feed->counter_clock;
    etm->has_kernel_time =
        trace->is_timed && (trace->options.has_kernel_time ||
                            (etm->settings.counts_kernel_time && etm->clock.multiplier));
    if (trace->is_timed && !etm->has_kernel_time)
        notify(trace->feed->session->options.notifier,
               "the trace's timestamps are not known to be the kernel's, so its samples are in "
               "order but all have one time; if they are, add T to --itrace");
}

static int open_source(struct aux_trace *trace, const struct aux_queue *queue, uint64_t exit_time,
                       struct trace_source **opened)
{
    struct etm_trace *etm = trace->decoder_state;

    if (!etm->has_sources) {
        etm->has_sources = true;
        choose_clock(etm);
        TRY(etm_sort_handovers(etm, queue->cpu < 0));
    }
    return etm_source_open(etm, queue, exit_time, opened);
}

const struct trace_decoder cs_etm_decoder = {
    .kind = AUXTRACE_CS_ETM,
    .open = open_etm,
    .close = close_etm,
    .see_side_band = etm_see_side_band,
    .open_source = open_source,
    .close_source = etm_source_close,
    .dump_info = etm_dump_settings,
    .dump_data = etm_dump_packets,
};
