/* Follows the processes that generate code, so that their maps and dumps go into the recording. */
#include "record/keep/watcher.h"

#include "format/encode.h"
#include "format/side_band.h"
#include "kernel/policy.h"
#include "record/keep/jit_runtime.h"

#include <sys/resource.h>

enum {
    DESCRIPTORS_PER_RUNTIME = 3,
    MAX_KEPT_SIZE = 256 << 20,
    SENT_PER_ROUND = 1 << 20, /* a few milliseconds of packing */
};

/* Half of them are left for rings and outputs. */
static bool has_descriptors_for(size_t runtimes)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           runtimes * DESCRIPTORS_PER_RUNTIME <= limit.rlim_cur / 2;
}

static int add_runtime(struct jit_files *jit, pid_t pid, uint64_t time, struct jit_runtime **result)
{
    AUTO(jit_runtime) struct jit_runtime *runtime = NULL;
    struct jit_runtime *earlier = TAKE(*result);

    if (!has_descriptors_for(jit->active.count + 1) && !policy_raise_file_limit()) {
        jit->missed_some = true;
        return 0;
    }
    TRY(vec_reserve(&jit->all, 1));
    TRY(vec_reserve(&jit->active, 1));
    TRY(jit_runtime_new(pid, (struct jit_listing){jit->next_serial++, time}, earlier,
                        jit->look_before ?: 1, &runtime));
    TRY(map_put_pointer(&jit->latest, (uint32_t)pid, runtime));
    runtime->is_being_sent = jit->is_sending;
    jit->active.items[jit->active.count++] = runtime;
    *result = jit->all.items[jit->all.count++] = TAKE(runtime);
    return 0;
}

/* Gives the process that made a mapping at that time, or NULL if there is no room for it. */
static int find_runtime(struct jit_files *jit, pid_t pid, uint64_t time,
                        struct jit_runtime **result)
{
    struct jit_runtime *runtime = *result = map_get_pointer(&jit->latest, (uint32_t)pid);

    /* The rings are read one after another, so the first mapping need not come first. */
    if (runtime && time <= runtime->listing.seen_at) {
        runtime->is_listing_sent &= time == runtime->listing.seen_at;
        runtime->listing.seen_at = time;
        return 0;
    }
    if (runtime)
        TRY(jit_runtime_check(runtime));
    /* One that ended just now made this mapping, unless another has its pid. */
    if (runtime &&
        (!jit_runtime_has_ended(runtime) || (runtime->is_checked && !runtime->has_successor)))
        return 0;
    return add_runtime(jit, pid, time, result);
}

int jit_files_see_code(struct jit_files *jit, pid_t pid, uint64_t time)
{
    struct jit_runtime *runtime;

    TRY(find_runtime(jit, pid, time, &runtime));
    if (runtime)
        runtime->mapped_at = MAX(runtime->mapped_at, time ?: 1);
    return 0;
}

int jit_files_see_dump(struct jit_files *jit, pid_t pid, uint64_t time, const char *path, int fd)
{
    AUTO_CLOSE int taken = fd;
    struct jit_runtime *runtime;

    TRY(find_runtime(jit, pid, time, &runtime));
    return runtime ? jit_runtime_add_file(runtime, path, take_fd(&taken)) : 0;
}

int jit_files_see_task(struct jit_files *jit, const struct record *record, uint64_t time)
{
    struct comm_record comm;
    struct task_record task;

    if (record->type == PERF_RECORD_COMM) {
        TRY(comm_record_parse(record, &comm));
        return record->misc & PERF_RECORD_MISC_COMM_EXEC
                   ? vec_push(&jit->events, (struct jit_event){JIT_MARK_EXEC, comm.pid, 0, time})
                   : 0;
    }
    TRY(task_record_parse(record, &task));
    if (task.pid != task.tid || record->misc & PERF_RECORD_MISC_FORK_EXEC)
        return 0;

    struct jit_runtime *runtime = map_get_pointer(&jit->latest, (uint32_t)task.pid);
    enum jit_mark mark = record->type == PERF_RECORD_EXIT ? JIT_MARK_EXIT : JIT_MARK_FORK;
    if (runtime && mark == JIT_MARK_EXIT) {
        runtime->is_exiting = true;
        runtime->is_checked &= jit_runtime_has_ended(runtime);
    }
    return vec_push(&jit->events, (struct jit_event){mark, task.pid, task.parent_pid, time});
}

void jit_files_see_stale_map(struct jit_files *jit, pid_t pid, uint64_t since)
{
    struct jit_runtime *runtime = map_get_pointer(&jit->latest, (uint32_t)pid);

    if (runtime && !runtime->stale_since)
        runtime->stale_since = since;
}

int jit_files_see_asked_map(struct jit_files *jit, pid_t pid)
{
    return vec_push(&jit->events, (struct jit_event){JIT_MARK_ASKED, pid, 0, UINT64_MAX});
}

static int compare_by_time(const void *a, const void *b)
{
    return COMPARE(((const struct jit_event *)a)->time, ((const struct jit_event *)b)->time);
}

/* They wait for the end of the round, since the mappings before them may be in a later ring. */
static int apply_events(struct jit_files *jit)
{
    vec_sort(&jit->events, compare_by_time);
    vec_each(event, &jit->events) {
        bool is_fork = event->mark == JIT_MARK_FORK;
        struct jit_runtime *runtime =
            map_get_pointer(&jit->latest, (uint32_t)(is_fork ? event->parent_pid : event->pid));

        if (runtime && !is_fork)
            TRY(jit_runtime_mark(runtime, event->mark, event->time, jit->look_before ?: 1));
        else if (runtime && runtime->mapped_at && !runtime->is_done &&
                 runtime->listing.seen_at <= event->time)
            TRY(jit_files_see_code(jit, event->pid, event->time));
    }
    jit->events.count = 0;
    return 0;
}

static size_t kept_size_of(const struct jit_runtime *runtime)
{
    return sizeof(*runtime) + runtime->packed.size + runtime->growths.size + runtime->maps.size;
}

static void forget(struct jit_files *jit, struct jit_runtime *runtime)
{
    struct jit_runtime *later = map_get_pointer(&jit->latest, (uint32_t)runtime->pid);

    if (later == runtime)
        map_remove(&jit->latest, (uint32_t)runtime->pid);
    for (; later; later = later->earlier) {
        if (later->earlier == runtime)
            later->earlier = runtime->earlier;
    }
    jit->kept_size -= kept_size_of(runtime);
    jit->missed_some = true;
    jit_runtime_free(runtime);
}

/* A flight recorder runs without end. Freeing a quarter at a time keeps this linear. */
static void forget_oldest(struct jit_files *jit)
{
    size_t left = 0;

    vec_each(runtime, &jit->all) {
        if ((*runtime)->is_done && jit->kept_size > MAX_KEPT_SIZE / 4 * 3)
            forget(jit, *runtime);
        else
            jit->all.items[left++] = *runtime;
    }
    jit->all.count = left;
}

int jit_files_end_round(struct jit_files *jit, const struct perf_event_attr *attr)
{
    struct jit_round round = {attr, jit->last_look};

    TRY(apply_events(jit));
    jit->look_before = jit->last_look;
    jit->last_look = clock_now(CLOCK_REALTIME);
    for (size_t i = jit->active.count; i--;) {
        struct jit_runtime *runtime = jit->active.items[i];

        TRY(jit_runtime_look(runtime, &round));
        if (runtime->is_done) {
            jit->kept_size += kept_size_of(runtime);
            jit->active.items[i] = jit->active.items[--jit->active.count];
        }
    }
    if (jit->kept_size > MAX_KEPT_SIZE)
        forget_oldest(jit);
    return 0;
}

int jit_files_send(struct jit_files *jit, struct text *records)
{
    size_t allowance = SENT_PER_ROUND;

    vec_each(runtime, &jit->active) {
        (*runtime)->is_being_sent = true;
        TRY(jit_runtime_send(*runtime, &allowance, records));
    }
    jit->is_sending = true;
    return 0;
}

int jit_files_attach(struct jit_files *jit, struct header *header, const struct notifier *notifier)
{
    AUTO_TEXT struct text list = {0};

    TRY(jit_files_end_round(jit, &header->events.items[0]->attr));
    vec_each(runtime, &jit->all)
        TRY(jit_runtime_attach(*runtime, &list, notifier));
    vec_each(runtime, &jit->all) {
        if (map_get_pointer(&jit->latest, (uint32_t)(*runtime)->pid) == *runtime)
            TRY(jit_runtime_attach_listings(*runtime, &list));
    }
    if (jit->missed_some)
        notify(notifier,
               "the JIT files of some processes are not in the recording, since too many ran; "
               "keep them, or raise 'ulimit -n' if they ran at once");
    return store_feature(header, FEATURE_ATTACHMENTS, &list);
}

void jit_files_release(struct jit_files *jit)
{
    vec_each(runtime, &jit->all)
        jit_runtime_free(*runtime);
    vec_release(&jit->all);
    vec_release(&jit->active);
    vec_release(&jit->events);
    map_release(&jit->latest);
}
