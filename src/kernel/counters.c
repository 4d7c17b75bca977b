#include "kernel/counters.h"

#include "kernel/event_modifiers.h"
#include "kernel/hooks.h"

#include <inttypes.h>

struct opener {
    struct counters *counters;
    const struct event_specs *specs;
    struct counter_target target;
    size_t first; /* of this target's counters */
    bool has_narrowed;
    bool has_fallen_back;
};

void counters_close_from(struct counters *counters, size_t first)
{
    while (counters->list.count > first) {
        int fd = counters->list.items[--counters->list.count].fd;
        if (fd >= 0)
            KERNEL_CALL(close, fd);
    }
}

int counter_open(struct event_spec *spec, struct counter_place place)
{
    struct event_spec opened;
    int fd;

    spec->attr.size = event_spec_attr_size(spec);
    opened = *spec;
    if (spec->probe_ids.count) {
        opened.attr.type = PERF_TYPE_TRACEPOINT;
        opened.attr.config = spec->probe_ids.items[place.site];
        opened.attr.uprobe_path = opened.attr.probe_offset = 0;
    }
    do
        fd = KERNEL_CALL(perf_event_open, &opened.attr, place.pid, place.cpu, place.group_fd,
                         place.flags | PERF_FLAG_FD_CLOEXEC);
    while (fd == -EMFILE && policy_raise_file_limit());
    return fd;
}

static bool counts_on(const struct event_spec *spec, int cpu)
{
    return cpu_list_covers(&spec->cpus, cpu) || (cpu == -1 && !spec->is_uncore);
}

/* On every CPU that the event counts on, or on none. Sets no message. The list has room. */
static int open_on_all_cpus(struct opener *opener, struct event_spec *spec, size_t site)
{
    struct counters *counters = opener->counters;
    size_t first = counters->list.count;
    size_t event = spec - opener->specs->list.items;
    size_t leader = event_specs_leader(opener->specs, event);
    const struct counter *leaders = counters_at(counters, leader, 0) + opener->first;
    int cgroup = opener->target.cgroup_fds ? opener->target.cgroup_fds[event] : -1;
    unsigned long flags = opener->target.is_cgroup || cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0;
    bool is_settled = opener->first || site;

    /* Recent kernels want privilege for their half of a callchain, even if it stays empty. */
    if (spec->attr.exclude_kernel && spec->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        spec->attr.exclude_callchain_kernel = 1;

    for (size_t index = 0; index < counters->cpu_count; index++) {
        int cpu = opener->target.cpus->numbers.items[index];
        int group_fd = spec->is_member ? leaders[index].fd : -1;
        pid_t tid = opener->target.tids ? opener->target.tids[index] : opener->target.pid;
        int fd = -1;

        bool is_wanted =
            !opener->target.sampled || spec->attr.task || cpu_list_has(opener->target.sampled, cpu);
        is_wanted &= !(spec->takes_captures && opener->first);
        if (is_wanted && counts_on(spec, cpu) && (!spec->is_member || group_fd >= 0)) {
            pid_t pid = cgroup >= 0 ? cgroup : spec->takes_captures ? -1 : tid;
            struct counter_place place = {pid, cpu, group_fd, flags, site};
            fd = is_settled ? counter_open(spec, place) : compromise_open(spec, place);
            is_settled |= fd >= 0;
            if (fd == -ESRCH && opener->target.tids) {
                fd = -1;
            } else if (fd < 0) {
                counters_close_from(counters, first);
                return fd;
            }
        }
        counters->list.items[counters->list.count++] =
            (struct counter){.fd = fd, .event = event, .cpu_index = index, .cpu = cpu, .tid = tid};
    }
    return 0;
}

static bool lacks_cycles(const struct perf_event_attr *attr, int result)
{
    /* With EOPNOTSUPP there is a counter but no interrupt, unless it is about the precision. */
    bool is_missing = result == -ENOENT || result == -ENODEV || result == -ENXIO ||
                      (result == -EOPNOTSUPP && !attr->precise_ip);
    return is_missing && attr->type == PERF_TYPE_HARDWARE &&
           attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

/* The event leads the rest of its group from now on. */
static void leave_group(const struct event_specs *specs, struct event_spec *spec)
{
    size_t leader = event_specs_leader(specs, spec - specs->list.items);

    spec->attr.disabled = specs->list.items[leader].attr.disabled;
    spec->attr.enable_on_exec = specs->list.items[leader].attr.enable_on_exec;
    spec->is_member = false;
}

static int open_event(struct opener *opener, struct event_spec *spec, const struct policy *policy)
{
    for (int result; (result = open_on_all_cpus(opener, spec, 0)) < 0;) {
        bool is_denied = policy_is_denial(result);

        if (opener->first)
            return policy_explain_open(policy, result, spec);
        if (is_denied && (opener->target.pid == -1 || opener->target.is_cgroup))
            TRY(policy_check_whole_cpus(policy));
        if (is_denied && !spec->attr.exclude_kernel && !spec->has_chosen_levels) {
            spec->attr.exclude_kernel = spec->attr.exclude_hv = 1;
            TRY(event_spec_take(&spec->name, name_with_modifier(spec->name, 'u')));
            opener->has_narrowed = true;
        } else if (!opener->target.needs_real_cycles && lacks_cycles(&spec->attr, result)) {
            spec->attr.type = PERF_TYPE_SOFTWARE;
            spec->attr.config = PERF_COUNT_SW_CPU_CLOCK;
            TRY(event_spec_take(&spec->name,
                                mem_printf("cpu-clock%s", strchrnul(spec->name, ':'))));
            opener->has_fallen_back = true;
        } else if (result == -EINVAL && spec->is_member && spec->is_weak_group &&
                   !spec->samples_group) {
            leave_group(opener->specs, spec);
        } else {
            return policy_explain_open(policy, result, spec);
        }
    }
    return 0;
}

static int open_further_sites(struct opener *opener, struct event_spec *spec,
                              const struct policy *policy)
{
    const struct event_specs *specs = opener->specs;
    size_t leader = event_specs_leader(specs, spec - specs->list.items);

    for (size_t site = 1; site < event_spec_site_count(spec); site++) {
        if (specs->list.items[leader].attr.read_format & PERF_FORMAT_GROUP)
            return failure(
                ENOTSUP,
                "event '%.200s' takes a counter for each of several instructions, so its "
                "group cannot be read as one; take it out of the braces",
                spec->name);
        TRY(vec_reserve(&opener->counters->list, opener->counters->cpu_count));

        int result = open_on_all_cpus(opener, spec, site);
        if (result < 0)
            return policy_explain_open(policy, result, spec);
    }
    return 0;
}

int counter_set_filter(int fd, const struct event_spec *spec)
{
    int result = spec->filter ? KERNEL_CALL(set_filter, fd, spec->filter) : 0;
    if (result >= 0)
        return 0;

    failure_set_message("the kernel refuses the filter '%.300s' for '%.200s'", spec->filter,
                        spec->name);
    if (result != -EINVAL) {
        errno = -result;
        return failure_errno("%s", failure_message());
    }
    if (spec->probe_path) {
        failure_set_message("%s; compare the fields that follow a probe, as in -e 'uprobe:PATH:f "
                            "n' --filter 'n > 8'",
                            failure_message());
    } else if (spec->tracepoint) {
        int length = (int)strcspn(spec->tracepoint, ":");
        failure_set_message("%s; compare fields as in 'fd == 1 && count > 8', with those in "
                            "/sys/kernel/tracing/events/%.*s/%s/format",
                            failure_message(), length, spec->tracepoint,
                            spec->tracepoint + length + 1);
    }
    return result;
}

int counter_set_up(struct counter *counter, const struct event_spec *spec)
{
    counter->is_on = !spec->attr.disabled || spec->attr.enable_on_exec;

    int result = KERNEL_CALL(id, counter->fd, &counter->id);
    if (result < 0)
        return kernel_failure(result, "get the id of an event");
    return counter_set_filter(counter->fd, spec);
}

static int open_all(struct opener *opener, struct event_specs *specs, const struct policy *policy)
{
    struct counters *counters = opener->counters;

    TRY(vec_reserve(&counters->list, specs->list.count * counters->cpu_count));
    vec_each(spec, &specs->list) {
        if (!opener->target.is_cgroup)
            TRY(uprobe_pins_add(&counters->pins, spec, opener->target.pid));
        TRY(open_event(opener, spec, policy));
        spec->attr.size = event_spec_attr_size(spec); /* also if the target has none of its CPUs */
    }
    vec_each(spec, &specs->list)
        TRY(open_further_sites(opener, spec, policy));
    for (size_t i = opener->first; i < counters->list.count; i++) {
        struct counter *counter = &counters->list.items[i];
        if (counter->fd >= 0)
            TRY(counter_set_up(counter, &specs->list.items[counter->event]));
    }
    return 0;
}

int counters_open(struct counters *counters, struct event_specs *specs,
                  struct counter_target target, const struct policy *policy,
                  const struct notifier *notifier)
{
    struct opener opener = {counters, specs, target, .first = counters->list.count};

    counters->cpu_count = target.cpus->numbers.count;
    int result = open_all(&opener, specs, policy);
    if (result < 0)
        counters_close_from(counters, opener.first);
    /* If only the thread has gone, the next target gets what was settled for. */
    if (result < 0 && result != -ESRCH)
        return result;

    if (opener.has_fallen_back)
        notify(notifier, "this machine cannot sample cycles; using cpu-clock");
    if (opener.has_narrowed)
        notify(notifier,
               "measuring user space only: kernel.perf_event_paranoid is %" PRId64
               ", and the kernel needs 1 or less, or CAP_PERFMON",
               policy->paranoid);
    return result;
}

void counters_release(struct counters *counters)
{
    counters_close_from(counters, 0);
    vec_release(&counters->list);
    uprobe_pins_release(&counters->pins);
}

int counter_set_enabled(int fd, bool is_enabled)
{
    if (fd < 0)
        return 0;

    int result = is_enabled ? KERNEL_CALL(enable, fd, 0) : KERNEL_CALL(disable, fd, 0);
    return result < 0 ? kernel_failure(result, is_enabled ? "enable an event" : "disable an event")
                      : 0;
}

int counter_turn(struct counter *counter, bool is_on)
{
    counter->is_on = is_on;
    return counter_set_enabled(counter->fd, is_on && !counter->is_spare);
}

int counters_set_enabled(const struct counters *counters, bool is_enabled)
{
    vec_each(counter, &counters->list)
        TRY(counter_turn(counter, is_enabled));
    return 0;
}

int counter_read_lost(const struct counter *counter, uint64_t *lost)
{
    uint64_t reading[5]; /* the value, two times and the id at most, then this */

    ssize_t size = KERNEL_CALL(read, counter->fd, reading, sizeof(reading));
    if (size < 0)
        return kernel_failure((int)size, "read an event");
    *lost = (size_t)size < sizeof(*reading) ? 0 : reading[size / sizeof(*reading) - 1];
    return 0;
}
