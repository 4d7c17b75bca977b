#include "record/attach.h"

#include "base/path.h"
#include "kernel/attaching.h"
#include "record/describe/existing.h"
#include "record/side_band_event.h"
#include "record/trace/pt_setup.h"

#include <fcntl.h>

#define IDS_IN_ONE_RECORD 8000

struct attached_target {
    struct counters *counters;
    struct target *target;
    struct event_specs *specs;
    const struct record_options *options;
    const struct policy *policy;
    struct cpu_list online;
};

static void attachment_release(struct attached_target *attachment)
{
    cpu_list_release(&attachment->online);
}

static int open_on(const struct attached_target *attachment, struct counter_target target)
{
    return counters_open(attachment->counters, attachment->specs, target, attachment->policy,
                         attachment->options->notifier);
}

/* The kernel asks the same of one who reads this file as of one who measures the thread. */
static bool is_off_limits(const struct policy *policy, pid_t tid)
{
    if (policy->has_perfmon)
        return false;
    AUTO_CLOSE int fd = open(format_path("/proc/%d/maps", tid).text, O_RDONLY | O_CLOEXEC);
    return fd < 0 && errno == EACCES;
}

static int open_on_threads(const struct attached_target *attachment)
{
    /* A stream needs several records for more ids, and perf takes those for several events. */
    if (attachment->target->threads.count * attachment->online.numbers.count > IDS_IN_ONE_RECORD) {
        vec_each(spec, &attachment->specs->list)
            spec->attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    }
    vec_each(thread, &attachment->target->threads) {
        if (is_off_limits(attachment->policy, thread->tid)) {
            if (attachment->options->target.user)
                continue;
            return failure(EACCES,
                           "you may not measure process %d; run as its owner, or with CAP_PERFMON",
                           thread->pid);
        }
        int result = open_on(attachment, (struct counter_target){thread->tid, &attachment->online});
        if (result < 0 && result != -ESRCH)
            return result;
    }
    return attachment->counters->list.count ? 0 : failure(ESRCH, "the processes have exited");
}

static int attach_to_threads(const struct attached_target *attachment)
{
    const struct record_options *options = attachment->options;
    struct attaching attaching = {0};
    int needs_retry = 0;

    do {
        counters_release(attachment->counters);
        TRY(open_on_threads(attachment));
        if (!options->no_inherit)
            TRY(needs_retry =
                    attaching_needs_retry(&attaching, attachment->target, &options->target));
    } while (needs_retry);
    return attaching_note(&attaching, attachment->target, options->notifier);
}

struct cgroup_folders {
    VEC(int) fds;
};

static void close_folders(struct cgroup_folders *folders)
{
    vec_each(fd, &folders->fds)
        close_variable(fd);
    vec_release(&folders->fds);
}

static int attach_to_cpus(const struct attached_target *attachment)
{
    const struct event_specs *specs = attachment->specs;
    CLEANUP(close_folders) struct cgroup_folders folders = {0};

    TRY(vec_reserve(&folders.fds, specs->list.count));
    for (size_t i = 0; i < specs->list.count; i++) {
        const struct event_spec *spec = &specs->list.items[i];
        /* A list of cgroups is for the events of -e. Those that perk adds follow the first. */
        size_t place = spec->is_off_cpu || spec->is_trigger || spec->is_stand_in
                           ? 0
                           : specs->list.items[event_specs_leader(specs, i)].position;
        const char *name = target_cgroup_of(&attachment->options->target, place);
        int fd = -1;
        if (name && (spec->is_stand_in || !attr_is_dummy(&spec->attr)))
            TRY(fd = target_open_cgroup(name));
        folders.fds.items[folders.fds.count++] = fd;
    }

    /* A task can map its code on one CPU and run it on another. Switches, as of a trace, stay. */
    const struct cpu_list *chosen = &attachment->target->cpus;
    const struct perf_event_attr *tracker = &side_band_event_find(specs)->attr;
    bool tracks_all = attr_is_dummy(tracker) && !tracker->context_switch && !pt_setup_find(specs);
    return open_on(attachment,
                   (struct counter_target){-1, tracks_all ? &attachment->online : chosen,
                                           .cgroup_fds = folders.fds.items, .sampled = chosen});
}

int attach_open(struct counters *counters, struct target *target, struct event_specs *specs,
                const struct record_options *options, pid_t command, const struct policy *policy)
{
    CLEANUP(attachment_release)
    struct attached_target attachment = {counters, target, specs, options, policy};

    TRY(cpu_list_online(&attachment.online));
    if (target->threads.count)
        return attach_to_threads(&attachment);
    if (target->cpus.numbers.count)
        return attach_to_cpus(&attachment);
    return open_on(&attachment, (struct counter_target){command, &attachment.online});
}

int attach_start_tracking(const struct counters *counters, const struct event_specs *specs)
{
    vec_each(counter, &counters->list) {
        if (specs->list.items[counter->event].attr.mmap)
            TRY(counter_set_enabled(counter->fd, true));
    }
    return 0;
}

int attach_encode_existing(struct text *out, const struct header *header,
                           const struct target *target, const struct record_options *options)
{
    CLEANUP(target_release) struct target now = {0};

    if (options->sample_fields & PERF_SAMPLE_CGROUP)
        TRY(existing_encode_cgroups(out, header));
    if (target->cpus.numbers.count) {
        TRY(target_add_all_threads(&now));
    } else if (target->threads.count && target_resolve(&now, &options->target) < 0) {
        /* One of those that were named has gone. */
        return existing_encode(out, header, target);
    }
    return existing_encode(out, header, &now);
}
