/* Draining that prunes as it goes, and bringing the last stage up to date meanwhile. */
#include "record/recorder_state.h"

/* Takes all that the rings hold through all the stages. */
static int drain_fully(struct recorder *recorder)
{
    TRY(recorder_drain_rings(recorder));
    return stage_flush(recorder->first_stage);
}

int recorder_drain(struct recorder *recorder)
{
    TRY(recorder_drain_rings(recorder));
    if (recorder->options->is_live ||
        !backlog_wants_pruning(&recorder->destination.backlog, recorder->buffers.backward_size))
        return 0;
    TRY(destination_mark(&recorder->destination, false));
    TRY(drain_fully(recorder));
    return destination_prune(&recorder->destination);
}

static int catch_up(struct recorder *recorder)
{
    TRY(losses_add(recorder, &recorder->queue.stage));
    if (recorder->counts_waits)
        TRY(rewriter_add_cue(recorder->rewriter,
                             (struct off_cpu_cue){OFF_CPU_CUT, recorder_now(recorder)}));
    for (int i = 0; i < ROUNDS_HELD_BACK; i++)
        TRY(recorder_drain_rings(recorder));
    if (!recorder->rewriter)
        return 0;
    TRY(stage_flush(recorder->first_stage));
    return rewriter_sweep(recorder->rewriter);
}

int recorder_catch_up(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    int result = failure_restore(&recorder->thread.outcome) ?: catch_up(recorder);
    pthread_mutex_unlock(&recorder->lock);
    return result;
}

int recorder_gather(struct recorder *recorder)
{
    TRY(destination_mark(&recorder->destination, true));
    if (recorder->options->off_cpu)
        TRY(rewriter_add_cue(recorder->rewriter,
                             (struct off_cpu_cue){OFF_CPU_CUT, recorder->destination.marked_time}));
    TRY(drain_fully(recorder));
    TRY(jit_files_attach(recorder->destination.jit_files, &recorder->header,
                         recorder->options->notifier));
    return losses_add(recorder, &recorder->destination.stage);
}

int recorder_switch(struct recorder *recorder, const char *path)
{
    TRY(recorder_gather(recorder));
    destination_cut(&recorder->destination);
    TRY(drain_fully(recorder));
    return destination_switch(&recorder->destination, path);
}

/* Returns whether it worked. A snapshot that fails harms nothing, so recording goes on. */
static int answer_trigger(struct recorder *recorder)
{
    if (recorder->aux_areas.spec)
        return aux_areas_answer(&recorder->aux_areas);
    if (!recorder->destination.can_switch) {
        notify(recorder->options->notifier, "no snapshot: that needs --overwrite, --switch-output "
                                            "or --control, and a file as output, without --kcore");
        return false;
    }
    int result = recorder_switch(recorder, NULL);
    if (result >= 0 || recorder->keeping != KEEP_IN_MEMORY)
        return result < 0 ? result : true;
    notify(recorder->options->notifier, "no snapshot: %s", failure_message());
    return false;
}

/* Returns whether it worked. */
static int set_events(struct recorder *recorder, struct toggle toggle)
{
    int result = control_set_events(toggle, &recorder->specs, &recorder->counters,
                                    recorder->options->notifier);
    if (result <= 0)
        return result;

    vec_each(spec, &recorder->specs.list) {
        if (spec == recorder->aux_areas.spec && toggle_covers(toggle, spec))
            recorder->aux_areas.is_off = !toggle.enables;
        if (spec->is_off_cpu && toggle_covers(toggle, spec))
            TRY(toggle.enables ? recorder_begin_waits(recorder) : recorder_end_waits(recorder));
    }
    return true;
}

/* Returns whether it worked. */
static int obey(struct recorder *recorder, const char *command)
{
    struct toggle toggle;

    if (strcmp(command, "snapshot") == 0)
        return answer_trigger(recorder);
    if (strcmp(command, "ping") == 0)
        return true;
    if (toggle_parse(command, &toggle))
        return set_events(recorder, toggle);
    notify(recorder->options->notifier,
           "unknown command '%s'; use enable, disable, snapshot, stop or ping", command);
    return false;
}

int recorder_serve_requests(struct recorder *recorder)
{
    if (triggers_take(&recorder->triggers, recorder->destination.file.writer.size))
        TRY(answer_trigger(recorder));

    const char *command = control_next(&recorder->control);
    if (!command)
        return 0;
    /* That is answered once the last file is complete. */
    if ((recorder->was_told_to_stop = strcmp(command, "stop") == 0))
        return 0;
    int has_worked = obey(recorder, command);
    control_answer(&recorder->control, has_worked > 0);
    return has_worked;
}
