#include "base/pool.h"
#include "base/sized.h"
#include "record/recorder_state.h"

#include <perk/recorder.h>

#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>

struct perk_recorder {
    struct record_options options;
    char pid[16];
    int stop_fd;
    atomic_bool is_stopping;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* for the rest; waiting for the rings needs none */
    struct recorder recorder;
    int result; /* of the thread, which ends at its first failure */
    char message[FAILURE_MESSAGE_SIZE];
};

static void *keep_draining(void *argument)
{
    struct perk_recorder *handle = argument;
    int timeout_ms = 0;

    pthread_setname_np(pthread_self(), "perk-recorder");
    priority_raise();
    for (int result = 0; result >= 0 && !handle->is_stopping;) {
        result = recorder_wait(&handle->recorder, &handle->stop_fd, 1, timeout_ms);

        pthread_mutex_lock(&handle->lock);
        if (result >= 0)
            result = recorder_drain(&handle->recorder);
        if ((handle->result = result) < 0)
            snprintf(handle->message, sizeof(handle->message), "%s", failure_message());
        timeout_ms = recorder_patience_ms(&handle->recorder);
        pthread_mutex_unlock(&handle->lock);
    }
    return NULL;
}

static int take_options(struct perk_recorder *handle, const struct perk_recorder_options *theirs)
{
    static const enum call_graph modes[] = {
        [PERK_STACKS_NONE] = CALL_GRAPH_NONE,
        [PERK_STACKS_FRAME_POINTERS] = CALL_GRAPH_FRAME_POINTERS,
        [PERK_STACKS_UNWOUND] = CALL_GRAPH_AUTO,
    };
    struct perk_recorder_options ours = {0};

    if (theirs)
        TRY(sized_import(&ours, theirs));
    if (ours.stacks >= COUNT_OF(modes) || ours.flags & ~(uint64_t)PERK_RECORDER_OFF_CPU)
        return failure(EINVAL, "the recorder's stacks or flags are unknown to this library");
    if (ours.buffer_size > MAX_RING_SIZE)
        return failure(ERANGE, "a buffer can be at most 4 GiB");

    snprintf(handle->pid, sizeof(handle->pid), "%d", getpid());
    handle->options = (struct record_options){
        .frequency = ours.frequency,
        .call_graph = modes[ours.stacks],
        .off_cpu = ours.flags & PERK_RECORDER_OFF_CPU,
        .no_store = true,
        .ring_size = ours.buffer_size,
        .target.pids = handle->pid,
        .flight = {.overwrite = true, .last = ours.last_ns, .names_each_snapshot = true},
    };
    return ours.events ? vec_push(&handle->options.events, ours.events) : 0;
}

static int start(struct perk_recorder *handle, const struct perk_recorder_options *options)
{
    if ((handle->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return failure_errno("cannot start the recorder");
    TRY(take_options(handle, options));
    TRY(recorder_prepare(&handle->recorder, (char *const[]){NULL}));
    TRY(thread_start(&handle->thread, keep_draining, handle));
    handle->has_thread = true;
    return 0;
}

int perk_recorder_start(const struct perk_recorder_options *options,
                        struct perk_recorder **recorder)
{
    struct perk_recorder *handle = mem_new(struct perk_recorder);

    *recorder = NULL;
    if (!handle)
        return -ENOMEM;
    pthread_mutex_init(&handle->lock, NULL);
    handle->recorder = recorder_for(&handle->options, -1);
    handle->recorder.is_embedded = true;

    int result = start(handle, options);
    if (result < 0)
        perk_recorder_stop(handle);
    else
        *recorder = handle;
    return result;
}

static int take_snapshot(struct perk_recorder *handle, const char *path,
                         struct perk_snapshot *snapshot)
{
    const struct destination *destination = &handle->recorder.destination;
    struct record_tally before = destination->total;
    uint64_t short_before = destination->short_windows;

    if (handle->result < 0)
        return failure(-handle->result, "recording has ended: %s", handle->message);

    int result = recorder_switch(&handle->recorder, path);
    if (result <= 0)
        return result ?: failure(ENODATA, "there is no sample to write to %s", path);
    snapshot->samples = destination->total.samples - before.samples;
    snapshot->lost = destination->total.lost - before.lost;
    snapshot->flags = destination->short_windows > short_before ? PERK_SNAPSHOT_SHORT : 0;
    return 0;
}

int perk_recorder_snapshot(struct perk_recorder *recorder, const char *path,
                           struct perk_snapshot *snapshot)
{
    struct perk_snapshot ours = {sizeof(ours)};

    if (!path)
        return failure(EINVAL, "a snapshot needs a path");
    if (snapshot)
        TRY(sized_export(snapshot, &ours));

    pthread_mutex_lock(&recorder->lock);
    int result = take_snapshot(recorder, path, &ours);
    pthread_mutex_unlock(&recorder->lock);
    return result < 0 || !snapshot ? result : sized_export(snapshot, &ours);
}

void perk_recorder_stop(struct perk_recorder *recorder)
{
    if (!recorder)
        return;
    if (recorder->has_thread) {
        recorder->is_stopping = true;
        eventfd_write(recorder->stop_fd, 1);
        pthread_join(recorder->thread, NULL);
    }
    recorder_release(&recorder->recorder);
    vec_release(&recorder->options.events);
    close_variable(&recorder->stop_fd);
    pthread_mutex_destroy(&recorder->lock);
    free(recorder);
}
