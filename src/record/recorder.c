#include "record/recorder.h"

#include "base/clock.h"
#include "kernel/attaching.h"
#include "record/describe/existing.h"
#include "record/recorder_state.h"

#include <sys/eventfd.h>

enum {
    SIGNAL_PATIENCE_MS = 1000, /* for a command that has had a signal, before SIGTERM */
    CALL_ROUND_MS = 10, /* to wake for each call, and not just for slow ones, would cost more */
};

/* Files that are completed on the way cannot wait for the end. */
static bool describes_at_the_end(const struct recorder *recorder)
{
    return recorder->options->tail_synthesize && !recorder->destination.can_switch;
}

/* Enables the event that reports mappings and threads. */
static int start_tracking(const struct recorder *recorder)
{
    vec_each(counter, &recorder->counters.list) {
        if (recorder->specs.list.items[counter->event].attr.mmap)
            TRY(counter_set_enabled(counter->fd, true));
    }
    return 0;
}

/* What was there before the events were enabled. */
static int add_initial_state(struct recorder *recorder)
{
    const struct event *event = recorder->header.events.items[0];
    AUTO_TEXT struct text records = {0};
    bool samples_kernel = false;

    vec_each(listed, &recorder->header.events)
        samples_kernel |= !(*listed)->attr.exclude_kernel;
    if (samples_kernel) {
        TRY(kernel_maps_encode(&recorder->remapper.kernel, &records, event, "",
                               !recorder->options->no_build_ids, recorder->options->notifier));
        if (!recorder->options->no_earlier_bpf)
            bpf_programs_encode(&records, event);
    }
    if (!target_names_any(&recorder->options->target))
        encode_comm(&records, event, recorder->workload.pid, recorder->workload.pid, "perk-exec");
    else
        TRY(start_tracking(recorder));
    if (!describes_at_the_end(recorder))
        TRY(attach_encode_existing(recorder, &records));
    TRY(stage_add_text(recorder->first_stage, &records));
    return stage_flush(recorder->first_stage);
}

uint64_t recorder_now(const struct recorder *recorder)
{
    return clock_now(recorder->header.events.items[0]->attr.clockid);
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
    const struct target *target = result < 0 ? &recorder->target : &now;
    uint64_t time = recorder_now(recorder);
    TRY(rewriter_add_cue(recorder->rewriter, (struct off_cpu_cue){OFF_CPU_START, time}));
    vec_each(thread, &target->threads)
        TRY(rewriter_add_cue(recorder->rewriter,
                             (struct off_cpu_cue){OFF_CPU_GUESS, time, *thread}));
    return 0;
}

int recorder_end_waits(struct recorder *recorder)
{
    recorder->counts_waits = false;
    return rewriter_add_cue(recorder->rewriter,
                            (struct off_cpu_cue){OFF_CPU_STOP, recorder_now(recorder)});
}

static int enable_events(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;

    recorder->aux_areas.is_off = false;
    TRY(counters_set_enabled(&recorder->counters, true));
    if (options->off_cpu)
        TRY(recorder_begin_waits(recorder));
    if (options->no_inherit || target_is_whole_cpus(&options->target))
        return 0;
    attaching_let_forks_finish();
    return counters_set_enabled(&recorder->counters, true);
}

/* The events of a command start at its exec, unless there is a delay. */
static int start_sampling(struct recorder *recorder)
{
    uint64_t delay_ms = recorder->options->delay_ms;

    recorder->counts_waits = recorder->options->off_cpu && !delay_ms;
    if (delay_ms && delay_ms != RECORD_NO_START)
        recorder->enable_time = clock_now(CLOCK_MONOTONIC) + delay_ms * NS_PER_MS;
    if (!delay_ms && target_names_any(&recorder->options->target))
        return enable_events(recorder);
    return recorder->counts_waits
               ? rewriter_add_cue(recorder->rewriter,
                                  (struct off_cpu_cue){OFF_CPU_START, recorder_now(recorder)})
               : 0;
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

static int begin(struct recorder *recorder)
{
    if (recorder->options->threads || rewriter_is_needed(&recorder->specs))
        TRY(pump_start(&recorder->buffers, &recorder->pump_layout, &recorder->pump));
    TRY(add_initial_state(recorder));
    TRY(start_sampling(recorder));

    int result = workload_start(&recorder->workload);
    recorder->result.wait_status = recorder->workload.wait_status;
    TRY(result);
    if (!recorder->options->is_live)
        TRY(destination_start(&recorder->destination));
    recorder->is_sampling = true;
    return 0;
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

int recorder_drain_rings(struct recorder *recorder)
{
    TRY(recorder->pump ? pump_drain(recorder->pump, recorder->first_stage)
                       : buffers_drain(&recorder->buffers, recorder->first_stage));

    uint64_t gap_start = recorder->remapper.ended_gap_start;
    if (!gap_start || !recorder->counts_waits || !recorder->rewriter)
        return 0;
    TRY(rewriter_add_cue(recorder->rewriter, (struct off_cpu_cue){OFF_CPU_GAP, gap_start}));
    return recorder_begin_waits(recorder);
}

static bool should_stop(struct recorder *recorder)
{
    struct workload *workload = &recorder->workload;

    if (recorder->options->is_embedded)
        return recorder->thread.is_stopping;
    recorder->result.was_signalled = workload_pass_signals(workload, recorder->signal_fd);
    if (recorder->result.was_signalled || (workload->pid && workload_has_exited(workload)))
        return true;
    recorder->ends_command = recorder->thread.is_stopping || recorder->was_told_to_stop ||
                             is_full(recorder) || target_has_exited(&recorder->target) ||
                             (recorder->target.threads.count && recorder->buffers.have_hung_up);
    return recorder->ends_command;
}

/* How long to wait for the rings before draining them anyway. */
static int patience_ms(const struct recorder *recorder)
{
    if (recorder->triggers.has_event)
        return 0;

    int most_ms = watcher_patience_ms(recorder->watcher);
    if (recorder->options->flight.slower_than)
        most_ms = MIN(most_ms, CALL_ROUND_MS);
    return recorder->rewriter ? MIN(rewriter_round_ms(recorder->rewriter), most_ms) : most_ms;
}

/* Other threads may use the recorder meanwhile. */
static int wait_unlocked(struct recorder *recorder, int timeout_ms)
{
    const int others[] = {recorder->workload.exit_fd,  recorder->signal_fd,
                          recorder->control.fd,        recorder->triggers.signal_fd,
                          recorder->triggers.timer_fd, recorder->thread.stop_fd};

    pthread_mutex_unlock(&recorder->lock);
    int result = recorder->pump
                     ? pump_wait(recorder->pump, others, COUNT_OF(others), timeout_ms)
                     : buffers_wait(&recorder->buffers, others, COUNT_OF(others), timeout_ms);
    pthread_mutex_lock(&recorder->lock);
    return result;
}

static int drain_until_stopped(struct recorder *recorder)
{
    while (!should_stop(recorder)) {
        int timeout_ms = patience_ms(recorder);
        TRY(end_delay_if_due(recorder, &timeout_ms));
        TRY(wait_unlocked(recorder, timeout_ms));
        TRY(recorder_drain(recorder));
        TRY(recorder_serve_requests(recorder));
    }
    recorder->aux_areas.is_off = true;
    /* An end whose begin was disabled first could pass for that of a call that never ended. */
    vec_each(counter, &recorder->counters.list) {
        if (counter->fd >= 0 && recorder->specs.list.items[counter->event].begin_distance)
            TRY(counter_set_enabled(counter->fd, false));
    }
    return counters_set_enabled(&recorder->counters, false);
}

static void drive(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    failure_save(&recorder->thread.outcome, drain_until_stopped(recorder));
    pthread_mutex_unlock(&recorder->lock);
}

static void *drive_in_background(void *argument)
{
    struct recorder *recorder = argument;

    pthread_setname_np(pthread_self(), "perk-recorder");
    priority_raise();
    drive(recorder);
    if (recorder->options->is_live)
        eventfd_write(recorder->ended_fd, 1);
    return NULL;
}

int recorder_start(struct recorder *recorder)
{
    int result =
        begin(recorder) ?: background_start(&recorder->thread, drive_in_background, recorder);

    failure_save(&recorder->thread.outcome, result);
    return result;
}

static int finish_files(struct recorder *recorder)
{
    struct destination *destination = &recorder->destination;
    struct record_tally *tally = &destination->total;
    AUTO_TEXT struct text records = {0};

    TRY(recorder_gather(recorder));
    TRY(aux_areas_finish(&recorder->aux_areas));
    if (describes_at_the_end(recorder))
        TRY(attach_encode_existing(recorder, &records));
    TRY(stage_add_text(&destination->stage, &records));
    TRY(destination_finish(destination));
    tally->lost = MAX(tally->lost, recorder->total_lost);
    if (recorder->rewriter)
        rewriter_report(recorder->rewriter, recorder->options->notifier);
    runtimes_report(recorder->runtimes);
    losses_report(tally, &recorder->buffers, recorder->options->notifier);
    return 0;
}

static int finish(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;

    if (recorder->pump)
        pump_stop(recorder->pump);
    TRY(runtimes_end_recording(recorder->runtimes));
    if (!options->is_live)
        TRY(finish_files(recorder));
    else if (recorder->counts_waits)
        TRY(recorder_end_waits(recorder));
    TRY(cpu_watch_report(&recorder->cpu_watch, &options->target, &recorder->target,
                         options->notifier));
    return watcher_finish(recorder->watcher);
}

void recorder_end_command(struct recorder *recorder, unsigned patience_ms)
{
    if (recorder->workload.pid && recorder->workload.gate < 0)
        workload_end(&recorder->workload, recorder->signal_fd, patience_ms);
}

static void sum_up(struct recorder *recorder)
{
    const struct destination *destination = &recorder->destination;
    struct record_result *result = &recorder->result;

    result->wait_status = recorder->ends_command ? 0 : recorder->workload.wait_status;
    result->samples = destination->total.samples;
    result->lost = destination->total.lost;
    result->file_size = destination->total.bytes;
    result->file_count = destination->total.files;
    result->has_timestamps = destination->dumps.latest_stamp != 0;
}

int recorder_stop(struct recorder *recorder, struct record_result *result)
{
    struct saved_failure *outcome = &recorder->thread.outcome;

    background_stop(&recorder->thread);
    if (recorder->is_sampling && outcome->result == 0) {
        failure_save(outcome, finish(recorder));
        if (recorder->was_told_to_stop)
            control_answer(&recorder->control, outcome->result == 0);
    }
    recorder->is_sampling = false;

    bool is_patient = recorder->result.was_signalled && outcome->result == 0;
    recorder_end_command(recorder, is_patient ? SIGNAL_PATIENCE_MS : 0);
    if (outcome->result == 0)
        sum_up(recorder);
    failure_save(outcome, on_file_finish(&recorder->destination.on_file, recorder->signal_fd));
    *result = recorder->result;
    return failure_restore(outcome);
}

int recorder_run(const struct record_options *options, char *const *command, int signal_fd,
                 struct record_result *result)
{
    AUTO(recorder) struct recorder *recorder = NULL;

    *result = (struct record_result){0};
    TRY(recorder_open(options, command, signal_fd, &recorder));
    failure_save(&recorder->thread.outcome, begin(recorder));
    if (recorder->is_sampling)
        drive(recorder);
    return recorder_stop(recorder, result);
}
