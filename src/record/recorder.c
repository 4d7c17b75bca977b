#include "record/recorder.h"

#include "base/clock.h"
#include "record/attach.h"
#include "record/describe/bpf_programs.h"
#include "record/describe/describe.h"
#include "record/recorder_state.h"
#include "record/sampling.h"
#include "record/side_band_event.h"
#include "record/stack_copies.h"
#include "record/trace/kcore.h"
#include "record/trace/pt_setup.h"

void recorder_release(struct recorder *recorder)
{
    if (recorder->pump)
        pump_free(recorder->pump);
    if (recorder->rewriter)
        rewriter_free(recorder->rewriter);
    if (recorder->watcher)
        watcher_free(recorder->watcher);
    remapper_release(&recorder->remapper);
    drop_watch_release(&recorder->drop_watch);
    cpu_watch_release(&recorder->cpu_watch);
    control_release(&recorder->control);
    triggers_release(&recorder->triggers);
    destination_release(&recorder->destination);
    header_release(&recorder->header);
    losses_release(&recorder->losses);
    aux_areas_release(&recorder->aux_areas);
    buffers_release(&recorder->buffers);
    counters_release(&recorder->counters);
    target_release(&recorder->target);
    workload_release(&recorder->workload);
    event_specs_release(&recorder->specs);
    priority_restore(&recorder->priority);
}

static int open_events(struct recorder *recorder, char *const *command)
{
    const struct record_options *options = recorder->options;

    policy_read(&recorder->policy);
    TRY(sampling_plan(options, &recorder->policy, &recorder->specs));
    TRY(flight_plan(&options->flight, rewriter_is_needed(&recorder->specs), &recorder->specs,
                    &recorder->keeping));
    TRY(target_resolve(&recorder->target, &options->target));
    TRY(side_band_event_add_stand_ins(&recorder->specs, recorder->target.threads.count));
    TRY(stack_copies_fit(&recorder->specs, options, &recorder->policy));
    TRY(workload_prepare(&recorder->workload, command));
    if (options->leaves_session)
        setsid();
    if (!recorder->is_embedded)
        recorder->priority = priority_raise();
    TRY(cpu_watch_start(&recorder->cpu_watch));
    TRY(attach_open(&recorder->counters, &recorder->target, &recorder->specs, options,
                    recorder->workload.pid, &recorder->policy));
    return buffers_map(&recorder->buffers, &recorder->counters, &recorder->specs,
                       options->ring_size, options->flight.last, &recorder->policy);
}

/* A stage that rewrites records goes in front of the destination, and changes the header to suit.
 */
static int connect_stages(struct recorder *recorder)
{
    recorder->first_stage = &recorder->destination.stage;
    TRY(describe_events(&recorder->header, &recorder->specs, &recorder->counters));
    return rewriter_insert(&recorder->specs, &recorder->header, recorder->options->notifier,
                           &recorder->first_stage, &recorder->rewriter);
}

static bool samples_kernel(const struct header *header)
{
    vec_each(event, &header->events) {
        if (!(*event)->attr.exclude_kernel)
            return true;
    }
    return false;
}

/* Files that are completed on the way cannot wait for the end. */
static bool describes_at_the_end(const struct recorder *recorder)
{
    return recorder->options->tail_synthesize && !recorder->destination.can_switch;
}

/* What was there before the events were enabled. */
static int add_initial_state(struct recorder *recorder)
{
    const struct event *event = recorder->header.events.items[0];
    AUTO_TEXT struct text records = {0};

    if (samples_kernel(&recorder->header)) {
        TRY(kernel_maps_encode(&recorder->remapper.kernel, &records, event, "",
                               !recorder->options->no_build_ids, recorder->options->notifier));
        if (!recorder->options->no_earlier_bpf)
            bpf_programs_encode(&records, event);
    }
    if (!target_names_any(&recorder->options->target))
        encode_comm(&records, event, recorder->workload.pid, recorder->workload.pid, "perk-exec");
    else
        TRY(attach_start_tracking(&recorder->counters, &recorder->specs));
    if (!describes_at_the_end(recorder))
        TRY(attach_encode_existing(&records, &recorder->header, &recorder->target,
                                   recorder->options));
    TRY(text_status(&records));
    TRY(recorder->first_stage->add(recorder->first_stage, records.bytes, records.size));
    return recorder->first_stage->flush(recorder->first_stage);
}

/* Threads may have come and gone since the events were opened. */
int recorder_begin_waits(struct recorder *recorder)
{
    CLEANUP(target_release) struct target now = {0};
    int result = 0;

    if (recorder->target.threads.count)
        result = target_resolve(&now, &recorder->options->target);
    else if (!recorder->target.cpus.numbers.count)
        result = target_add_threads_of(&now, recorder->workload.pid);
    recorder->counts_waits = true;
    return rewriter_begin_waits(recorder->rewriter, result < 0 ? &recorder->target : &now);
}

int recorder_end_waits(struct recorder *recorder)
{
    recorder->counts_waits = false;
    return rewriter_end_waits(recorder->rewriter);
}

static int enable_events(struct recorder *recorder)
{
    recorder->aux_areas.is_off = false;
    TRY(counters_enable(&recorder->counters));
    return recorder->options->off_cpu ? recorder_begin_waits(recorder) : 0;
}

/* The events of a command start at its exec, unless there is a delay. */
static int start_sampling(struct recorder *recorder)
{
    uint64_t delay_ms = recorder->options->delay_ms;

    recorder->counts_waits = recorder->options->off_cpu && !delay_ms;
    if (delay_ms && delay_ms != RECORD_NO_START)
        recorder->enable_time = clock_now(CLOCK_MONOTONIC) + delay_ms * NS_PER_MS;
    if (delay_ms || !target_names_any(&recorder->options->target))
        return 0;
    return enable_events(recorder);
}

/* Shortens `timeout_ms` to what is left of the delay. */
static int end_delay_if_due(struct recorder *recorder, int *timeout_ms)
{
    if (!recorder->enable_time)
        return 0;

    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (now < recorder->enable_time) {
        *timeout_ms =
            (int)MIN((uint64_t)*timeout_ms, (recorder->enable_time - now) / NS_PER_MS + 1);
        return 0;
    }
    recorder->enable_time = 0;
    return enable_events(recorder);
}

int recorder_begin(struct recorder *recorder)
{
    remapper_insert(&recorder->remapper, &recorder->header, recorder->options->notifier,
                    &recorder->first_stage);
    if (rewriter_is_needed(&recorder->specs))
        TRY(pump_start(&recorder->buffers, &recorder->pump));
    TRY(add_initial_state(recorder));
    return start_sampling(recorder);
}

int recorder_prepare(struct recorder *recorder, char *const *command)
{
    const struct flight_options *flight = &recorder->options->flight;

    if (flight->control)
        TRY(control_open(&recorder->control, flight->control));
    TRY(open_events(recorder, command));
    TRY(connect_stages(recorder));
    TRY(aux_areas_open(&recorder->aux_areas, &recorder->specs, recorder->options, &recorder->policy,
                       &recorder->buffers, &recorder->header, &recorder->first_stage));
    TRY(triggers_open(&recorder->triggers, flight, &recorder->specs, &recorder->counters,
                      &recorder->first_stage));
    drop_watch_insert(&recorder->drop_watch, &recorder->header, &recorder->first_stage);
    TRY(watcher_insert(recorder->options, &recorder->header,
                       target_is_whole_cpus(&recorder->options->target) &&
                           recorder->keeping == KEEP_ON_DISK,
                       &recorder->first_stage, &recorder->watcher));
    if (recorder->rewriter)
        watcher_serve_unwinder(recorder->watcher);
    TRY(describe_recording(&recorder->header, recorder->options->command_line));
    TRY(destination_open(&recorder->destination, recorder->options, &recorder->header,
                         &recorder->buffers, recorder->keeping));
    recorder->destination.jit_files = watcher_jit_files(recorder->watcher);
    if (recorder->destination.file.output.is_stdout)
        recorder->workload.streams = STREAMS_OUTPUT_TO_STDERR;
    /* Only now, since opening events changes the kernel's code. */
    if (recorder->options->saves_kcore)
        TRY(kcore_save(&recorder->destination.file.output));
    TRY(aux_areas_begin(&recorder->aux_areas, &recorder->destination.file.writer));
    return recorder_begin(recorder);
}

int recorder_prepare_live(struct recorder *recorder, char *const *command, struct stage *last_stage,
                          struct held_files *held)
{
    TRY(open_events(recorder, command));
    if (pt_setup_find(&recorder->specs) || recorder->buffers.mirrors.count)
        return failure(ENOTSUP, "traces and events that overwrite cannot be shown live; use "
                                "'perk record'");
    recorder->first_stage = last_stage;
    TRY(describe_events(&recorder->header, &recorder->specs, &recorder->counters));
    drop_watch_insert(&recorder->drop_watch, &recorder->header, &recorder->first_stage);
    TRY(watcher_insert(recorder->options, &recorder->header, false, &recorder->first_stage,
                       &recorder->watcher));
    watcher_hold_files(recorder->watcher, held);
    return describe_recording(&recorder->header, recorder->options->command_line);
}

static bool is_full(struct recorder *recorder)
{
    uint64_t limit = recorder->options->max_size;
    uint64_t size = recorder->destination.total.bytes + recorder->destination.file.writer.size;

    if (!limit || size < limit)
        return false;
    notify(recorder->options->notifier, "stopping: the recording has reached --max-size");
    recorder->destination.partial |= PARTIAL_SIZE_LIMIT;
    return true;
}

bool recorder_should_stop(struct recorder *recorder)
{
    recorder->was_signalled = workload_pass_signals(&recorder->workload, recorder->signal_fd);
    if (recorder->was_signalled ||
        (recorder->workload.pid && workload_has_exited(&recorder->workload)))
        return true;
    recorder->has_ended_by_itself =
        recorder->was_told_to_stop || is_full(recorder) || target_has_exited(&recorder->target) ||
        (recorder->target.threads.count && recorder->buffers.have_hung_up);
    return recorder->has_ended_by_itself;
}

int recorder_patience_ms(const struct recorder *recorder)
{
    if (recorder->triggers.has_event)
        return 0;

    int patience_ms = watcher_patience_ms(recorder->watcher);
    return recorder->rewriter ? MIN(rewriter_round_ms(recorder->rewriter), patience_ms)
                              : patience_ms;
}

int recorder_wait(struct recorder *recorder, const int *others, size_t other_count, int timeout_ms)
{
    return recorder->pump ? pump_wait(recorder->pump, others, other_count, timeout_ms)
                          : buffers_wait(&recorder->buffers, others, other_count, timeout_ms);
}

int recorder_drain_rings(struct recorder *recorder)
{
    TRY(recorder->pump ? pump_drain(recorder->pump, recorder->first_stage)
                       : buffers_drain(&recorder->buffers, recorder->first_stage));

    uint64_t gap_start = recorder->remapper.ended_gap_start;
    if (!gap_start || !recorder->counts_waits || !recorder->rewriter)
        return 0;
    TRY(rewriter_skip_waits(recorder->rewriter, gap_start));
    return recorder_begin_waits(recorder);
}

static int drain_until_stopped(struct recorder *recorder)
{
    while (!recorder_should_stop(recorder)) {
        int timeout_ms = recorder_patience_ms(recorder);
        TRY(end_delay_if_due(recorder, &timeout_ms));
        const int others[] = {recorder->workload.exit_fd, recorder->signal_fd, recorder->control.fd,
                              recorder->triggers.signal_fd, recorder->triggers.timer_fd};
        TRY(recorder_wait(recorder, others, COUNT_OF(others), timeout_ms));
        TRY(recorder_drain(recorder));
        TRY(recorder_serve_requests(recorder));
    }
    recorder->aux_areas.is_off = true;
    return counters_disable(&recorder->counters);
}

int recorder_report_omissions(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;

    TRY(cpu_watch_report(&recorder->cpu_watch, &options->target, &recorder->target,
                         options->notifier));
    return drop_watch_report(&recorder->drop_watch, options->notifier);
}

static int finish(struct recorder *recorder)
{
    struct record_tally *tally = &recorder->destination.total;

    if (recorder->pump)
        pump_stop(recorder->pump);
    TRY(recorder_gather(recorder));
    TRY(aux_areas_finish(&recorder->aux_areas));
    if (describes_at_the_end(recorder)) {
        struct stage *last_stage = &recorder->destination.stage;
        AUTO_TEXT struct text records = {0};

        TRY(attach_encode_existing(&records, &recorder->header, &recorder->target,
                                   recorder->options));
        TRY(last_stage->add(last_stage, records.bytes, records.size));
    }
    TRY(destination_finish(&recorder->destination));
    TRY(watcher_finish(recorder->watcher));
    tally->lost = MAX(tally->lost, recorder->losses.total);
    if (recorder->rewriter)
        rewriter_report(recorder->rewriter, recorder->options->notifier);
    losses_report(tally, &recorder->buffers, recorder->options->notifier);
    return recorder_report_omissions(recorder);
}

static int record(struct recorder *recorder)
{
    TRY(destination_start(&recorder->destination));
    TRY(drain_until_stopped(recorder));
    int result = finish(recorder);
    if (recorder->was_told_to_stop)
        control_answer(&recorder->control, result >= 0);
    return result;
}

int recorder_run(const struct record_options *options, char *const *command, int signal_fd,
                 struct record_result *result)
{
    CLEANUP(recorder_release)
    struct recorder recorder = recorder_for(options, signal_fd);

    *result = (struct record_result){0};
    if (!command[0] && !target_names_any(&options->target))
        return failure(EINVAL, "there is no command to record; put one after --, as in '-- sleep "
                               "1', or name what to record with -p or -a");
    TRY(recorder_prepare(&recorder, command));

    int outcome = workload_start(&recorder.workload);
    if (outcome < 0) {
        result->wait_status = recorder.workload.wait_status;
        return outcome;
    }
    outcome = record(&recorder);
    workload_end(&recorder.workload, signal_fd,
                 outcome < 0 || recorder.has_ended_by_itself ? 0 : SIGNAL_PATIENCE_MS);
    TRY(outcome);

    *result = (struct record_result){
        .wait_status = recorder.has_ended_by_itself ? 0 : recorder.workload.wait_status,
        .samples = recorder.destination.total.samples,
        .lost = recorder.destination.total.lost,
        .file_size = recorder.destination.total.bytes,
        .file_count = recorder.destination.total.files,
        .has_timestamps = recorder.destination.dumps.latest_stamp != 0,
    };
    return 0;
}
