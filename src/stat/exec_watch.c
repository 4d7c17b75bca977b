/* Counters do not show that the kernel has stopped them at an exec. This event beside them does. */
#include "stat/run.h"

#include "base/clock.h"
#include "record/buffers.h"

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
    struct buffers buffers; /* a ring for each CPU, as the kernel demands of an inherited event */
    int epoll_fd;
    struct header header;
    struct dropped_programs dropped;
    struct stage stage;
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
        .task = 1,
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

static int map_rings(struct exec_watch *watch, const struct policy *policy)
{
    /* On an edge, since an event whose task is gone stays readable. */
    struct epoll_event wanted = {.events = EPOLLIN | EPOLLET};

    if ((watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return failure_errno("cannot wait for an event");
    TRY(buffers_map(&watch->buffers, &watch->counters, &watch->specs, RING_SIZE, 0, policy));
    vec_each(owner, &watch->buffers.polled) {
        if (epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, owner->fd, &wanted) < 0)
            return failure_errno("cannot wait for an event");
    }
    return 0;
}

static int see_records(struct stage *stage, const void *records, size_t size)
{
    struct exec_watch *watch = CONTAINER_OF(stage, struct exec_watch, stage);

    records_each(record, records, size) {
        watch->new_tasks += record->type == PERF_RECORD_FORK;
        if (record->type == RECORD_SIDE_BAND_GAP)
            watch->dropped.may_lack_mappings = true;
        else
            TRY(dropped_programs_see(&watch->dropped, &watch->header, record));
    }
    return 0;
}

static int end_round(struct stage *stage)
{
    dropped_programs_end_round(&CONTAINER_OF(stage, struct exec_watch, stage)->dropped);
    return 0;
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
    made = TRY_MEMORY(mem_new(struct exec_watch));

    made->epoll_fd = -1;
    made->stage = (struct stage){see_records, end_round};
    policy_read(&policy);
    made->start_time = clock_now(CLOCK_MONOTONIC);
    TRY(cpu_list_online(&cpus));
    TRY(add_event(made, inherits, !counts->target.threads.count, cpus.numbers.count));
    TRY(open_counters(made, &counts->target, command, &cpus, &policy));
    if (!made->counters.list.count)
        return 0;
    TRY(map_rings(made, &policy));
    *watch = TAKE(made);
    return 0;
}

void exec_watch_free(struct exec_watch *watch)
{
    close_variable(&watch->epoll_fd);
    buffers_release(&watch->buffers);
    counters_release(&watch->counters);
    event_specs_release(&watch->specs);
    header_release(&watch->header);
    dropped_programs_release(&watch->dropped);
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
    return buffers_drain(&watch->buffers, &watch->stage);
}

bool exec_watch_costs_too_much(const struct exec_watch *watch)
{
    uint64_t copies = watch->new_tasks * (MAX(watch->buffers.count, CHEAP_CPUS) - CHEAP_CPUS);
    uint64_t elapsed = clock_now(CLOCK_MONOTONIC) - watch->start_time;

    return copies * COPY_COST_NS > ALLOWED_COST_NS + elapsed / 100 * ALLOWED_COST_PERCENT;
}

int exec_watch_finish(struct exec_watch *watch, struct dropped_tally *tally)
{
    /* An exit that comes after this could overtake its mappings in a ring that has been read. */
    TRY(counters_set_enabled(&watch->counters, false));
    TRY(exec_watch_drain(watch));

    struct dropped_tally found = dropped_programs_finish(&watch->dropped, &watch->header);
    dropped_tally_merge(tally, &found);
    return 0;
}
