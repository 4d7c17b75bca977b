#include "stat/exec_watch.h"

#include "base/clock.h"
#include "kernel/counters.h"
#include "kernel/hooks.h"
#include "kernel/ring.h"
#include "record/stage.h"

#include <sys/epoll.h>

enum {
    RING_SIZE = 64 << 10, /* about a hundred execs */
    MOST_COUNTERS = 4096, /* threads beyond these go unwatched, or attaching would take seconds */
};

/* Each new task pays for a copy of every CPU's event, and that time would be in its counts. */
enum {
    CHEAP_CPUS = 16, /* so many copies are always allowed */
    COPY_COST_NS = 2000,
    ALLOWED_COST_NS = 5000000, /* and this share of the time that has passed: */
    ALLOWED_COST_PERCENT = 1,
};

struct exec_watch {
    struct event_specs specs;
    struct counters counters;
    VEC(struct ring) rings; /* one for each CPU, as the kernel demands of an inherited event */
    int epoll_fd;
    struct header header;
    struct dropped_programs dropped;
    void *batch;
    uint64_t start_time;
    uint64_t new_tasks;
};

DEFINE_AUTO(exec_watch)

static bool follows_tasks(const struct counts *counts, bool *inherits)
{
    bool follows = false;

    vec_each(event, &counts->events) {
        const struct reading *first = event->readings.count ? event->readings.items : NULL;
        if (first && first->fd >= 0 && first->cpu < 0) {
            follows = true;
            *inherits |= event->spec->attr.inherit;
        }
    }
    return follows;
}

static int add_event(struct exec_watch *watch, bool inherits, bool is_for_command, size_t cpu_count)
{
    struct event_spec *spec;
    struct event *described;

    TRY(event_specs_add(&watch->specs, "dummy:u", &spec));
    spec->attr = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .disabled = is_for_command,
        .enable_on_exec = is_for_command,
        .inherit = inherits,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .comm = 1,
        .mmap = 1,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)(RING_SIZE / MAX(cpu_count, 2)),
    };
    return header_add_event(&watch->header, &spec->attr, sizeof(spec->attr), &described);
}

static int open_counters(struct exec_watch *watch, const struct target *target, pid_t command,
                         const struct cpu_list *cpus, const struct policy *policy)
{
    for (size_t i = 0; i < MAX(target->threads.count, 1); i++) {
        pid_t tid = target->threads.count ? target->threads.items[i].tid : command;
        int result = counters_open(&watch->counters, &watch->specs,
                                   (struct counter_target){tid, cpus}, policy, NULL);

        /* The counters have passed such a thread over too. */
        if (result < 0 && result != -ESRCH && result != -EACCES)
            return result;
        if (watch->counters.list.count >= MOST_COUNTERS)
            break;
    }
    return 0;
}

static int add_ring(struct exec_watch *watch, int fd, const struct policy *policy)
{
    /* On an edge, since an event whose task is gone stays readable. */
    struct epoll_event wanted = {.events = EPOLLIN | EPOLLET};
    size_t size = ring_size_for(RING_SIZE);

    TRY(vec_push(&watch->rings, (struct ring){0}));
    int result = ring_map(vec_last(&watch->rings), fd, size);
    if (result < 0)
        return policy_explain_mmap(policy, result, size, watch->counters.cpu_count);
    if (epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd, &wanted) < 0)
        return failure_errno("cannot wait for an event");
    return 0;
}

static int map_rings(struct exec_watch *watch, const struct policy *policy)
{
    if ((watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return failure_errno("cannot wait for an event");
    vec_each(counter, &watch->counters.list) {
        const struct counter *owner = counters_at(&watch->counters, 0, counter->cpu_index);
        int result = counter == owner ? 0 : KERNEL_CALL(set_output, counter->fd, owner->fd);

        if (result < 0)
            return kernel_failure(result, "share a buffer");
        if (counter == owner)
            TRY(add_ring(watch, counter->fd, policy));
    }
    return (watch->batch = mem_zeroed(ring_size_for(RING_SIZE), 1)) ? 0 : -ENOMEM;
}

int exec_watch_open(const struct counts *counts, pid_t command, struct exec_watch **watch)
{
    AUTO(exec_watch) struct exec_watch *made = NULL;
    AUTO_CPU_LIST struct cpu_list cpus = {0};
    struct policy policy;
    bool inherits = false;

    *watch = NULL;
    if (!follows_tasks(counts, &inherits))
        return 0;
    if (!(made = mem_new(struct exec_watch)))
        return -ENOMEM;

    made->epoll_fd = -1;
    policy_read(&policy);
    made->start_time = clock_now(CLOCK_MONOTONIC);
    TRY(cpu_list_online(&cpus));
    TRY(add_event(made, inherits, !counts->target.threads.count, cpus.numbers.count));
    TRY(open_counters(made, &counts->target, command, &cpus, &policy));
    TRY(map_rings(made, &policy));
    *watch = TAKE(made);
    return 0;
}

void exec_watch_free(struct exec_watch *watch)
{
    close_variable(&watch->epoll_fd);
    vec_each(ring, &watch->rings)
        ring_unmap(ring);
    vec_release(&watch->rings);
    counters_release(&watch->counters);
    event_specs_release(&watch->specs);
    header_release(&watch->header);
    dropped_programs_release(&watch->dropped);
    free(watch->batch);
    free(watch);
}

int exec_watch_fd(const struct exec_watch *watch)
{
    return watch->epoll_fd;
}

int exec_watch_drain(struct exec_watch *watch)
{
    for (struct epoll_event edge; epoll_wait(watch->epoll_fd, &edge, 1, 0) > 0;)
        continue;
    vec_each(ring, &watch->rings) {
        struct ring_batch batch = ring_peek(ring);
        size_t size = batch.end - batch.start;

        /* The kernel tells of a loss only with the next record, which may never come. */
        watch->dropped.may_lack_mappings |= size > ring->size - PATH_MAX;
        ring_copy(ring, batch, watch->batch);
        ring_consume(ring, batch);
        records_each(record, watch->batch, size) {
            watch->new_tasks += record->type == PERF_RECORD_FORK;
            TRY(dropped_programs_see(&watch->dropped, &watch->header, record));
        }
    }
    dropped_programs_end_round(&watch->dropped);
    return 0;
}

bool exec_watch_costs_too_much(const struct exec_watch *watch)
{
    uint64_t copies = watch->new_tasks * (MAX(watch->rings.count, CHEAP_CPUS) - CHEAP_CPUS);
    uint64_t elapsed = clock_now(CLOCK_MONOTONIC) - watch->start_time;

    return copies * COPY_COST_NS > ALLOWED_COST_NS + elapsed / 100 * ALLOWED_COST_PERCENT;
}

int exec_watch_finish(struct exec_watch *watch, struct dropped_tally *tally)
{
    /* An exit that comes after this could overtake its mappings in a ring that has been read. */
    TRY(counters_disable(&watch->counters));
    TRY(exec_watch_drain(watch));

    struct dropped_tally found = dropped_programs_finish(&watch->dropped, &watch->header);
    dropped_tally_merge(tally, &found);
    return 0;
}
