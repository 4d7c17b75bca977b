/* A live session runs on the command's own thread, and a second one starts and ends its input. */
#include "cli/watching.h"

#include "base/background.h"
#include "cli/console.h"
#include "format/record_queue.h"

#include <poll.h>

const struct flag watch_input_flags[] = {
    {'i', "input", VALUE_REQUIRED, "FILE", store_sole_input,
     offsetof(struct session_options, input), INPUT_HELP},
    {'f', "force", VALUE_NONE, NULL, store_bool,
     offsetof(struct session_options, trusts_other_owners), FORCE_HELP},
    {0},
};

const struct flag watch_ring_flags[] = {
    {'m', "mmap-pages", VALUE_REQUIRED, "SIZE", store_ring_sizes, 0,
     "buffer for each CPU, in pages or as in 64M"},
    {0},
};

int watch_choose_source(const struct record_options *record, struct session_options *reading,
                        char *const *command, const char *output)
{
    if (!command[0] && !target_names_any(&record->target))
        reading->input = reading->input ?: input_default();
    if (!reading->input)
        return 0;

    const char *flag =
        flags_first_given((const struct given_flag[]){{record->filters.count, "--filter"},
                                                      {record->call_graph, "--call-graph"},
                                                      {record->ring_size, "-m"},
                                                      {0}});
    if (flag)
        return failure(EINVAL, "%s is for a command or a target, and not for a recording", flag);
    return output ? input_list_check_output(&(struct input_list){.paths = {&reading->input, 1}},
                                            output)
                  : 0;
}

int watch_dump(const struct record_options *record, const struct session_options *reading,
               char *const *command)
{
    if (command[0] || target_names_any(&record->target))
        return failure(EINVAL, "-D prints a recording, so it takes no command and no target");
    return input_dump(reading);
}

struct watch {
    struct recorder *recorder;
    struct live_outlet outlet;
    struct background thread;
    struct record_result end;
};

static int record_until_ended(struct watch *watch)
{
    struct pollfd ends[] = {{watch->outlet.ended_fd, POLLIN}, {watch->thread.stop_fd, POLLIN}};

    TRY(recorder_start(watch->recorder));
    if (TEMP_FAILURE_RETRY(poll(ends, COUNT_OF(ends), -1)) < 0)
        return failure_errno("cannot wait for the end of the recording");
    return recorder_catch_up(watch->recorder);
}

static void *supervise(void *argument)
{
    struct watch *watch = argument;
    struct saved_failure *outcome = &watch->thread.outcome;

    /* What refuses to run then does so before the command has started. */
    if (!record_queue_wait_until_read(watch->outlet.queue))
        return NULL;
    failure_save(outcome, record_until_ended(watch));
    failure_save(outcome, recorder_stop(watch->recorder, &watch->end));
    if (outcome->result < 0)
        watch->outlet.queue->has_failed = true;
    record_queue_close(watch->outlet.queue);
    return NULL;
}

static int use_to_the_end(struct session *session, session_user *use, void *context)
{
    int result = use(session, context);
    return result == -ECANCELED ? 0 : result;
}

static int use_live(struct watch *watch, struct session_options *reading, session_user *use,
                    void *context)
{
    AUTO(session) struct session *session = NULL;

    watch->outlet = recorder_outlet(watch->recorder);
    record_queue_allow_spill(watch->outlet.queue);
    reading->symbols.held = watch->outlet.held;
    TRY(plugins_prepare(&reading->plugins, &console_stdout));
    TRY(session_open_live(reading, watch->outlet.header, watch->outlet.queue, &session));
    TRY(background_start(&watch->thread, supervise, watch));

    int result = use_to_the_end(session, use, context);
    record_queue_close(watch->outlet.queue);
    background_stop(&watch->thread);
    return failure_restore(&watch->thread.outcome) ?: result;
}

int recording_watch(struct record_options *options, struct session_options *reading,
                    char *const *command, session_user *use, void *context)
{
    struct held_signals signals;
    struct watch watch = {0};

    if (reading->input) {
        AUTO(session) struct session *session = NULL;
        if (command[0] || target_names_any(&options->target))
            return failure(EINVAL, "-i reads a recording, so it takes no command and no target");
        TRY(input_open(reading, &session));
        return use_to_the_end(session, use, context);
    }
    target_flags_note_overrides(&options->target);
    options->is_live = true;
    options->notifier = reading->notifier = &console_notifier;
    TRY(signals_hold(&signals));
    own_session_arrange(options);

    int result = recorder_open(options, command, signals.fd, &watch.recorder);
    if (result == 0) {
        result = use_live(&watch, reading, use, context);
        recorder_free(watch.recorder);
    }
    signals_release(&signals);
    if (result == -EPIPE)
        signals_die_of(SIGPIPE);
    if (watch.end.was_signalled)
        watch.end.wait_status = 0;
    return recording_exit_status(result, &watch.end);
}
