/* Opens a recorder's events, and connects its stages from the last to the first. */
#include "format/attr_text.h"
#include "kernel/capturer.h"
#include "record/describe/describe.h"
#include "record/recorder_state.h"
#include "record/sampling.h"
#include "record/trace/trace.h"

#include <sys/eventfd.h>
#include <sys/resource.h>

enum {
    LIVE_BACKLOG_LIMIT = 64 << 20
};

static int attach_capturer(struct recorder *recorder, struct capturer *capturer)
{
    vec_each(counter, &recorder->counters.list)
        if (counter->fd >= 0 && recorder->specs.list.items[counter->event].takes_captures)
            TRY(capturer_connect(capturer, counter->cpu, counter->fd));
    vec_each(thread, &recorder->target.threads)
        TRY(capturer_follow(capturer, thread->tid));
    return target_names_any(&recorder->options->target)
               ? 0
               : capturer_follow(capturer, recorder->workload.pid);
}

static int plan_events(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;

    int result = options->threads ? pump_layout_parse(&recorder->pump_layout, options->threads) : 0;
    if (result < 0)
        return failure_context(result, "--threads");
    policy_read(&recorder->policy);
    TRY(sampling_plan(options, &recorder->policy, &recorder->specs));
    TRY(flight_plan(&options->flight, rewriter_is_needed(&recorder->specs), &recorder->specs,
                    &recorder->keeping));
    return target_resolve(&recorder->target, &options->target);
}

int recorder_check(const struct record_options *options)
{
    struct recorder recorder = {options};
    int result = plan_events(&recorder);

    pump_layout_release(&recorder.pump_layout);
    target_release(&recorder.target);
    event_specs_release(&recorder.specs);
    return result;
}

static int open_events(struct recorder *recorder, char *const *command)
{
    const struct record_options *options = recorder->options;

    TRY(plan_events(recorder));
    TRY(side_band_event_add_stand_ins(&recorder->specs, recorder->target.threads.count));
    TRY(stack_copies_fit(&recorder->specs, options, &recorder->policy));
    TRY(runtimes_open(options, &recorder->specs, command[0], &recorder->runtimes));
    TRY(workload_prepare_in(&recorder->workload, command,
                            runtimes_environment(recorder->runtimes)));
    if (options->leaves_session)
        setsid();
    if (!options->is_embedded)
        recorder->priority = priority_raise();
    if (options->real_time_priority)
        TRY(priority_make_real_time((int)options->real_time_priority));
    TRY(cpu_watch_start(&recorder->cpu_watch));
    TRY(attach_open(recorder));
    TRY(runtimes_see_events(recorder->runtimes, &recorder->specs, &recorder->counters));
    if (options->capturer)
        TRY(attach_capturer(recorder, options->capturer));
    recorder->buffers.marks_gaps = options->marks_gaps;
    return buffers_map(&recorder->buffers, &recorder->counters, &recorder->specs,
                       options->ring_size, options->flight.last, &recorder->policy);
}

static int note_events(const struct recorder *recorder)
{
    const struct notifier *notifier = recorder->options->notifier;

    vec_each(event, &recorder->header.events) {
        AUTO_TEXT struct text settings = {0};

        attr_describe(*event, ": ", false, &settings);
        TRY(text_status(&settings));
        notify(notifier, "%s: %s", (*event)->name, text_string(&settings));
    }
    notify(notifier, "each CPU has a buffer of %zu KiB", recorder->buffers.forward_size >> 10);
    return 0;
}

static int connect_stages(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    struct header *header = &recorder->header;
    struct stage **first = &recorder->first_stage;
    struct held_files *held = options->is_live ? &recorder->held : NULL;

    *first = options->is_live ? &recorder->queue.stage : &recorder->destination.stage;
    TRY(describe_events(header, &recorder->specs, &recorder->counters));
    if (options->is_verbose)
        TRY(note_events(recorder));
    /* A live session can unwind for itself, which saves encoding each sample again. */
    if (options->is_live ? options->off_cpu || runtimes_rewrite_stacks(recorder->runtimes)
                         : rewriter_is_needed(&recorder->specs))
        TRY(rewriter_insert(&recorder->specs, header, held, recorder->runtimes, options->notifier,
                            first, &recorder->rewriter));
    TRY(aux_areas_open(&recorder->aux_areas, &recorder->specs, options, &recorder->policy,
                       &recorder->buffers, header, first));
    TRY(triggers_open(&recorder->triggers, &options->flight, &recorder->specs, &recorder->counters,
                      first));

    const struct watcher_options watching = {
        .held = held,
        .only_sampled =
            !held && target_is_whole_cpus(&options->target) && recorder->keeping == KEEP_ON_DISK,
        .serves_unwinder = recorder->rewriter,
    };
    TRY(watcher_insert(options, watching, header, first, &recorder->watcher));
    runtimes_insert(recorder->runtimes, watcher_jit_files(recorder->watcher), first);
    remapper_insert(&recorder->remapper, header, options->notifier, first);
    return describe_recording(header, options->command_line);
}

static int open_destination(struct recorder *recorder)
{
    struct destination *destination = &recorder->destination;

    TRY(destination_open(destination, recorder->options, &recorder->header, &recorder->buffers,
                         recorder->keeping));
    if (recorder->options->flight.on_file)
        TRY(on_file_start(&destination->on_file, recorder->options, recorder->priority));
    destination->jit_files = watcher_jit_files(recorder->watcher);
    if (destination->file.output.is_stdout)
        recorder->workload.streams = STREAMS_OUTPUT_TO_STDERR;
    /* Only now, since opening events changes the kernel's code. */
    if (recorder->options->saves_kcore)
        TRY(kcore_save(&destination->file.output));
    return aux_areas_begin(&recorder->aux_areas, &destination->file.writer);
}

static int open_outlet(struct recorder *recorder)
{
    struct rlimit files = {0};

    if (trace_setup_find(&recorder->specs) || recorder->buffers.mirrors.count)
        return failure(ENOTSUP, "traces and events that overwrite cannot be shown live; use "
                                "'perk record'");
    recorder->ended_fd = eventfd(0, EFD_CLOEXEC);
    if (recorder->ended_fd < 0)
        return failure_errno("cannot start sampling");

    /* Only now, so that the command has the limit that it would have had. */
    policy_raise_file_limit();
    getrlimit(RLIMIT_NOFILE, &files);
    recorder->held.limit =
        (files.rlim_cur - MIN(files.rlim_cur, recorder->counters.list.count)) / 2;
    return 0;
}

int recorder_open(const struct record_options *options, char *const *command, int signal_fd,
                  struct recorder **recorder)
{
    if (!command[0] && !target_names_any(&options->target))
        return failure(EINVAL, "there is no command to record; put one after --, as in '-- sleep "
                               "1', or name what to record with -p or -a");
    AUTO(recorder) struct recorder *made = TRY_MEMORY(mem_new(struct recorder));

    made->options = options;
    made->signal_fd = signal_fd;
    made->thread.stop_fd = made->ended_fd = -1;
    made->triggers = TRIGGERS_NONE;
    made->control = CONTROL_NONE;
    pthread_mutex_init(&made->lock, NULL);
    round_queue_init(&made->queue, LIVE_BACKLOG_LIMIT);
    held_files_init(&made->held, 0);

    int result =
        options->flight.control ? control_open(&made->control, options->flight.control) : 0;
    if (result < 0)
        return failure_context(result, "--control");
    TRY(open_events(made, command));
    if (options->keeps_command_off_terminal)
        made->workload.streams = STREAMS_OFF_TERMINAL;
    if (options->is_live)
        TRY(open_outlet(made));
    TRY(connect_stages(made));
    if (!options->is_live)
        TRY(open_destination(made));
    *recorder = TAKE(made);
    return 0;
}

struct live_outlet recorder_outlet(struct recorder *recorder)
{
    return (struct live_outlet){&recorder->header, &recorder->queue.records, &recorder->held,
                                recorder->ended_fd};
}

void recorder_free(struct recorder *recorder)
{
    record_queue_close(&recorder->queue.records); /* or the thread could wait for room */
    background_stop(&recorder->thread);
    recorder_end_command(recorder, 0);
    if (recorder->pump)
        pump_free(recorder->pump);
    pump_layout_release(&recorder->pump_layout);
    if (recorder->rewriter)
        rewriter_free(recorder->rewriter);
    runtimes_free(recorder->runtimes);
    if (recorder->watcher)
        watcher_free(recorder->watcher);
    remapper_release(&recorder->remapper);
    cpu_watch_release(&recorder->cpu_watch);
    control_release(&recorder->control);
    triggers_release(&recorder->triggers);
    destination_release(&recorder->destination);
    round_queue_release(&recorder->queue);
    held_files_release(&recorder->held);
    header_release(&recorder->header);
    map_release(&recorder->losses);
    aux_areas_release(&recorder->aux_areas);
    buffers_release(&recorder->buffers);
    counters_release(&recorder->counters);
    target_release(&recorder->target);
    workload_release(&recorder->workload);
    event_specs_release(&recorder->specs);
    priority_restore(&recorder->priority);
    close_variable(&recorder->ended_fd);
    pthread_mutex_destroy(&recorder->lock);
    free(recorder);
}
