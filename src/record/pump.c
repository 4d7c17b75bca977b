/*
 * With stack copies, a ring fills in a few milliseconds. The pump is a thread that does nothing but
 * move them to ordinary memory, so that the recorder's thread can open files and write snapshots.
 * With --threads there are several, each in a lane of its own.
 */
#include "record/buffers.h"

#include "base/background.h"
#include "format/attribution.h"
#include "format/sample_encode.h"
#include "record/priority.h"
#include "record/trace/hardware.h"

#include <sched.h>
#include <sys/eventfd.h>

enum {
    HELD_LIMIT = 64 << 20, /* beyond it the rings fill, and the kernel counts the loss */
    WORTH_A_ROUND = 2 << 20,
    SMALLEST_LANE_LIMIT = 2 * WORTH_A_ROUND,
    /* With less, the pump's own switches and system calls could be samples enough to wake it. */
    SMALLEST_REAL_TIME_RING = 4 << 20,
};

struct pump_lane {
    struct pump *pump;
    const struct cpu_list *affinity; /* or NULL */
    struct text taken;               /* the recorder's own */

    pthread_mutex_t lock; /* for the rest, and for draining */
    struct buffers part;
    struct stage stage;
    struct text held;
    struct background thread; /* it ends at its first failure */
};

struct pump {
    struct buffers *buffers;
    struct header header;
    size_t wake_size; /* the recorder is woken once a lane holds so much */
    size_t lane_limit;
    int ready_fd;
    struct cpu_list other_cpus; /* those that the layout leaves out */
    VEC(struct pump_lane) lanes;
    VEC(struct pollfd) polled; /* the recorder's own */
};

/* The kernel reserves the whole of a stack copy, but seldom fills a quarter. */
static int hold_trimmed(struct stage *stage, const void *records, size_t size)
{
    struct pump_lane *lane = CONTAINER_OF(stage, struct pump_lane, stage);
    struct sample sample = {0};

    records_each(record, records, size) {
        const struct event *event =
            record->type == PERF_RECORD_SAMPLE ? record_event(&lane->pump->header, record) : NULL;
        if (event && event_has_stack_copies(event)) {
            TRY(sample_parse(event, record, &sample));
            TRY(sample_encode(&lane->held, &sample));
        } else {
            text_add_bytes(&lane->held, record, record->size);
        }
    }
    return 0;
}

/* However often the pump has run, the recorder takes all that it holds as one round. */
static int end_pass(struct stage *stage)
{
    return text_status(&CONTAINER_OF(stage, struct pump_lane, stage)->held);
}

/* Where a cpuset has none of them, the thread runs where it may. */
static void run_on(const struct cpu_list *cpus)
{
    cpu_set_t sets[CPU_LIMIT / CPU_SETSIZE] = {0};

    vec_each(cpu, &cpus->numbers)
        CPU_SET_S(*cpu, sizeof(sets), sets);
    sched_setaffinity(0, sizeof(sets), sets);
}

static void *keep_pumping(void *argument)
{
    struct pump_lane *lane = argument;
    const struct pump *pump = lane->pump;

    if (lane->affinity)
        run_on(lane->affinity);
    pthread_setname_np(pthread_self(), "perk-pump");
    priority_make_prompt(lane->part.forward_size >= SMALLEST_REAL_TIME_RING);
    for (int result = 0; result >= 0 && !lane->thread.is_stopping;) {
        result = buffers_wait(&lane->part, &lane->thread.stop_fd, 1, -1);

        pthread_mutex_lock(&lane->lock);
        if (result >= 0 && lane->held.size < pump->lane_limit)
            result = buffers_drain(&lane->part, &lane->stage);
        failure_save(&lane->thread.outcome, result);
        bool has_enough = lane->held.size >= pump->wake_size;
        pthread_mutex_unlock(&lane->lock);

        if (has_enough || result < 0 || lane->part.have_hung_up)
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

/* There is room for it. CPUs without a ring get no thread. */
static int add_lane(struct pump *pump, const struct cpu_list *cpus, const struct cpu_list *affinity)
{
    struct pump_lane *lane = &pump->lanes.items[pump->lanes.count];
    bool has_rings = false;

    *lane = (struct pump_lane){pump, affinity, .stage = {hold_trimmed, end_pass}};
    int result = buffers_view_part(pump->buffers, cpus, &lane->part);
    vec_each(entry, &lane->part.polled)
        has_rings |= entry->fd >= 0;
    if (result < 0 || !has_rings) {
        vec_release(&lane->part.polled);
        return result;
    }
    init_inheriting_lock(&lane->lock);
    pump->lanes.count++;
    return 0;
}

static int add_lanes(struct pump *pump, const struct pump_layout *layout)
{
    TRY(vec_reserve(&pump->lanes, layout->places.count + 1));
    vec_each(place, &layout->places)
        TRY(add_lane(pump, &place->drained, &place->affinity));
    for (size_t index = 0; index < pump->buffers->count; index++) {
        int cpu = counters_at(pump->buffers->counters, 0, index)->cpu;
        if (!pump_layout_drains(layout, cpu))
            TRY(vec_push(&pump->other_cpus.numbers, cpu));
    }
    return add_lane(pump, &pump->other_cpus, NULL);
}

int pump_start(struct buffers *buffers, const struct pump_layout *layout, struct pump **pump)
{
    AUTO(pump) struct pump *made = TRY_MEMORY(mem_new(struct pump));

    made->buffers = buffers;
    made->wake_size = WORTH_A_ROUND;
    /* A trigger, --no-buffering or a trace's area that is filling wants the recorder at once. */
    vec_each(spec, &buffers->specs->list) {
        if (spec->is_trigger || spec->attr.wakeup_events == 1 || trace_hardware_of(spec))
            made->wake_size = 0;
    }
    made->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (made->ready_fd < 0)
        return failure_errno("cannot start sampling");
    TRY(describe_samples(&made->header, buffers));
    TRY(add_lanes(made, layout));
    made->lane_limit = MAX(HELD_LIMIT / (made->lanes.count ?: 1), SMALLEST_LANE_LIMIT);
    vec_each(lane, &made->lanes)
        TRY(background_start(&lane->thread, keep_pumping, lane));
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

    bool have_hung_up = true;
    vec_each(lane, &pump->lanes)
        have_hung_up &= lane->part.have_hung_up;
    pump->buffers->have_hung_up = have_hung_up;
    return 0;
}

/* The two buffers change places, so a steady flow touches no new memory. */
static int take_all(struct pump_lane *lane)
{
    struct text emptied = lane->taken;

    TRY(failure_restore(&lane->thread.outcome));
    TRY(buffers_drain(&lane->part, &lane->stage));
    emptied.size = 0;
    lane->taken = lane->held;
    lane->held = emptied;
    return 0;
}

int pump_drain(struct pump *pump, struct stage *stage)
{
    vec_each(lane, &pump->lanes) {
        pthread_mutex_lock(&lane->lock);
        int result = take_all(lane);
        pthread_mutex_unlock(&lane->lock);
        TRY(result);
    }
    vec_each(lane, &pump->lanes)
        TRY(stage_add_text(stage, &lane->taken));
    return stage_end_round(stage);
}

void pump_stop(struct pump *pump)
{
    vec_each(lane, &pump->lanes)
        background_stop(&lane->thread);
}

void pump_free(struct pump *pump)
{
    pump_stop(pump);
    vec_each(lane, &pump->lanes) {
        text_release(&lane->held);
        text_release(&lane->taken);
        vec_release(&lane->part.polled);
        pthread_mutex_destroy(&lane->lock);
    }
    vec_release(&pump->lanes);
    cpu_list_release(&pump->other_cpus);
    header_release(&pump->header);
    vec_release(&pump->polled);
    close_variable(&pump->ready_fd);
    free(pump);
}
