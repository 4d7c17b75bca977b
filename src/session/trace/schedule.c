#include "session/trace/schedule.h"

#include "format/attribution.h"

/* How many changes ahead a missing address is looked for. */
enum {
    LOOK_AHEAD = 64
};

static int add_number(struct history *history, uint64_t time, uint64_t number)
{
    if (history->versions.count) {
        if (history_latest(history)->number == number)
            return 0;
        time = MAX(time, history_latest(history)->since);
    }
    return vec_push(&history->versions, (struct version){time, .number = number});
}

static int patch_kernel(struct schedule *schedule)
{
    struct machine *machine = schedule->machine;
    struct version *version;

    TRY(machine_change(machine, &machine->kernel, &version));
    return address_space_patch(&version->space, &machine->space_tags, &schedule->patches);
}

int schedule_init(struct schedule *schedule, struct machine *machine)
{
    *schedule = (struct schedule){machine};
    intern_init(&schedule->states, 0);
    machine->remembers_all = true;
    TRY(patch_kernel(schedule));
    return add_number(&schedule->epochs, 0, machine_now(machine));
}

void schedule_release(struct schedule *schedule)
{
    map_each(slot, &schedule->cpus) {
        AUTO_FREE struct history *tids = (struct history *)(uintptr_t)slot->value;
        vec_release(&tids->versions);
    }
    map_release(&schedule->cpus);
    vec_release(&schedule->epochs.versions);
    process_space(&schedule->machine->kernel)->patches = NULL;
    code_patches_release(&schedule->patches);
    intern_release(&schedule->states);
}

/* By its format, since name= can call the event anything. */
static bool is_sched_switch(const struct tracepoint_format *format)
{
    static const char name[] = "sched_switch";

    return strcmp(format->system, "sched") == 0 && format->name_size == strlen(name) &&
           memcmp(format->name, name, format->name_size) == 0;
}

int schedule_find_switch_event(struct schedule *schedule, struct trace_formats *formats)
{
    vec_each(event, &formats->header->events) {
        const struct trace_field *field;

        TRY(trace_formats_find_field(formats, *event, "next_pid", &field));
        if (field && is_sched_switch(tracing_data_find(&formats->data, *event))) {
            schedule->switch_event = *event;
            schedule->next_tid = field;
        }
    }
    return 0;
}

/* From `time` on the thread runs on the CPU. `pid` is -1 if it is not known. */
static int add_switch(struct schedule *schedule, int32_t cpu, int32_t pid, int32_t tid,
                      uint64_t time)
{
    struct history *tids = map_get_pointer(&schedule->cpus, (uint32_t)cpu);
    struct task *thread;

    if (!tids) {
        AUTO_FREE struct history *added = mem_new(struct history);
        TRY(added ? map_put_pointer(&schedule->cpus, (uint32_t)cpu, added) : -ENOMEM);
        tids = TAKE(added);
    }
    TRY(machine_find_thread(schedule->machine, pid, tid, &thread));
    TRY(add_number(&schedule->epochs, time, machine_now(schedule->machine)));
    return add_number(tids, time, (uint32_t)tid);
}

int schedule_add_record(struct schedule *schedule, const struct sample *trailer, uint64_t time)
{
    const struct record *record = trailer->record;
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    int32_t pid = (int32_t)cursor_u32(&body);
    int32_t tid = (int32_t)cursor_u32(&body);

    if (record_is_switch(record) && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        return add_switch(schedule, trailer->cpu, trailer->pid, trailer->tid, time);
    if (record->type == PERF_RECORD_ITRACE_START || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        return add_switch(schedule, trailer->cpu, pid, tid, time);
    if (record->type == PERF_RECORD_TEXT_POKE) {
        TRY(code_patches_add(&schedule->patches, record));
        TRY(patch_kernel(schedule));
    }
    return add_number(&schedule->epochs, time, machine_now(schedule->machine));
}

int schedule_add_switch_sample(struct schedule *schedule, const struct record *record,
                               uint64_t time)
{
    struct sample sample = {0};

    TRY(sample_parse(schedule->switch_event, record, &sample));

    struct cursor raw = trace_field_value(schedule->next_tid, &sample);
    int32_t tid = (int32_t)cursor_u32(&raw);
    return raw.overrun ? 0 : add_switch(schedule, sample.cpu, -1, tid, time);
}

int32_t schedule_tid_on(const struct schedule *schedule, int32_t cpu, uint64_t time)
{
    const struct history *tids = map_get_pointer(&schedule->cpus, (uint32_t)cpu);
    return tids ? (int32_t)history_at(tids, time)->number : -1;
}

int32_t schedule_turn_on(const struct schedule *schedule, int32_t cpu, uint64_t time,
                         uint64_t *until)
{
    const struct history *tids = map_get_pointer(&schedule->cpus, (uint32_t)cpu);

    *until = UINT64_MAX;
    const struct version *turn = tids ? history_find(tids, time, until) : NULL;
    return turn ? (int32_t)turn->number : -1;
}

/*
 * A lineage only gains mappings, so its last version serves for all of it. That makes up for the
 * coarse time of a trace, and lets decoded code be kept by lineage.
 */
static const struct version *last_of_lineage(const struct version *first, const struct version *end)
{
    const struct version *low = first;

    while (end - low > 1) {
        const struct version *middle = low + (end - low) / 2;
        bool is_alike = middle->space && middle->space->lineage == first->space->lineage &&
                        middle->space->patch_count == first->space->patch_count;
        *(is_alike ? &low : &end) = middle;
    }
    return low;
}

static struct address_space *space_at(const struct machine *machine, const struct task *process,
                                      uint64_t epoch, uint64_t wanted)
{
    const struct version *next = process ? history_at(&process->history, epoch) : NULL;
    if (!next || !next->space)
        return machine->empty_space;

    const struct version *end = history_latest(&process->history) + 1;
    const struct version *current = last_of_lineage(next, end);
    for (int i = 0; wanted && i < LOOK_AHEAD && next < end && next->space; i++, next++)
        if (address_space_find((next = last_of_lineage(next, end))->space, wanted))
            return next->space;
    return current->space;
}

size_t schedule_patch_count(const struct schedule *schedule, uint64_t time)
{
    uint64_t epoch = history_at(&schedule->epochs, time)->number;
    return history_at(&schedule->machine->kernel.history, epoch)->space->patch_count;
}

/* The machine no longer changes, so this needs no lock. */
int schedule_state_at(struct schedule *schedule, int32_t tid, uint64_t time, uint64_t wanted,
                      const struct thread_state **state)
{
    struct machine *machine = schedule->machine;
    uint64_t epoch = history_at(&schedule->epochs, time)->number;
    const struct task *thread = map_get_pointer(&machine->threads, (uint32_t)tid);
    struct version then =
        thread ? *history_at(&thread->history, epoch) : (struct version){.id = -1};
    const struct task *process = map_get_pointer(&machine->processes, (uint32_t)then.id);
    struct thread_state key;

    memset(&key, 0, sizeof(key)); /* a key's padding counts */
    key.parallelism = (uint32_t)history_at(&machine->kernel.history, epoch)->id;
    key.user_space = space_at(machine, process, epoch, wanted);
    key.kernel_space = space_at(machine, &machine->kernel, epoch, wanted);
    TRY(machine_find_label(machine, then.comm, then.id, tid, &key.label));
    return (*state = intern(&schedule->states, &key, sizeof(key))) ? 0 : -ENOMEM;
}
