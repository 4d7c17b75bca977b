#include "record/tap.h"

#include "base/pool.h"
#include "format/side_band.h"
#include "record/recorder_state.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

enum {
    BACKLOG_LIMIT = 64 << 20, /* beyond it the rings fill, and the kernel counts the loss */
    ROUNDS_HELD_BACK = 2,     /* by the session's time order */
};

struct tap {
    struct tap_outlet outlet;
    struct record_queue queue;
    struct held_files held;
    int stop_fd;
    atomic_bool is_stopping;
    pthread_t thread;
    bool has_thread;
    struct tap_end end; /* these three are the thread's own while it runs */
    int result;
    char message[FAILURE_MESSAGE_SIZE];

    pthread_mutex_t lock; /* for draining; waiting for the rings needs none */
    struct recorder recorder;
    struct stage stage;
    struct text round;
    unsigned rounds_to_end; /* before the session has let go of all that was added */
    uint64_t lost;          /* by the rings' own records */
};

static int add(struct stage *stage, const void *records, size_t size)
{
    struct tap *tap = CONTAINER_OF(stage, struct tap, stage);

    records_each(record, records, size) {
        uint64_t lost = 0;
        if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
            TRY(lost_record_parse(record, &lost));
        tap->lost += lost;
    }
    tap->rounds_to_end = ROUNDS_HELD_BACK;
    text_add_bytes(&tap->round, records, size);
    return 0;
}

static int end_round(struct stage *stage)
{
    static const struct record round_end = {RECORD_FINISHED_ROUND, 0, sizeof(round_end)};
    struct tap *tap = CONTAINER_OF(stage, struct tap, stage);

    if (!tap->rounds_to_end)
        return 0;
    tap->rounds_to_end--;
    text_add_bytes(&tap->round, &round_end, sizeof(round_end));
    TRY(text_status(&tap->round));
    text_add_bytes(record_queue_begin(&tap->queue), tap->round.bytes, tap->round.size);
    tap->round.size = 0;
    return record_queue_commit(&tap->queue);
}

int tap_open(const struct record_options *options, char *const *command, int signal_fd,
             struct tap **tap)
{
    AUTO(tap) struct tap *made = mem_new(struct tap);
    struct rlimit files = {0};
    if (!made)
        return -ENOMEM;

    pthread_mutex_init(&made->lock, NULL);
    record_queue_init(&made->queue, BACKLOG_LIMIT);
    held_files_init(&made->held, 0);
    made->recorder = recorder_for(options, signal_fd);
    made->stage = (struct stage){add, end_round, .flush = end_round};
    made->stop_fd = eventfd(0, EFD_CLOEXEC);
    made->outlet = (struct tap_outlet){&made->recorder.header, &made->queue, &made->held,
                                       eventfd(0, EFD_CLOEXEC)};
    if (made->stop_fd < 0 || made->outlet.ended_fd < 0)
        return failure_errno("cannot start sampling");
    TRY(recorder_prepare_live(&made->recorder, command, &made->stage, &made->held));

    /* Only now, so that the command has the limit that it would have had. */
    policy_raise_file_limit();
    getrlimit(RLIMIT_NOFILE, &files);
    made->held.limit =
        (files.rlim_cur - MIN(files.rlim_cur, made->recorder.counters.list.count)) / 2;
    *tap = TAKE(made);
    return 0;
}

const struct tap_outlet *tap_outlet(const struct tap *tap)
{
    return &tap->outlet;
}

static int drain(struct tap *tap, int *patience_ms)
{
    pthread_mutex_lock(&tap->lock);
    int result = recorder_drain_rings(&tap->recorder);
    *patience_ms = recorder_patience_ms(&tap->recorder);
    pthread_mutex_unlock(&tap->lock);
    return result;
}

static int drain_until_stopped(struct tap *tap)
{
    struct recorder *recorder = &tap->recorder;
    const int others[] = {recorder->workload.exit_fd, recorder->signal_fd, tap->stop_fd};

    for (int patience_ms = 0; !tap->is_stopping && !recorder_should_stop(recorder);) {
        TRY(recorder_wait(recorder, others, COUNT_OF(others), patience_ms));
        TRY(drain(tap, &patience_ms));
    }
    tap->end.was_signalled = recorder->was_signalled;
    if (!recorder->was_signalled && recorder->workload.has_exited)
        tap->end.wait_status = recorder->workload.wait_status;
    return counters_disable(&recorder->counters);
}

static void *keep_draining(void *argument)
{
    struct tap *tap = argument;

    tap->result = drain_until_stopped(tap);
    snprintf(tap->message, sizeof(tap->message), "%s", failure_message());
    eventfd_write(tap->outlet.ended_fd, 1);
    return NULL;
}

int tap_start(struct tap *tap, bool detached)
{
    struct workload *workload = &tap->recorder.workload;

    TRY(recorder_begin(&tap->recorder));
    workload->streams = detached ? STREAMS_OFF_TERMINAL : STREAMS_SHARED;

    int result = workload_start(workload);
    tap->end.wait_status = workload->wait_status;
    TRY(result);
    TRY(thread_start(&tap->thread, keep_draining, tap));
    tap->has_thread = true;
    return 0;
}

static int catch_up(struct tap *tap, uint64_t *lost)
{
    struct recorder *recorder = &tap->recorder;
    AUTO_TEXT struct text records = {0};

    for (int i = 0; i < ROUNDS_HELD_BACK; i++)
        TRY(recorder_drain_rings(recorder));
    TRY(losses_encode(&recorder->losses, &recorder->counters, &recorder->specs, &recorder->header,
                      &records));
    *lost = MAX(tap->lost, recorder->losses.total);
    return 0;
}

int tap_catch_up(struct tap *tap, uint64_t *lost)
{
    pthread_mutex_lock(&tap->lock);
    int result = catch_up(tap, lost);
    pthread_mutex_unlock(&tap->lock);
    return result;
}

int tap_stop(struct tap *tap, struct tap_end *end)
{
    struct recorder *recorder = &tap->recorder;
    int result = 0;

    if (tap->has_thread) {
        tap->is_stopping = true;
        eventfd_write(tap->stop_fd, 1);
        pthread_join(tap->thread, NULL);
        tap->has_thread = false;
        if (tap->result == 0)
            result = recorder_report_omissions(recorder);
    }
    if (recorder->workload.pid && recorder->workload.gate < 0)
        workload_end(&recorder->workload, recorder->signal_fd,
                     recorder->was_signalled ? SIGNAL_PATIENCE_MS : 0);
    *end = tap->end;
    return tap->result < 0 ? failure(-tap->result, "%s", tap->message) : result;
}

void tap_free(struct tap *tap)
{
    record_queue_close(&tap->queue);
    (void)!tap_stop(tap, &(struct tap_end){0});
    recorder_release(&tap->recorder);
    held_files_release(&tap->held);
    record_queue_release(&tap->queue);
    text_release(&tap->round);
    close_variable(&tap->stop_fd);
    close_variable(&tap->outlet.ended_fd);
    pthread_mutex_destroy(&tap->lock);
    free(tap);
}
