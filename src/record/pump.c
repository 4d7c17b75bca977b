/*
 * With stack copies, a ring fills in a few milliseconds. The pump is a thread that does nothing but
 * move them to ordinary memory, so that the recorder's thread can open files and write snapshots.
 */
#include "record/buffers.h"

#include "base/background.h"
#include "format/attribution.h"
#include "format/sample_encode.h"
#include "record/priority.h"
#include "record/trace/hardware.h"

#include <sys/eventfd.h>

enum {
    HELD_LIMIT = 64 << 20, /* beyond it the rings fill, and the kernel counts the loss */
    WORTH_A_ROUND = 2 << 20,
    /* With less, the pump's own switches and system calls could be samples enough to wake it. */
    SMALLEST_REAL_TIME_RING = 4 << 20,
};

struct pump {
    struct buffers *buffers;
    struct header header;
    size_t wake_size; /* the recorder is woken once so much is held */
    int ready_fd;

    /* The recorder's own. */
    struct text taken;
    VEC(struct pollfd) polled;

    pthread_mutex_t lock; /* for the rest, and for draining */
    struct stage stage;
    struct text held;
    struct background thread; /* it ends at its first failure */
};

/* The kernel reserves the whole of a stack copy, but seldom fills a quarter. */
static int hold_trimmed(struct stage *stage, const void *records, size_t size)
{
    struct pump *pump = CONTAINER_OF(stage, struct pump, stage);
    struct sample sample = {0};

    records_each(record, records, size) {
        const struct event *event =
            record->type == PERF_RECORD_SAMPLE ? record_event(&pump->header, record) : NULL;
        if (event && event_has_stack_copies(event)) {
            TRY(sample_parse(event, record, &sample));
            TRY(sample_encode(&pump->held, &sample));
        } else {
            text_add_bytes(&pump->held, record, record->size);
        }
    }
    return 0;
}

/* However often the pump has run, the recorder takes all that it holds as one round. */
static int end_pass(struct stage *stage)
{
    return text_status(&CONTAINER_OF(stage, struct pump, stage)->held);
}

static void *keep_pumping(void *argument)
{
    struct pump *pump = argument;

    pthread_setname_np(pthread_self(), "perk-pump");
    priority_make_prompt(pump->buffers->forward_size >= SMALLEST_REAL_TIME_RING);
    for (int result = 0; result >= 0 && !pump->thread.is_stopping;) {
        result = buffers_wait(pump->buffers, &pump->thread.stop_fd, 1, -1);

        pthread_mutex_lock(&pump->lock);
        if (result >= 0 && pump->held.size < HELD_LIMIT)
            result = buffers_drain(pump->buffers, &pump->stage);
        failure_save(&pump->thread.outcome, result);
        bool has_enough = pump->held.size >= pump->wake_size;
        pthread_mutex_unlock(&pump->lock);

        if (has_enough || result < 0 || pump->buffers->have_hung_up)
            eventfd_write(pump->ready_fd, 1);
    }
    return NULL;
}

/* The recorder may be preempted while it has the lock, and must then not keep the pump waiting. */
static void init_inheriting_lock(pthread_mutex_t *lock)
{
    pthread_mutexattr_t kind;

    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    if (pthread_mutex_init(lock, &kind) != 0)
        pthread_mutex_init(lock, NULL);
    pthread_mutexattr_destroy(&kind);
}

/* Unlike the file's header, this has the triggers, and the stack copies. Stand-ins come last. */
static int describe_samples(struct header *header, const struct buffers *buffers)
{
    struct event *event;

    vec_each(spec, &buffers->specs->list) {
        if (!spec->is_stand_in)
            TRY(header_add_event(header, &spec->attr, spec->attr.size, &event));
    }
    vec_each(counter, &buffers->counters->list) {
        if (counter->fd >= 0 && counter->event < header->events.count)
            TRY(header_add_id(header, header->events.items[counter->event], counter->id));
    }
    return 0;
}

int pump_start(struct buffers *buffers, struct pump **pump)
{
    AUTO(pump) struct pump *made = TRY_MEMORY(mem_new(struct pump));

    init_inheriting_lock(&made->lock);
    made->buffers = buffers;
    made->stage = (struct stage){hold_trimmed, end_pass};
    made->wake_size = WORTH_A_ROUND;
    /* A trigger, or a trace's area that is filling, is for the recorder to answer at once. */
    vec_each(spec, &buffers->specs->list) {
        if (spec->is_trigger || trace_hardware_of(spec))
            made->wake_size = 0;
    }
    made->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (made->ready_fd < 0)
        return failure_errno("cannot start sampling");
    TRY(describe_samples(&made->header, buffers));
    TRY(background_start(&made->thread, keep_pumping, made));
    *pump = TAKE(made);
    return 0;
}

int pump_wait(struct pump *pump, const int *others, size_t other_count, int timeout_ms)
{
    pump->polled.count = 0;
    TRY(vec_push(&pump->polled, (struct pollfd){pump->ready_fd, POLLIN}));
    for (size_t i = 0; i < other_count; i++)
        TRY(vec_push(&pump->polled, (struct pollfd){others[i], POLLIN}));

    if (poll(pump->polled.items, pump->polled.count, timeout_ms) < 0 && errno != EINTR)
        return failure_errno("cannot wait for samples");
    if (pump->polled.items[0].revents)
        eventfd_read(pump->ready_fd, &(eventfd_t){0});
    return 0;
}

/* The two buffers change places, so a steady flow touches no new memory. */
static int take_all(struct pump *pump)
{
    struct text emptied = pump->taken;

    TRY(failure_restore(&pump->thread.outcome));
    TRY(buffers_drain(pump->buffers, &pump->stage));
    emptied.size = 0;
    pump->taken = pump->held;
    pump->held = emptied;
    return 0;
}

int pump_drain(struct pump *pump, struct stage *stage)
{
    pthread_mutex_lock(&pump->lock);
    int result = take_all(pump);
    pthread_mutex_unlock(&pump->lock);

    TRY(result);
    TRY(stage_add_text(stage, &pump->taken));
    return stage_end_round(stage);
}

void pump_stop(struct pump *pump)
{
    background_stop(&pump->thread);
}

void pump_free(struct pump *pump)
{
    pump_stop(pump);
    header_release(&pump->header);
    text_release(&pump->held);
    text_release(&pump->taken);
    vec_release(&pump->polled);
    close_variable(&pump->ready_fd);
    pthread_mutex_destroy(&pump->lock);
    free(pump);
}
