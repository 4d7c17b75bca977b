#include "base/sized.h"
#include "record/recorder_state.h"

#include <perk/recorder.h>

#include <stdio.h>

struct perk_recorder {
    struct record_options options;
    char pid[16];
    struct recorder *recorder;
};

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
        .is_embedded = true,
        .ring_size = ours.buffer_size,
        .target.pids = handle->pid,
        .flight = {.overwrite = true, .last = ours.last_ns, .names_each_snapshot = true},
    };
    return ours.events ? vec_push(&handle->options.events, ours.events) : 0;
}

int perk_recorder_start(const struct perk_recorder_options *options,
                        struct perk_recorder **recorder)
{
    static char *const no_command[] = {NULL};
    struct perk_recorder *handle = TRY_MEMORY(*recorder = mem_new(struct perk_recorder));

    int result = take_options(handle, options);
    if (result == 0)
        result = recorder_open(&handle->options, no_command, -1, &handle->recorder);
    if (result == 0)
        result = recorder_start(handle->recorder);
    if (result < 0)
        perk_recorder_stop(TAKE(*recorder));
    return result;
}

static int take_snapshot(struct recorder *recorder, const char *path,
                         struct perk_snapshot *snapshot)
{
    const struct destination *destination = &recorder->destination;
    const struct saved_failure *outcome = &recorder->thread.outcome;
    struct record_tally before = destination->total;
    uint64_t short_before = destination->short_windows;

    if (outcome->result < 0)
        return failure(-outcome->result, "recording has ended: %s", outcome->message);

    int result = recorder_switch(recorder, path);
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

    pthread_mutex_lock(&recorder->recorder->lock);
    int result = take_snapshot(recorder->recorder, path, &ours);
    pthread_mutex_unlock(&recorder->recorder->lock);
    return result < 0 || !snapshot ? result : sized_export(snapshot, &ours);
}

void perk_recorder_stop(struct perk_recorder *recorder)
{
    if (!recorder)
        return;
    if (recorder->recorder)
        recorder_free(recorder->recorder);
    vec_release(&recorder->options.events);
    free(recorder);
}
