#include "record/recorder.h"

#include "kernel/hooks.h"
#include "record/describe.h"
#include "record/kernel_maps.h"
#include "record/losses.h"
#include "record/sampling.h"
#include "record/workload.h"

enum {
    DRAIN_INTERVAL_MS = 400, /* when no ring gets half full sooner */
    SIGNAL_PATIENCE_MS = 1000,
};

struct recorder {
    const struct record_options *options;
    int signal_fd;
    struct policy policy;
    struct event_specs specs;
    struct workload workload;
    struct counters counters;
    struct buffers buffers;
    struct losses losses;
    struct header header; /* of what reaches the destination */
    struct stage *first_stage;
    struct destination destination;
};

static void recorder_release(struct recorder *recorder)
{
    destination_release(&recorder->destination);
    header_release(&recorder->header);
    losses_release(&recorder->losses);
    buffers_release(&recorder->buffers);
    counters_release(&recorder->counters);
    workload_release(&recorder->workload);
    event_specs_release(&recorder->specs);
}

static int open_events(struct recorder *recorder, char *const *command)
{
    const struct record_options *options = recorder->options;
    AUTO_CPU_LIST struct cpu_list cpus = {0};

    policy_read(&recorder->policy);
    TRY(sampling_plan(options, &recorder->policy, &recorder->specs));
    TRY(cpu_list_online(&cpus));
    TRY(workload_prepare(&recorder->workload, command));
    TRY(counters_open(&recorder->counters, &recorder->specs,
                      (struct counter_target){recorder->workload.pid, &cpus}, &recorder->policy,
                      options->notifier));
    return buffers_map(&recorder->buffers, &recorder->counters, &recorder->specs,
                       options->ring_size, &recorder->policy);
}

/* A stage that rewrites records goes in front of the destination, and changes the header to suit.
 */
static int connect_stages(struct recorder *recorder)
{
    recorder->first_stage = &recorder->destination.stage;
    return describe_events(&recorder->header, &recorder->specs, &recorder->counters);
}

static bool samples_kernel(const struct header *header)
{
    vec_each(event, &header->events) {
        if (!(*event)->attr.exclude_kernel)
            return true;
    }
    return false;
}

/* What was there before the events were enabled. */
static int add_initial_state(struct recorder *recorder)
{
    const struct event *event = recorder->header.events.items[0];
    AUTO_TEXT struct text records = {0};

    if (samples_kernel(&recorder->header))
        TRY(kernel_maps_encode(&records, event, "/proc", recorder->options->notifier));
    encode_comm(&records, event, recorder->workload.pid, "perk-exec");
    TRY(text_status(&records));
    TRY(recorder->first_stage->add(recorder->first_stage, records.bytes, records.size));
    return recorder->first_stage->flush(recorder->first_stage);
}

/* Everything that can fail without a trace: the command has not run, and no file is replaced. */
static int prepare(struct recorder *recorder, char *const *command)
{
    TRY(open_events(recorder, command));
    TRY(connect_stages(recorder));
    TRY(describe_recording(&recorder->header, recorder->options->command_line));
    TRY(destination_open(&recorder->destination, recorder->options, &recorder->header));
    recorder->workload.prints_to_stderr = recorder->destination.file.output.is_stdout;
    return add_initial_state(recorder);
}

static bool should_stop(struct recorder *recorder)
{
    return workload_pass_signals(&recorder->workload, recorder->signal_fd) ||
           workload_has_exited(&recorder->workload);
}

static int drain_until_stopped(struct recorder *recorder)
{
    const int others[] = {recorder->workload.exit_fd, recorder->signal_fd};

    while (!should_stop(recorder)) {
        TRY(buffers_wait(&recorder->buffers, others, COUNT_OF(others), DRAIN_INTERVAL_MS));
        TRY(buffers_drain(&recorder->buffers, recorder->first_stage));
    }
    return counters_disable(&recorder->counters);
}

static int finish(struct recorder *recorder)
{
    struct tally *tally = &recorder->destination.total;
    AUTO_TEXT struct text records = {0};

    TRY(buffers_drain(&recorder->buffers, recorder->first_stage));
    TRY(recorder->first_stage->flush(recorder->first_stage));
    TRY(losses_encode(&recorder->losses, &recorder->counters, &recorder->header, &records));
    TRY(destination_finish(&recorder->destination, &records));
    tally->lost = MAX(tally->lost, recorder->losses.total);
    losses_report(tally, &recorder->buffers, recorder->options->notifier);
    return 0;
}

static int record(struct recorder *recorder)
{
    TRY(destination_start(&recorder->destination));
    TRY(drain_until_stopped(recorder));
    return finish(recorder);
}

int recorder_run(const struct record_options *options, char *const *command, int signal_fd,
                 struct record_result *result)
{
    CLEANUP(recorder_release)
    struct recorder recorder = {.options = options, .signal_fd = signal_fd};

    *result = (struct record_result){0};
    if (!command[0])
        return failure(EINVAL,
                       "there is no command to record; put one after --, as in '-- sleep 1'");
    TRY(prepare(&recorder, command));

    int outcome = workload_start(&recorder.workload);
    if (outcome < 0) {
        result->wait_status = recorder.workload.wait_status;
        return outcome;
    }
    outcome = record(&recorder);
    workload_end(&recorder.workload, signal_fd, outcome < 0 ? 0 : SIGNAL_PATIENCE_MS);
    TRY(outcome);

    *result = (struct record_result){
        .wait_status = recorder.workload.wait_status,
        .samples = recorder.destination.total.samples,
        .lost = recorder.destination.total.lost,
        .file_size = recorder.destination.total.bytes,
    };
    return 0;
}
