/* Opens a meter's events on its target, through the code that the commands use. */
#include "base/sized.h"
#include "base/text.h"
#include "kernel/meter/state.h"
#include "kernel/target.h"

static int check_target(const struct perk_target *wanted)
{
    if (!!wanted->process + !!wanted->thread_count + !!wanted->cgroup > 1)
        return failure(EINVAL, "a target is a process, threads or a cgroup, but only one of them");
    if (wanted->thread_count && !wanted->threads)
        return failure(EINVAL, "the target has a thread_count but no threads");
    return 0;
}

/* Leaves the thread -1 for all tasks, and 0 for the calling one. */
static int resolve_threads(struct target *target, const struct perk_target *wanted)
{
    AUTO_TEXT struct text ids = {0};

    if (!wanted->process && !wanted->thread_count) {
        pid_t tid = wanted->cgroup || wanted->cpus ? -1 : 0;
        return vec_push(&target->threads, (struct target_thread){.tid = tid});
    }
    if (wanted->process)
        text_add_signed(&ids, wanted->process, 0);
    for (size_t i = 0; i < wanted->thread_count; i++)
        text_printf(&ids, i ? ",%d" : "%d", wanted->threads[i] ?: gettid());

    const char *list = text_string(&ids);
    TRY(text_status(&ids));
    TRY(target_resolve(target, &(struct target_options){.pids = wanted->process ? list : NULL,
                                                        .tids = wanted->process ? NULL : list}));
    vec_each(thread, &target->threads) {
        if (thread->tid == gettid())
            thread->tid = 0;
    }
    return 0;
}

/* Leaves the CPU -1 for any. */
static int resolve_cpus(struct target *target, const struct perk_target *wanted)
{
    if (!wanted->cpus && !wanted->cgroup)
        return vec_push(&target->cpus.numbers, -1);
    if (!wanted->cpus || strcmp(wanted->cpus, "all") == 0)
        return cpu_list_online(&target->cpus);
    return target_resolve(target, &(struct target_options){.cpus = wanted->cpus});
}

/* Adds the counters of one thread. The list has room. */
static void list_counters(struct perk_meter *meter, const struct counters *opened, pid_t thread,
                          const struct cpu_list *cpus)
{
    for (size_t cpu = 0; cpu < cpus->numbers.count; cpu++) {
        for (size_t event = 0; event < meter->events.count; event++) {
            const struct counter *counter = counters_at(opened, event, cpu);
            if (counter->fd < 0)
                continue;
            meter->counters.items[meter->counters.count++] = (struct perk_counter){
                .fd = counter->fd,
                .member_count = 1,
                .read_format = meter->events.items[event].event->attr.read_format,
                .words = meter->words,
                .meter = meter,
                .event = meter->events.items[event].event,
                .id = counter->id,
                .thread = thread,
                .cpu = cpus->numbers.items[cpu],
                .is_leader = !meter->specs.list.items[event].is_member,
            };
        }
    }
}

/* With PERF_FORMAT_GROUP, reading any member yields them all. */
static void place_in_groups(struct perk_meter *meter)
{
    struct perk_counter *end = meter->counters.items + meter->counters.count;

    for (struct perk_counter *leader = meter->counters.items, *next; leader < end; leader = next) {
        for (next = leader + 1; next < end && !next->is_leader;)
            next++;
        for (struct perk_counter *member = leader; member < next; member++) {
            if (member->read_format & PERF_FORMAT_GROUP) {
                member->member = (uint32_t)(member - leader);
                member->member_count = (uint32_t)(next - leader);
            }
            member->read_size = (uint32_t)counts_size(member->read_format, member->member_count);
        }
    }
}

static int index_counters(struct perk_meter *meter, const struct target *target)
{
    size_t event_count = meter->specs.list.count;

    if (!(meter->words = mem_zeroed(1, counts_size(UINT64_MAX, event_count))))
        return -ENOMEM;
    vec_each(spec, &meter->specs.list) {
        TRY(vec_push(&meter->events, (struct metered_event){0}));
        TRY(event_new(&spec->attr, sizeof(spec->attr), &vec_last(&meter->events)->event));
        vec_last(&meter->events)->event->index = (uint32_t)(meter->events.count - 1);
    }

    TRY(vec_reserve(&meter->counters,
                    meter->opened.count * target->cpus.numbers.count * event_count));
    for (size_t i = 0; i < meter->opened.count; i++)
        list_counters(meter, &meter->opened.items[i], target->threads.items[i].tid, &target->cpus);
    place_in_groups(meter);
    vec_each(counter, &meter->counters) {
        TRY(vec_push(&meter->events.items[counter->event->index].counters, counter));
        TRY(map_put_pointer(&meter->counters_by_id, counter->id, counter));
    }
    for (size_t event = 0; event < event_count; event++) {
        const struct event_spec *spec = &meter->specs.list.items[event];
        if (spec->is_uncore && !meter->events.items[event].counters.count)
            return failure(ENODEV,
                           "event '%s' counts only for whole CPUs of its PMU; set the target's "
                           "cpus to \"all\"",
                           spec->name);
    }
    return 0;
}

static int open_on_target(struct perk_meter *meter, const struct perk_target *wanted)
{
    CLEANUP(target_release) struct target target = {0};
    TRY(resolve_threads(&target, wanted));
    TRY(resolve_cpus(&target, wanted));

    AUTO_CLOSE int cgroup = -1;
    if (wanted->cgroup)
        TRY(cgroup = target_open_cgroup(wanted->cgroup));

    struct policy policy;
    policy_read(&policy);
    TRY(vec_reserve(&meter->opened, target.threads.count));
    vec_each(thread, &target.threads) {
        struct counters opened = {0};
        struct counter_target place = {.pid = wanted->cgroup ? cgroup : thread->tid,
                                       .is_cgroup = wanted->cgroup,
                                       .cpus = &target.cpus,
                                       .needs_real_cycles = true};

        int result = counters_open(&opened, &meter->specs, place, &policy, NULL);
        if (result < 0) {
            counters_release(&opened);
            if (result == -ESRCH && wanted->process) /* it has exited since it was listed */
                continue;
            return result;
        }
        target.threads.items[meter->opened.count] = *thread;
        meter->opened.items[meter->opened.count++] = opened;
    }
    if (!meter->opened.count)
        return failure(ESRCH, "process %d has exited", wanted->process);
    meter->opener = pthread_self();
    return index_counters(meter, &target);
}

int perk_meter_open(struct perk_meter *meter, const struct perk_target *target)
{
    struct perk_target wanted = {0};

    if (meter->events.count)
        return failure(EBUSY, "the meter is already open");
    if (!meter->specs.list.count)
        return failure(EINVAL, "the meter has no events");
    if (target)
        TRY(sized_import(&wanted, target));
    TRY(check_target(&wanted));

    int result = open_on_target(meter, &wanted);
    if (result < 0)
        meter_close(meter);
    return result;
}

int meter_check_open(const struct perk_meter *meter)
{
    return meter->events.count ? 0 : failure(EBADF, "the meter has not been opened");
}

void meter_close(struct perk_meter *meter)
{
    meter_unmap_rings(meter);
    vec_each(counter, &meter->counters)
        ring_unmap(&counter->rdpmc);
    vec_each(opened, &meter->opened)
        counters_release(opened);
    vec_each(metered, &meter->events) {
        if (metered->event)
            event_free(metered->event);
        vec_release(&metered->counters);
    }
    vec_release(&meter->opened);
    vec_release(&meter->events);
    vec_release(&meter->counters);
    map_release(&meter->counters_by_id);
    free(meter->words);
    *meter = (struct perk_meter){.specs = meter->specs};
}
