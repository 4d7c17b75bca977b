#include "session/trace/history.h"

/* How many changes ahead a missing address is looked for. */
enum {
    LOOK_AHEAD = 64
};

void history_init(struct history *history)
{
    *history = (struct history){0};
    intern_init(&history->states, 0);
}

static void release_timelines(struct map *timelines)
{
    map_each(slot, timelines) {
        struct timeline *timeline = (struct timeline *)(uintptr_t)slot->value;
        vec_release(timeline);
        free(timeline);
    }
    map_release(timelines);
}

void history_release(struct history *history)
{
    release_timelines(&history->labels);
    release_timelines(&history->spaces);
    release_timelines(&history->tids);
    vec_release(&history->kernel_spaces);
    code_patches_release(&history->patches);
    intern_release(&history->states);
}

static int timeline_of(struct map *timelines, int32_t id, struct timeline **timeline)
{
    if ((*timeline = map_get_pointer(timelines, (uint32_t)id)))
        return 0;

    AUTO_FREE struct timeline *fresh = mem_new(struct timeline);
    if (!fresh)
        return -ENOMEM;
    TRY(map_put_pointer(timelines, (uint32_t)id, fresh));
    *timeline = TAKE(fresh);
    return 0;
}

static int add_change(struct timeline *timeline, uint64_t time, const void *value)
{
    if (timeline->count && vec_last(timeline)->value == value)
        return 0;
    if (timeline->count)
        time = MAX(time, vec_last(timeline)->time);
    return vec_push(timeline, (struct change){time, value});
}

/*
 * A lineage only gains mappings, so its last version serves for all of it. That makes up for the
 * coarse time of a trace, and lets decoded code be kept by lineage.
 */
static int add_space(struct timeline *timeline, uint64_t time, const struct address_space *space)
{
    const struct address_space *last = timeline->count ? vec_last(timeline)->value : NULL;

    if (!last || last->lineage != space->lineage || last->patch_count != space->patch_count)
        return add_change(timeline, time, space);
    vec_last(timeline)->value = space;
    return 0;
}

static int add_state(struct history *history, struct machine *machine, int32_t pid, int32_t tid,
                     uint64_t time)
{
    const struct thread_state *state;
    struct timeline *timeline;

    TRY(machine_thread_state(machine, pid, tid, &state));
    TRY(timeline_of(&history->spaces, state->label->pid, &timeline));
    TRY(add_space(timeline, time, state->user_space));
    TRY(add_space(&history->kernel_spaces, time, state->kernel_space));
    TRY(timeline_of(&history->labels, tid, &timeline));
    return add_change(timeline, time, state->label);
}

int history_add_switch(struct history *history, struct machine *machine, int32_t cpu, int32_t pid,
                       int32_t tid, uint64_t time)
{
    struct timeline *timeline;

    TRY(add_state(history, machine, pid, tid, time));
    TRY(timeline_of(&history->tids, cpu, &timeline));
    return add_change(timeline, time, (const void *)(intptr_t)tid);
}

int history_add_record(struct history *history, struct machine *machine,
                       const struct sample *trailer, uint64_t time)
{
    const struct record *record = trailer->record;
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    int32_t pid = (int32_t)cursor_u32(&body);
    int32_t tid = (int32_t)cursor_u32(&body);
    bool switches_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
        return add_state(history, machine, pid, tid, time);
    case PERF_RECORD_FORK:
        return add_state(history, machine, pid, (int32_t)cursor_u32(&body), time);
    case PERF_RECORD_TEXT_POKE:
        TRY(code_patches_add(&history->patches, record));
        TRY(address_space_patch(&machine->kernel_space, &machine->space_tags, &history->patches));
        return add_state(history, machine, -1, -1, time);
    case PERF_RECORD_KSYMBOL:
        return add_state(history, machine, -1, -1, time);
    case PERF_RECORD_ITRACE_START:
        return history_add_switch(history, machine, trailer->cpu, pid, tid, time);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (!switches_out)
            return history_add_switch(history, machine, trailer->cpu, trailer->pid, trailer->tid,
                                      time);
        return record->type == PERF_RECORD_SWITCH
                   ? 0
                   : history_add_switch(history, machine, trailer->cpu, pid, tid, time);
    default:
        return 0;
    }
}

int history_add_thread(struct history *history, struct machine *machine, int32_t tid)
{
    return map_get(&history->labels, (uint32_t)tid) ? 0 : add_state(history, machine, -1, tid, 0);
}

/* The change in force at `time`. Before the first, that one is the best guess. */
static size_t index_at(const struct timeline *timeline, uint64_t time)
{
    size_t low = 0;

    for (size_t high = timeline->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(timeline->items[middle].time <= time ? &low : &high) = middle;
    }
    return low;
}

static const void *value_at(const struct timeline *timeline, uint64_t time)
{
    return timeline->items[index_at(timeline, time)].value;
}

int32_t history_tid_on(const struct history *history, int32_t cpu, uint64_t time)
{
    const struct timeline *timeline = map_get_pointer(&history->tids, (uint32_t)cpu);
    return timeline ? (int32_t)(intptr_t)value_at(timeline, time) : -1;
}

static struct address_space *space_at(const struct timeline *timeline, uint64_t time,
                                      uint64_t wanted)
{
    size_t current = index_at(timeline, time);

    for (size_t i = current; wanted && i < MIN(timeline->count, current + LOOK_AHEAD); i++)
        if (address_space_find(timeline->items[i].value, wanted))
            return (struct address_space *)timeline->items[i].value;
    return (struct address_space *)timeline->items[current].value;
}

size_t history_patch_count(const struct history *history, uint64_t time)
{
    return space_at(&history->kernel_spaces, time, 0)->patch_count;
}

int history_state_at(struct history *history, int32_t tid, uint64_t time, uint64_t wanted,
                     const struct thread_state **state)
{
    const struct thread_label *label =
        value_at(map_get_pointer(&history->labels, (uint32_t)tid), time);
    const struct thread_state key = {
        label, space_at(map_get_pointer(&history->spaces, (uint32_t)label->pid), time, wanted),
        space_at(&history->kernel_spaces, time, wanted)};

    return (*state = intern(&history->states, &key, sizeof(key))) ? 0 : -ENOMEM;
}
