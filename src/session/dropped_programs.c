#include "session/dropped_programs.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/attribution.h"
#include "format/side_band.h"

#include <inttypes.h>
#include <stdio.h>

/* No program is loaded, run and ended this soon after its exec. */
#define SHORTEST_RUN (50 * NS_PER_US)

/* A task can be kept waiting in between, but after this its events were more likely paused. */
#define LONGEST_WAIT (100 * NS_PER_MS)

/* Events on whole CPUs report the false exit too, but go on to report the mappings. */
#define LONGEST_LOADING NS_PER_SECOND

/* Only the latest time of each kind of record counts, so their order does not matter. */
struct watched_process {
    int32_t pid;
    uint64_t exec_time;
    uint64_t mapping_time;
    uint64_t exit_time;
    char comm[COMM_SIZE];
};

static void add_named(struct dropped_tally *tally, const char *comm, uint64_t runs)
{
    for (size_t i = 0; i < COUNT_OF(tally->named); i++) {
        struct dropped_program *program = &tally->named[i];
        if (!program->runs)
            snprintf(program->comm, sizeof(program->comm), "%s", comm);
        if (!strncmp(program->comm, comm, COMM_SIZE - 1)) {
            program->runs += runs;
            return;
        }
    }
}

void dropped_tally_add(struct dropped_tally *tally, const char *comm, uint64_t runs)
{
    add_named(tally, comm, runs);
    tally->runs += runs;
}

void dropped_tally_merge(struct dropped_tally *tally, const struct dropped_tally *other)
{
    for (size_t i = 0; i < COUNT_OF(other->named) && other->named[i].runs; i++)
        add_named(tally, other->named[i].comm, other->named[i].runs);
    tally->runs += other->runs;
}

static void judge(struct dropped_programs *dropped, const struct watched_process *process)
{
    if (process->exec_time <= process->mapping_time || process->exit_time < process->exec_time)
        return;

    uint64_t gap = process->exit_time - process->exec_time;
    if (gap < LONGEST_WAIT)
        dropped_tally_add(gap < SHORTEST_RUN ? &dropped->sure : &dropped->likely, process->comm, 1);
}

static void forget(struct dropped_programs *dropped, const struct watched_process *process)
{
    if (map_get_pointer(&dropped->processes, (uint32_t)process->pid) == process)
        map_remove(&dropped->processes, (uint32_t)process->pid);
}

static void judge_exits_until(struct dropped_programs *dropped, uint64_t time)
{
    for (; dropped->first_exited < dropped->exited.count; dropped->first_exited++) {
        struct watched_process *process = dropped->exited.items[dropped->first_exited];
        if (process->exit_time > time)
            break;
        judge(dropped, process);
        forget(dropped, process);
        free(process);
    }

    size_t left = dropped->exited.count - dropped->first_exited;
    if (dropped->first_exited > left) {
        memcpy(dropped->exited.items, dropped->exited.items + dropped->first_exited,
               left * sizeof(struct watched_process *));
        dropped->exited.count = left;
        dropped->first_exited = 0;
    }
}

static int find_process(struct dropped_programs *dropped, int32_t pid,
                        struct watched_process **process)
{
    if ((*process = map_get_pointer(&dropped->processes, (uint32_t)pid)))
        return 0;

    AUTO_FREE struct watched_process *added = mem_new(struct watched_process);
    TRY(added ? map_put_pointer(&dropped->processes, (uint32_t)pid, added) : -ENOMEM);
    added->pid = pid;
    *process = TAKE(added);
    return 0;
}

static int see_exec(struct dropped_programs *dropped, const struct record *record, uint64_t time)
{
    struct watched_process *process;
    struct comm_record comm;

    TRY(comm_record_parse(record, &comm));
    TRY(find_process(dropped, comm.pid, &process));
    if (time >= process->exec_time) {
        process->exec_time = time;
        snprintf(process->comm, sizeof(process->comm), "%s", comm.comm);
    }
    return 0;
}

static int see_mapping(struct dropped_programs *dropped, const struct record *record, uint64_t time)
{
    struct watched_process *process;
    struct mmap_record mmap;

    TRY(mmap_record_parse(record, &mmap));
    TRY(find_process(dropped, mmap.pid, &process));
    process->mapping_time = MAX(process->mapping_time, time);
    return 0;
}

static int see_task(struct dropped_programs *dropped, const struct record *record, uint64_t time)
{
    struct watched_process *process;
    struct task_record task;

    TRY(task_record_parse(record, &task));
    if (task.pid != task.tid)
        return 0;
    if (record->type == PERF_RECORD_FORK) {
        process = map_get_pointer(&dropped->processes, (uint32_t)task.pid);
        if (process && process->exit_time && process->exit_time < time)
            forget(dropped, process); /* its pid is another's now */
        return 0;
    }
    TRY(find_process(dropped, task.pid, &process));
    if (!process->exit_time)
        TRY(vec_push(&dropped->exited, process));
    process->exit_time = MAX(process->exit_time, time);
    return 0;
}

/* Records without a time are in order. */
static uint64_t take_time(struct dropped_programs *dropped, const struct header *header,
                          const struct record *record)
{
    const struct event *event = record_event(header, record);
    uint64_t time = event->layout.trailer_time ? record_time(event, record) : 0;

    if (!time || time == UINT64_MAX)
        time = dropped->latest_time + 1;
    dropped->latest_time = MAX(dropped->latest_time, time);
    return time ?: 1;
}

int dropped_programs_see(struct dropped_programs *dropped, const struct header *header,
                         const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_COMM:
        if (!(record->misc & PERF_RECORD_MISC_COMM_EXEC))
            return 0;
        return see_exec(dropped, record, take_time(dropped, header, record));
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return see_mapping(dropped, record, take_time(dropped, header, record));
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return see_task(dropped, record, take_time(dropped, header, record));
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        dropped->may_lack_mappings = true;
        return 0;
    default:
        return 0;
    }
}

void dropped_programs_end_round(struct dropped_programs *dropped)
{
    if (dropped->last_round_time > LONGEST_LOADING)
        judge_exits_until(dropped, dropped->last_round_time - LONGEST_LOADING);
    dropped->last_round_time = dropped->latest_time;
}

/* The event that reports mappings, or NULL. */
static const struct perf_event_attr *find_tracker(const struct header *header)
{
    vec_each(event, &header->events) {
        if ((*event)->attr.mmap || (*event)->attr.mmap2)
            return &(*event)->attr;
    }
    return NULL;
}

struct dropped_tally dropped_programs_finish(struct dropped_programs *dropped,
                                             const struct header *header)
{
    const struct perf_event_attr *tracker = find_tracker(header);

    judge_exits_until(dropped, UINT64_MAX);
    if (!tracker)
        return (struct dropped_tally){0};

    /* With -C, a program may have been loaded on another CPU. */
    struct dropped_tally all = dropped->sure;
    bool follows_tasks = tracker->enable_on_exec || !(tracker->sample_type & PERF_SAMPLE_CPU);
    if (follows_tasks && !tracker->write_backward && !dropped->may_lack_mappings)
        dropped_tally_merge(&all, &dropped->likely);
    return all;
}

void dropped_programs_release(struct dropped_programs *dropped)
{
    judge_exits_until(dropped, UINT64_MAX);
    map_each(slot, &dropped->processes)
        free((void *)(uintptr_t)slot->value);
    map_release(&dropped->processes);
    vec_release(&dropped->exited);
}

int dropped_tally_note(const struct dropped_tally *tally, const char *result,
                       const struct notifier *notifier)
{
    AUTO_TEXT struct text names = {0};
    uint64_t unnamed = tally->runs;

    if (!tally->runs)
        return 0;
    for (size_t i = 0; i < COUNT_OF(tally->named) && tally->named[i].runs; i++) {
        text_add(&names, i ? ", '" : "'");
        text_add_name(&names, tally->named[i].comm);
        text_add_char(&names, '\'');
        if (tally->named[i].runs > 1)
            text_printf(&names, " (%" PRIu64 " times)", tally->named[i].runs);
        unnamed -= tally->named[i].runs;
    }
    if (unnamed)
        text_printf(&names, " and %" PRIu64 " more", unnamed);

    const char *list = text_string(&names);
    TRY(text_status(&names));
    notify(notifier,
           "%s partial: the kernel stopped measuring at the start of %s, as it does if a program "
           "is set-id, has file capabilities or is unreadable; run perk with the ids and rights "
           "that the program gets, or measure whole CPUs with -a",
           result, list);
    return 0;
}
