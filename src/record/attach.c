/* Opens a recording's events on what it measures: a command, running threads, or whole CPUs. */
#include "record/recorder_state.h"

#include "base/path.h"
#include "kernel/attaching.h"
#include "record/sampling.h"

#include <fcntl.h>

#define IDS_IN_ONE_RECORD 8000

static int open_on(struct recorder *recorder, struct counter_target target)
{
    return counters_open(&recorder->counters, &recorder->specs, target, &recorder->policy,
                         recorder->options->notifier);
}

/* The kernel asks the same of one who reads this file as of one who measures the thread. */
static bool is_off_limits(const struct policy *policy, pid_t tid)
{
    if (policy->has_perfmon)
        return false;
    AUTO_CLOSE int fd = open(format_path("/proc/%d/maps", tid).text, O_RDONLY | O_CLOEXEC);
    return fd < 0 && errno == EACCES;
}

static int open_on_threads(struct recorder *recorder, const struct cpu_list *online)
{
    /* A stream needs several records for more ids, and perf takes those for several events. */
    if (recorder->target.threads.count * online->numbers.count > IDS_IN_ONE_RECORD) {
        vec_each(spec, &recorder->specs.list)
            spec->attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    }
    vec_each(thread, &recorder->target.threads) {
        if (is_off_limits(&recorder->policy, thread->tid)) {
            if (recorder->options->target.user)
                continue;
            return failure(EACCES,
                           "you may not measure process %d; run as its owner, or with CAP_PERFMON",
                           thread->pid);
        }
        int result = open_on(recorder, (struct counter_target){thread->tid, online});
        if (result < 0 && result != -ESRCH)
            return result;
    }
    return recorder->counters.list.count ? 0 : failure(ESRCH, "the processes have exited");
}

static int attach_to_threads(struct recorder *recorder, const struct cpu_list *online)
{
    const struct record_options *options = recorder->options;
    struct attaching attaching = {0};
    int needs_retry = 0;

    do {
        counters_release(&recorder->counters);
        TRY(open_on_threads(recorder, online));
        if (!options->no_inherit)
            TRY(needs_retry =
                    attaching_needs_retry(&attaching, &recorder->target, &options->target));
    } while (needs_retry);
    return attaching_note(&attaching, &recorder->target, options->notifier);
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

static int attach_to_cpus(struct recorder *recorder, const struct cpu_list *online)
{
    const struct event_specs *specs = &recorder->specs;
    CLEANUP(close_folders) struct cgroup_folders folders = {0};

    TRY(vec_reserve(&folders.fds, specs->list.count));
    for (size_t i = 0; i < specs->list.count; i++) {
        const struct event_spec *spec = &specs->list.items[i];
        /* A list of cgroups is for the events of -e. Those that perk adds follow the first. */
        size_t place = spec->is_off_cpu || spec->is_wakeups || spec->is_trigger || spec->is_stand_in
                           ? 0
                           : specs->list.items[event_specs_leader(specs, i)].position;
        const char *name = target_cgroup_of(&recorder->options->target, place);
        int fd = -1;
        if (name && (spec->is_stand_in || !attr_is_dummy(&spec->attr)))
            TRY(fd = target_open_cgroup(name));
        folders.fds.items[folders.fds.count++] = fd;
    }

    /* A task can map its code on one CPU and run it on another. Switches, as of a trace, stay. */
    const struct cpu_list *chosen = &recorder->target.cpus;
    const struct perf_event_attr *tracker = &side_band_event_find(specs)->attr;
    bool tracks_all =
        attr_is_dummy(tracker) && !tracker->context_switch && !trace_setup_find(specs);
    return open_on(recorder,
                   (struct counter_target){-1, tracks_all ? online : chosen,
                                           .cgroup_fds = folders.fds.items, .sampled = chosen});
}

/* Each thread takes the place of a CPU, and so gets rings of its own. */
static int attach_to_each_thread(struct recorder *recorder)
{
    CLEANUP(target_release) struct target command = {0};
    const struct target *target = recorder->target.threads.count ? &recorder->target : &command;
    AUTO_CPU_LIST struct cpu_list any = {0};

    TRY(vec_push(&command.threads, (struct target_thread){.tid = recorder->workload.pid}));
    AUTO_FREE pid_t *tids = TRY_MEMORY(mem_zeroed(target->threads.count, sizeof(*tids)));
    vec_each(thread, &target->threads) {
        tids[any.numbers.count] = thread->tid;
        TRY(vec_push(&any.numbers, -1));
    }
    return open_on(recorder, (struct counter_target){tids[0], &any, .tids = tids});
}

int attach_open(struct recorder *recorder)
{
    AUTO_CPU_LIST struct cpu_list online = {0};

    if (trace_setup_is_per_thread(&recorder->specs, recorder->options))
        return attach_to_each_thread(recorder);
    TRY(cpu_list_online(&online));
    if (recorder->target.threads.count)
        return attach_to_threads(recorder, &online);
    if (recorder->target.cpus.numbers.count)
        return attach_to_cpus(recorder, &online);
    return open_on(recorder, (struct counter_target){recorder->workload.pid, &online});
}

static int encode_tasks(const struct recorder *recorder, struct text *out)
{
    const struct record_options *options = recorder->options;
    const struct header *header = &recorder->header;
    const struct target *target = &recorder->target;
    CLEANUP(target_release) struct target now = {0};

    if (target->cpus.numbers.count) {
        TRY(target_add_all_threads(&now));
    } else if (target->threads.count && target_resolve(&now, &options->target) < 0) {
        /* One of those that were named has gone. */
        return existing_encode(out, header, target);
    }
    return existing_encode(out, header, &now);
}

int attach_encode_existing(const struct recorder *recorder, struct text *out)
{
    const struct record_options *options = recorder->options;
    AUTO_TEXT struct text records = {0};

    if (options->sample_fields & PERF_SAMPLE_CGROUP &&
        !(options->unsynthesized & SYNTHESIZE_CGROUPS))
        TRY(existing_encode_cgroups(out, &recorder->header));
    if (!(options->unsynthesized & SYNTHESIZE_MAPPINGS))
        return encode_tasks(recorder, out);
    if (!(options->unsynthesized & SYNTHESIZE_TASKS))
        TRY(encode_tasks(recorder, &records));
    records_each(record, text_string(&records), records.size) {
        if (record->type != PERF_RECORD_MMAP2)
            text_add_bytes(out, record, record->size);
    }
    return text_status(out);
}
