#include "views/flamegraph/source.h"

#include "base/pool.h"
#include "session/hindsight.h"
#include "views/omissions.h"

void flame_source_release(struct flame_source *source)
{
    if (source->sums)
        stack_sums_free(source->sums);
    vec_each(recording, &source->recordings) {
        free(recording->name);
        vec_release(&recording->samplings);
    }
    vec_release(&source->recordings);
    vec_release(&source->threads);
    vec_release(&source->cells);
    flame_lines_release(&source->lines);
    flame_code_release(&source->code);
    arena_release(&source->process_names);
    vec_each(share, &source->shares) {
        vec_release(&share->stacks);
        vec_release(&share->cells);
        vec_release(&share->lines);
    }
    vec_release(&source->shares);
    free(source->function_aliases);
    free(source->thread_aliases);
    intern_release(&source->alias_strings);
}

static int add_samplings(struct flame_recording *recording, const struct stack_sums *sums,
                         const struct profile *profile)
{
    const uint32_t *places = sums->event_places.items;

    while (recording->samplings.count < sums->events.count)
        TRY(vec_push(&recording->samplings, (struct flame_sampling){0}));
    vec_each(event, &session_header(profile->session)->events)
        recording->samplings.items[places[(*event)->index]] = (struct flame_sampling){
            .interval = attr_sample_interval(&(*event)->whole->attr), .is_recorded = true};
    vec_each(row, &profile->rows)
        recording->samplings.items[places[row->event->index]].samples += row->samples;
    return 0;
}

static uint32_t thread_place(const struct map *threads, const struct thread_label *label)
{
    return (uint32_t)map_get(threads, (uintptr_t)label) - 1;
}

static int compare_threads(const void *left, const void *right)
{
    const struct thread_label *a = *(const struct thread_label *const *)left;
    const struct thread_label *b = *(const struct thread_label *const *)right;

    return COMPARE(a->tid, b->tid) ?: COMPARE(a->pid, b->pid) ?: strcmp(a->comm, b->comm);
}

/* The keys of `threads` are a recording's labels. Each gets its place in the source, plus one. */
static int add_threads(struct flame_source *source, struct map *threads)
{
    uint32_t recording = (uint32_t)source->recordings.count - 1;
    AUTO_VEC VEC(const struct thread_label *) labels = {0};

    map_each(slot, threads)
        TRY(vec_push(&labels, (const struct thread_label *)(uintptr_t)slot->key));
    vec_sort(&labels, compare_threads);
    vec_each(each, &labels) {
        const struct thread_label *label = *each;
        const char *name = TRY_MEMORY(intern_string(&source->sums->thread_names, label->comm));
        TRY(vec_push(&source->threads,
                     (struct flame_thread){recording, label->tid, label->pid, intern_id(name)}));
        TRY(map_put(threads, (uintptr_t)label, source->threads.count));
    }
    return 0;
}

static int add_rows(struct flame_source *source, const struct profile *profile)
{
    CLEANUP(map_release) struct map threads = {0};
    const uint32_t *stack = source->sums->row_places.items;

    vec_each(row, &profile->rows)
        TRY(map_put(&threads, (uintptr_t)row->thread, true));
    TRY(add_threads(source, &threads));
    vec_each(row, &profile->rows)
        TRY(vec_push(&source->cells,
                     (struct flame_cell){*stack++, thread_place(&threads, row->thread), row->period,
                                         row->samples}));
    return 0;
}

static unsigned slice_at(struct time_span span, unsigned doublings, uint64_t time)
{
    return 1 + (unsigned)((time >> doublings) - (span.first >> doublings));
}

/* Each worker's moments become a run of the source's cells. */
struct cell_maker {
    struct flame_source *source;
    const struct profile *profile;
    const struct map *threads;
    size_t starts[POOL_MAX_WORKERS];
};

static int make_cells(void *context, size_t index, unsigned worker)
{
    const struct cell_maker *maker = context;
    const struct stack_times *times = profile_stack_times(maker->profile, (unsigned)index);
    struct flame_cell *cell = &maker->source->cells.items[maker->starts[index]];
    struct time_span span = vec_last(&maker->source->recordings)->span;
    unsigned doublings = time_span_doublings(span);

    (void)worker;
    vec_each(moment, &times->moments) {
        uint64_t time = stack_times_start_of(times, moment);
        prefetch(moment[MIN(vec_last(&times->moments) - moment, GROUP_SIZE)].tally);
        *cell++ = (struct flame_cell){
            maker->source->sums->row_places.items[tally_place(moment->tally)],
            thread_place(maker->threads, moment->thread), moment->period, moment->samples,
            moment->is_timed ? (uint8_t)slice_at(span, doublings, time) : 0};
    }
    return 0;
}

static int name_processes(struct flame_source *source, struct session *session, size_t first)
{
    for (size_t i = first; i < source->threads.count; i++) {
        struct flame_thread *thread = &source->threads.items[i];
        const char *name;

        TRY(session_process_name(session, thread->pid, &name));
        thread->process = TRY_MEMORY(arena_strdup(&source->process_names, name));
    }
    return 0;
}

static int add_moments(struct flame_source *source, const struct profile *profile)
{
    CLEANUP(map_release) struct map threads = {0};
    struct cell_maker maker = {source, profile, &threads};
    unsigned workers = session_workers(profile->session);
    size_t first_thread = source->threads.count;
    size_t count = 0;

    for (unsigned worker = 0; worker < workers; worker++) {
        const struct stack_times *times = profile_stack_times(profile, worker);
        const struct thread_label *noted = NULL;

        maker.starts[worker] = source->cells.count + count;
        count += times->moments.count;
        time_span_include(&vec_last(&source->recordings)->span, times->span);
        vec_each(moment, &times->moments)
            if (moment->thread != noted)
                TRY(map_put(&threads, (uintptr_t)(noted = moment->thread), true));
    }
    TRY(add_threads(source, &threads));
    TRY(name_processes(source, profile->session, first_thread));
    TRY(vec_reserve(&source->cells, count));
    source->cells.count += count;
    return count ? parallel_for(workers_for_tallies(workers, count), workers, make_cells, &maker)
                 : 0;
}

int flame_source_add(struct flame_source *source, const struct profile *profile, const char *name,
                     bool is_old)
{
    if (!source->sums) {
        flame_lines_init(&source->lines);
        flame_code_init(&source->code);
        TRY(stack_sums_new(&source->sums));
    }
    TRY(vec_push(&source->recordings, (struct flame_recording){.is_old = is_old}));
    struct flame_recording *recording = vec_last(&source->recordings);
    recording->name = TRY_MEMORY(mem_strdup(name));
    recording->kept_samples = session_totals(profile->session)->samples;
    recording->lost_samples = omissions_count_lost(profile->session);

    source->is_diff |= is_old;
    source->sums->namer.marks_waits = true;
    TRY(stack_sums_add(source->sums, profile));
    TRY(add_samplings(recording, source->sums, profile));
    if (!source->has_times)
        return add_rows(source, profile);
    TRY(flame_lines_add(&source->lines, source->sums, profile,
                        (uint32_t)source->recordings.count - 1));
    return add_moments(source, profile);
}

/* Clocks of different machines and runs share nothing, so each recording starts at slice 1. */
static int equalize_slices(struct flame_source *source)
{
    AUTO_FREE unsigned *own = TRY_MEMORY(mem_zeroed(source->recordings.count, sizeof(*own)));

    for (size_t i = 0; i < source->recordings.count; i++) {
        own[i] = time_span_doublings(source->recordings.items[i].span);
        source->doublings = MAX(source->doublings, own[i]);
    }
    vec_each(cell, &source->cells) {
        uint32_t i = source->threads.items[cell->thread].recording;
        struct time_span span = source->recordings.items[i].span;
        if (own[i] == source->doublings || !cell->slice)
            continue;
        uint64_t time = ((span.first >> own[i]) + cell->slice - 1) << own[i];
        cell->slice = (uint8_t)slice_at(span, source->doublings, time);
    }
    return 0;
}

static int deal_out_shares(struct flame_source *source)
{
    const struct stack_sums *sums = source->sums;
    AUTO_FREE uint32_t *events = TRY_MEMORY(mem_zeroed(sums->stacks.count, sizeof(*events)));

    while (source->shares.count < sums->events.count)
        TRY(vec_push(&source->shares, (struct flame_share){0}));
    for (uint32_t i = 0; i < sums->stacks.count; i++) {
        events[i] = sums->stacks.items[i]->event;
        TRY(vec_push(&source->shares.items[events[i]].stacks, i));
    }
    for (size_t i = 0; i < source->cells.count; i++)
        TRY(vec_push(&source->shares.items[events[source->cells.items[i].stack]].cells,
                     (uint32_t)i));
    for (size_t i = 0; i < source->lines.sums.count; i++)
        TRY(vec_push(&source->shares.items[source->lines.sums.items[i].event].lines, (uint32_t)i));
    return 0;
}

int flame_source_finish(struct flame_source *source)
{
    TRY(equalize_slices(source));
    TRY(deal_out_shares(source));
    return source->is_diff ? flame_aliases_find(source) : 0;
}

struct flame_sampling flame_source_sampling(const struct flame_source *source, size_t recording,
                                            const struct summed_event *event)
{
    const struct flame_recording *found = &source->recordings.items[recording];
    size_t index = (size_t)(event - source->sums->events.items);

    return index < found->samplings.count ? found->samplings.items[index]
                                          : (struct flame_sampling){0};
}

bool flame_source_can_draw(const struct flame_source *source, const struct summed_event *event)
{
    bool is_recorded[2] = {false, !source->is_diff}; /* by is_old */

    for (size_t i = 0; i < source->recordings.count; i++)
        is_recorded[source->recordings.items[i].is_old] |=
            flame_source_sampling(source, i, event).is_recorded;
    return event->samples && is_recorded[false] && is_recorded[true];
}
