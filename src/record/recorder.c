#include "record/recorder.h"

#include "kernel/hooks.h"
#include "record/buffers.h"
#include "record/host.h"
#include "record/kernel_maps.h"
#include "record/output.h"
#include "record/sampling.h"
#include "record/tracing_data.h"
#include "record/workload.h"

#include <inttypes.h>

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
    struct build_ids build_ids;
    struct header header;
    struct output output;
    struct writer writer;
};

static void recorder_release(struct recorder *recorder)
{
    writer_release(&recorder->writer);
    output_release(&recorder->output);
    header_release(&recorder->header);
    build_ids_release(&recorder->build_ids);
    buffers_release(&recorder->buffers);
    counters_release(&recorder->counters);
    workload_release(&recorder->workload);
    event_specs_release(&recorder->specs);
}

static int describe_groups(const struct event_specs *specs, struct header *header)
{
    AUTO_TEXT struct text section = {0};
    uint32_t count = 0;

    encode_u32(&section, count);
    for (size_t leader = 0, size; leader < specs->list.count; leader += size) {
        const char *name = specs->list.items[leader].group_name;
        if ((size = event_specs_group_size(specs, leader)) == 1)
            continue;
        encode_string(&section, name ? name : "{anon_group}");
        encode_u32(&section, leader);
        encode_u32(&section, size);
        count++;
    }
    TRY(text_status(&section));
    memcpy(section.bytes, &count, sizeof(count));
    return count ? store_feature(header, FEATURE_GROUP_DESC, &section) : 0;
}

static int describe_events(struct recorder *recorder)
{
    vec_each(spec, &recorder->specs.list) {
        struct event *event;
        TRY(header_add_event(&recorder->header, &spec->attr, spec->attr.size, &event));
        TRY(event_set_name(event, spec->name));
        for (size_t cpu = 0; cpu < recorder->counters.cpu_count; cpu++) {
            const struct counter *counter = counters_at(&recorder->counters, event->index, cpu);
            if (counter->fd >= 0)
                TRY(header_add_id(&recorder->header, event, counter->id));
        }
    }
    TRY(describe_groups(&recorder->specs, &recorder->header));
    return tracing_data_store(&recorder->specs, &recorder->header);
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
static int write_initial_state(struct recorder *recorder)
{
    const struct event *event = recorder->header.events.items[0];
    AUTO_TEXT struct text records = {0};

    if (samples_kernel(&recorder->header))
        TRY(kernel_maps_encode(&records, event, "/proc", recorder->options->notifier));
    encode_comm(&records, event, recorder->workload.pid, "perk-exec");
    TRY(text_status(&records));
    TRY(writer_add(&recorder->writer, records.bytes, records.size));
    return writer_flush(&recorder->writer);
}

/* The features go in now, so that a recording that is interrupted has them too. */
static int begin_writing(struct recorder *recorder, const char *path)
{
    const struct record_options *options = recorder->options;
    const struct output *output = &recorder->output;
    struct header *header = &recorder->header;
    AUTO_TEXT struct text section = {0};

    encode_event_descriptions(&section, header);
    TRY(store_feature(header, FEATURE_EVENT_DESC, &section));
    if (options->command_line)
        encode_command_line(&section, options->command_line);
    TRY(store_feature(header, FEATURE_CMDLINE, &section));
    if (!options->no_build_ids)
        TRY(build_ids_store(&recorder->build_ids, header));
    TRY(host_describe(header));

    const struct writer_options writing = {output->fd, output->is_stdout ? "standard output" : path,
                                           output->is_stream, options->compression_level,
                                           options->notifier};
    recorder->workload.prints_to_stderr = output->is_stdout;
    return writer_begin(&recorder->writer, &writing, header);
}

/* Everything that can fail without a trace: the command has not run, and no file is replaced. */
static int prepare(struct recorder *recorder, char *const *command)
{
    const struct record_options *options = recorder->options;
    const char *path = options->output ? options->output : RECORD_DEFAULT_OUTPUT;
    AUTO_CPU_LIST struct cpu_list cpus = {0};

    policy_read(&recorder->policy);
    TRY(sampling_plan(options, &recorder->policy, &recorder->specs));
    TRY(cpu_list_online(&cpus));
    TRY(workload_prepare(&recorder->workload, command));
    TRY(output_open(&recorder->output, path));
    TRY(counters_open(&recorder->counters, &recorder->specs,
                      (struct counter_target){recorder->workload.pid, &cpus}, &recorder->policy,
                      options->notifier));
    TRY(buffers_map(&recorder->buffers, &recorder->counters, &recorder->specs, options->ring_size,
                    &recorder->policy));
    TRY(describe_events(recorder));
    TRY(begin_writing(recorder, path));
    return write_initial_state(recorder);
}

static int drain_until_stopped(struct recorder *recorder)
{
    size_t ring_count = recorder->buffers.count;
    AUTO_FREE struct pollfd *fds = mem_zeroed(ring_count + 2, sizeof(*fds));
    if (!fds)
        return -ENOMEM;

    for (size_t cpu = 0; cpu < ring_count; cpu++)
        fds[cpu] = (struct pollfd){counters_first_fd(&recorder->counters, cpu), POLLIN};
    fds[ring_count] = (struct pollfd){recorder->workload.exit_fd, POLLIN};
    fds[ring_count + 1] = (struct pollfd){recorder->signal_fd, POLLIN};

    while (!workload_pass_signals(&recorder->workload, recorder->signal_fd) &&
           !workload_has_exited(&recorder->workload)) {
        int result = KERNEL_CALL(poll, fds, ring_count + 2, DRAIN_INTERVAL_MS);
        if (result < 0 && result != -EINTR)
            return kernel_failure(result, "wait for samples");
        TRY(buffers_drain(&recorder->buffers, &recorder->writer, &recorder->build_ids));

        /* An event whose tasks have all gone would wake every poll. */
        for (size_t cpu = 0; cpu < ring_count; cpu++) {
            if (fds[cpu].revents & (POLLHUP | POLLERR))
                fds[cpu].fd = -1;
        }
    }
    TRY(counters_disable(&recorder->counters));
    return buffers_drain(&recorder->buffers, &recorder->writer, &recorder->build_ids);
}

/* A ring reports a loss only with its next record, so the last loss shows only in the counters. */
static int write_losses(struct recorder *recorder)
{
    AUTO_TEXT struct text records = {0};
    uint64_t total = 0;

    for (size_t i = 0; i < recorder->counters.list.count; i++) {
        const struct counter *counter = &recorder->counters.list.items[i];
        const struct event *event = recorder->header.events.items[i / recorder->counters.cpu_count];
        uint64_t lost = 0;
        if (counter->fd >= 0 && event->attr.read_format & PERF_FORMAT_LOST)
            TRY(counter_read_lost(counter, &lost));
        if (lost)
            encode_lost_samples(&records, event, counter->id, lost);
        total += lost;
    }
    recorder->buffers.tally.lost = MAX(recorder->buffers.tally.lost, total);
    TRY(text_status(&records));
    return writer_add(&recorder->writer, records.bytes, records.size);
}

static int add_last_features(struct recorder *recorder)
{
    const struct tally *tally = &recorder->buffers.tally;
    struct header *header = &recorder->header;
    AUTO_TEXT struct text section = {0};

    encode_u64(&section, tally->first_time);
    encode_u64(&section, tally->last_time);
    TRY(store_feature(header, FEATURE_SAMPLE_TIME, &section));
    return recorder->options->no_build_ids ? 0 : build_ids_store(&recorder->build_ids, header);
}

static void report_gaps(const struct recorder *recorder)
{
    const struct notifier *notifier = recorder->options->notifier;
    const struct buffers *buffers = &recorder->buffers;
    const struct tally *tally = &buffers->tally;

    if (tally->lost && !buffers_may_have_filled(buffers))
        notify(notifier,
               "the kernel dropped %" PRIu64 " of %" PRIu64
               " samples although the buffers had room; sample less often with -F or -c",
               tally->lost, tally->lost + tally->samples);
    else if (tally->lost)
        notify(notifier,
               "lost %" PRIu64 " of %" PRIu64
               " samples (%.2f%%) to full buffers; %suse -m %zuK, or sample less often",
               tally->lost, tally->lost + tally->samples,
               100.0 * (double)tally->lost / (double)(tally->lost + tally->samples),
               buffers->was_shrunk ? "raise 'ulimit -l' and " : "",
               4 * buffers->rings[0].size / 1024);
    if (tally->throttles)
        notify(notifier,
               "the kernel paused sampling %" PRIu64 " times to stay within "
               "kernel.perf_event_max_sample_rate; sample less often with -F or -c",
               tally->throttles);
}

static int record(struct recorder *recorder)
{
    TRY(output_install(&recorder->output));
    TRY(drain_until_stopped(recorder));
    TRY(write_losses(recorder));
    TRY(add_last_features(recorder));
    TRY(writer_finish(&recorder->writer));
    report_gaps(recorder);
    return 0;
}

int recorder_run(const struct record_options *options, char *const *command, int signal_fd,
                 struct record_result *result)
{
    CLEANUP(recorder_release)
    struct recorder recorder = {.options = options, .signal_fd = signal_fd};

    build_ids_init(&recorder.build_ids);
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
        .samples = recorder.buffers.tally.samples,
        .lost = recorder.buffers.tally.lost,
        .file_size = recorder.writer.size,
    };
    return 0;
}
