#include "profile/profile.h"

#include "base/pool.h"
#include "format/reader.h"
#include "profile/idle.h"
#include "profile/stack_times.h"
#include "profile/tally.h"

/* Each takes a row. */
enum {
    MOST_SLICES_OF_A_WAIT = 1 << 20
};

enum naming_state {
    NAME_NOT_LOOKED_UP,
    NAME_FOUND,
    NAME_MISSING,
};

struct profile_worker {
    _Alignas(CACHE_LINE_SIZE) struct tally_table table;
    VEC(uint64_t) group_tallies;
    struct stack_times times;
    struct known_trace *known_traces;
    struct text scratch;
    VEC(uint8_t) naming; /* by location id; small enough to stay in the cache */
};

struct collector {
    struct view view;
    struct profile_options options;
    struct profile_worker *workers;
    struct trait_source traits;
    struct profile *profile;
    VEC(enum wait_kind) wait_kinds; /* by event index */
};

struct cgroup {
    _Atomic(const char *) path;
    uint64_t id;
};

static int look_up_naming(struct profile_worker *worker, const struct frame *frame)
{
    const struct symbol *symbol;

    while (worker->naming.count <= frame->location_id)
        TRY(vec_push(&worker->naming, NAME_NOT_LOOKED_UP));
    TRY(location_symbol(frame->location, &symbol));
    worker->naming.items[frame->location_id] = symbol ? NAME_FOUND : NAME_MISSING;
    return 0;
}

/* Sets `unwanted` if only what has a name counts, and this has none. */
static int check_name(const struct collector *collector, const struct frame *frame, bool *unwanted)
{
    const struct symbol *symbol;

    if (LIKELY(!collector->options.named_only))
        return 0;
    TRY(location_symbol(frame->location, &symbol));
    *unwanted |= !symbol;
    return 0;
}

static int add_unnamed_addresses(struct profile_worker *worker, const struct call_stack *stack,
                                 struct tally *tally)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = &stack->frames[i];
        uint32_t id = frame->location_id;

        if (UNLIKELY(id >= worker->naming.count || !worker->naming.items[id]))
            TRY(look_up_naming(worker, frame));
        if (worker->naming.items[id] == NAME_MISSING) {
            memcpy(&tally->words[tally->key.word_count], &frame->address, sizeof(uint64_t));
            tally->key.word_count += 2;
        }
    }
    return 0;
}

static ALWAYS_INLINE struct tally_key key_of(const struct profile_options *options,
                                             const struct delivery *delivery)
{
    const struct sample *sample = &delivery->sample;
    const struct thread_label *thread = delivery->thread->label;
    uint32_t depth = (uint32_t)delivery->stack.depth;

    return (struct tally_key){.thread = options->threads ? thread : thread->by_name,
                              .location = delivery->ip.location_id,
                              .event = (uint16_t)sample->event->index,
                              .cpu = options->cpus ? (uint16_t)(sample->cpu + 1U) : 0,
                              .depth = depth,
                              .is_cut = delivery->stack.cut,
                              .outran_copy = delivery->stack.outran_copy,
                              .word_count = depth};
}

static ALWAYS_INLINE void start_tally(const struct profile_options *options,
                                      const struct delivery *delivery, struct tally *tally)
{
    const struct sample *sample = &delivery->sample;
    uint64_t period = options->unit == UNIT_WEIGHT ? MAX(sample_weight(sample), 1) : sample->period;

    *tally =
        (struct tally){{period, 1}, .first = delivery->number, .key = key_of(options, delivery)};
    for (size_t i = 0; i < delivery->stack.depth; i++)
        tally->words[i] = delivery->stack.frames[i].location_id;
}

static int add_traits(struct collector *collector, struct profile_worker *worker,
                      struct subject *subject, struct tally *tally)
{
    subject->source = &collector->traits;
    subject->known_traces = &worker->known_traces;
    subject->scratch = &worker->scratch;
    for (unsigned left = collector->options.traits; left; left &= left - 1) {
        uint64_t value;

        TRY(trait_read(subject, left & -left, &value));
        memcpy(&tally->words[tally->key.word_count], &value, sizeof(value));
        tally->key.word_count += 2;
    }
    return 0;
}

static size_t trait_words(unsigned traits)
{
    return 2 * (size_t)__builtin_popcount(traits);
}

static ALWAYS_INLINE int finish_tally(struct collector *collector, struct profile_worker *worker,
                                      struct subject *subject, struct tally *tally)
{
    if (subject->delivery->stack.depth && collector->options.unnamed_addresses)
        TRY(add_unnamed_addresses(worker, &subject->delivery->stack, tally));
    return UNLIKELY(collector->options.traits) ? add_traits(collector, worker, subject, tally) : 0;
}

/* In 64-bit words. */
static size_t tally_room(size_t depth, size_t more_words)
{
    return tally_size(3 * depth + more_words) / sizeof(uint64_t);
}

static int count_branches(struct collector *collector, struct profile_worker *worker,
                          const struct delivery *delivery)
{
    size_t room = tally_room(delivery->stack.depth, trait_words(collector->options.traits));
    struct tally *tallies[GROUP_SIZE];

    TRY(vec_reserve(&worker->group_tallies, GROUP_SIZE * room));
    for (uint32_t next = 0; next < delivery->sample.branch_count;) {
        size_t count = 0;
        while (next < delivery->sample.branch_count && count < GROUP_SIZE) {
            struct tally *tally = (struct tally *)(worker->group_tallies.items + count * room);
            struct subject subject;
            bool unwanted = false;

            TRY(subject_of_branch(delivery, next++, &subject));
            TRY(check_name(collector, &subject.from, &unwanted));
            TRY(check_name(collector, &subject.to, &unwanted));
            if (unwanted)
                continue;
            start_tally(&collector->options, delivery, tally);
            tally->weight.period = 1;
            tally->key.location = subject.to.location_id;
            TRY(finish_tally(collector, worker, &subject, tally));
            tallies[count++] = tally;
        }
        TRY(tally_table_add(&worker->table, tallies, count));
    }
    return 0;
}

static bool is_timed_wait(const struct collector *collector, const struct sample *sample)
{
    return collector->wait_kinds.items[sample->event->index] && sample->period &&
           wait_is_timed(sample);
}

/* Counts a wait in each slice of time that it covers. TRAIT_TIME is the first of its traits. */
static int count_slices(struct collector *collector, struct profile_worker *worker,
                        const struct sample *sample, struct tally *tally)
{
    uint32_t *time = tally->words + tally->key.word_count - trait_words(collector->options.traits);
    uint64_t quantum = collector->options.time_quantum;
    struct wait_span rest = {sample->time, sample->period};
    uint64_t samples = 1;

    if (rest.length / quantum > MOST_SLICES_OF_A_WAIT)
        return failure(E2BIG, "a wait covers over a million slices of time; raise --time-quantum");
    while (rest.length) {
        struct wait_span piece = session_take_piece(collector->profile->session, &rest, quantum);
        uint64_t slice = rest.end - rest.end % quantum;

        memcpy(time, &slice, sizeof(slice));
        tally->weight = (struct weight){piece.length, samples};
        TRY(tally_table_add(&worker->table, &tally, 1));
        samples = 0;
    }
    return 0;
}

static int add_times(const struct collector *collector, struct profile_worker *worker,
                     const struct tally *tally, const struct delivery *delivery)
{
    if (UNLIKELY(is_timed_wait(collector, &delivery->sample)))
        return stack_times_add_wait(&worker->times, tally->kept, delivery,
                                    collector->profile->session);
    return stack_times_add(&worker->times, tally->kept, delivery, tally->weight.samples);
}

static int note_cgroup(struct profile *profile, const struct record *record)
{
    if (record->type != PERF_RECORD_CGROUP)
        return 0;

    struct cursor cursor = cursor_over(record + 1, record->size - sizeof(*record), false);
    uint64_t id = cursor_u64(&cursor);
    size_t left = cursor_left(&cursor);
    const char *path = cursor_take(&cursor, left);
    if (left == 0)
        return 0;

    struct cgroup *cgroup = TRY_MEMORY(intern(&profile->cgroups, &id, sizeof(id)));
    cgroup->path = TRY_MEMORY(intern(&profile->strings, path, strnlen(path, left)));
    return 0;
}

const char *profile_cgroup_path(const struct profile *profile, uint64_t id)
{
    const struct cgroup *cgroup = intern_find(&profile->cgroups, &id, sizeof(id));
    return cgroup ? cgroup->path : NULL;
}

static int count_group(struct view *view, const struct delivery_group *group)
{
    struct collector *collector = CONTAINER_OF(view, struct collector, view);
    struct profile_worker *worker = &collector->workers[group->worker];
    size_t more_words = trait_words(collector->options.traits);
    struct tally *tallies[GROUP_SIZE];
    const struct delivery *counted[GROUP_SIZE];
    bool is_imported = session_reader(collector->profile->session)->is_imported;
    size_t room = 0;
    size_t count = 0;

    for (size_t i = 0; i < group->count; i++)
        room += tally_room(group->items[i].stack.depth, more_words);
    TRY(vec_reserve(&worker->group_tallies, room));

    uint64_t *next = worker->group_tallies.items;
    for (size_t i = 0; i < group->count; i++) {
        const struct delivery *item = &group->items[i];
        if (UNLIKELY(item->form == ITEM_OTHER_RECORD)) {
            TRY(note_cgroup(collector->profile, item->sample.record));
            if (collector->options.see_record)
                TRY(collector->options.see_record(collector->options.context, item));
            continue;
        }
        bool unwanted = false;
        TRY(check_name(collector, &item->ip, &unwanted));
        if (unwanted)
            continue;
        if (UNLIKELY(collector->options.unit == UNIT_BRANCH)) {
            TRY(count_branches(collector, worker, item));
        } else {
            counted[count] = item;
            struct tally *tally = tallies[count++] = (struct tally *)next;
            struct subject subject;
            subject.delivery = item;
            subject.branch = NULL;
            start_tally(&collector->options, item, tally);
            TRY(finish_tally(collector, worker, &subject, tally));
            next += tally_size(tally->key.word_count) / sizeof(uint64_t);
            if (UNLIKELY(collector->options.traits & TRAIT_TIME) &&
                is_timed_wait(collector, &item->sample)) {
                TRY(tally_table_add(&worker->table, tallies, count - 1)); /* they came first */
                TRY(count_slices(collector, worker, &item->sample, tally));
                count = 0;
            }
        }
    }
    for (size_t i = 0; UNLIKELY(is_imported) && i < count; i++)
        tallies[i]->weight.samples = counted[i]->sample.weight;
    TRY(tally_table_add(&worker->table, tallies, count));
    for (size_t i = 0; collector->options.times && i < count; i++)
        TRY(add_times(collector, worker, tallies[i], counted[i]));
    for (size_t i = 0; group->counters && i < count; i++)
        group->counters[counted[i] - group->items] = &tallies[i]->kept->weight;
    return 0;
}

const struct stack_times *profile_stack_times(const struct profile *profile, unsigned worker)
{
    return &profile->workers[worker].times;
}

static enum repeat_key repeat_key_of(const struct collector *collector)
{
    const struct profile_options *options = &collector->options;

    if (collector->view.needs_stacks || options->traits || options->times || options->cpus ||
        options->unit != UNIT_PERIOD || session_reader(collector->profile->session)->is_imported)
        return 0;
    return options->threads ? REPEATS_BY_THREAD : REPEATS_BY_NAME;
}

static int add_event(struct view *view, const struct event *event)
{
    struct collector *collector = CONTAINER_OF(view, struct collector, view);

    TRY(vec_push(&collector->wait_kinds, event_wait_kind(event)));
    view->needs_sources |= session_shows_inlines(collector->profile->session, event);
    view->needs_stacks |=
        collector->options.stacks &&
        (event_samples(event, PERF_SAMPLE_CALLCHAIN) || event_has_stack_copies(event) ||
         session_options(collector->profile->session)->selection.adds_branches);
    view->repeats = repeat_key_of(collector);
    return collector->options.traits & TRAITS_OF_STRINGS
               ? trace_printer_add_event(collector->traits.printer, event)
               : 0;
}

struct row_maker {
    struct profile *profile;
    struct tally *const *sums;
    const enum wait_kind *wait_kinds;
};

static int make_row(void *context, size_t index, unsigned worker)
{
    const struct row_maker *maker = context;
    struct profile *profile = maker->profile;
    const struct tally *tally = maker->sums[index];
    struct location *location = session_location(profile->session, tally->key.location);
    enum wait_kind kind = maker->wait_kinds[tally->key.event];

    (void)worker;
    prefetch(maker->sums[MIN(index + GROUP_SIZE, profile->rows.count - 1)]);
    profile->rows.items[index] = (struct profile_row){
        .event = session_header(profile->session)->events.items[tally->key.event]->shown,
        .recorded_event = tally->key.event,
        .thread = tally->key.thread,
        .location = location,
        .traits =
            (const void *)(tally->words + tally->key.word_count - trait_words(profile->traits)),
        .stack = tally->words,
        .unnamed_addresses = (const void *)(tally->words + tally->key.depth),
        .depth = tally->key.depth,
        .is_cut = tally->key.is_cut,
        .outran_copy = tally->key.outran_copy,
        .cpu = tally->key.cpu - 1,
        .state = kind ? wall_state_of(kind, location) : WALL_RUNNING,
        .samples = tally->weight.samples,
        .period = tally->weight.period,
    };
    return 0;
}

static void drop_idle_rows(struct profile *profile, struct tally *const *sums)
{
    size_t kept = 0;

    for (size_t i = 0; i < profile->rows.count; i++) {
        bool is_idle = profile->rows.items[i].state == WALL_IDLE;
        sums[i]->place = is_idle ? NO_TALLY_PLACE : kept;
        profile->rows.items[kept] = profile->rows.items[i];
        kept += !is_idle;
    }
    profile->rows.count = kept;
    for (unsigned i = 0; i < session_workers(profile->session); i++)
        stack_times_drop_unplaced(&profile->workers[i].times);
}

static int make_rows(const struct collector *collector, struct profile *profile)
{
    unsigned worker_count = session_workers(profile->session);
    struct tally_table *tables[POOL_MAX_WORKERS];
    AUTO_VEC tally_list sums = {0};

    for (unsigned i = 0; i < worker_count; i++)
        tables[i] = &profile->workers[i].table;
    TRY(tally_tables_merge(tables, worker_count, &sums));
    TRY(vec_reserve(&profile->rows, sums.count));
    profile->rows.count = sums.count;
    TRY(parallel_for(workers_for_tallies(worker_count, sums.count), sums.count, make_row,
                     &(struct row_maker){profile, sums.items, collector->wait_kinds.items}));
    if (collector->options.finds_idle)
        TRY(idle_rows_mark(profile));
    if (session_options(profile->session)->selection.hides_idle)
        drop_idle_rows(profile, sums.items);
    return 0;
}

struct naming {
    const struct session *session;
    bool with_sources;
};

static int name_location(void *context, size_t id, unsigned worker)
{
    const struct naming *naming = context;
    struct location *location = session_location(naming->session, (uint32_t)id);
    const struct symbol *symbol;
    const struct source_stack *source;

    if (worker == 0 && id % 256 == 0)
        notify_progress(session_options(naming->session)->notifier, "looking up names", id,
                        session_location_count(naming->session));
    TRY(location_symbol(location, &symbol));
    return naming->with_sources ? location_source(location, &source) : 0;
}

int profile_look_up_names(const struct profile *profile)
{
    const struct session *session = profile->session;
    struct naming naming = {session};

    vec_each(event, &session_header(session)->events)
        naming.with_sources |= session_shows_inlines(session, *event);

    int result = parallel_for(session_workers(session), session_location_count(session),
                              name_location, &naming);
    notify_progress(session_options(session)->notifier, NULL, 0, 0);
    return result;
}

int profile_new(struct session *session, unsigned traits, struct profile **profile)
{
    *profile = TRY_MEMORY(mem_new(struct profile));
    (*profile)->session = session;
    (*profile)->traits = traits;
    intern_init(&(*profile)->strings, 0);
    intern_init(&(*profile)->cgroups, offsetof(struct cgroup, id));
    return 0;
}

/* A failure leaves the collector as it was, since a live session may still deliver to it. */
static int start_profile(struct collector *collector, struct session *session)
{
    AUTO(profile) struct profile *profile = NULL;

    TRY(profile_new(session, collector->options.traits, &profile));
    profile->workers = TRY_MEMORY(mem_aligned(session_workers(session), sizeof(*profile->workers)));
    collector->workers = profile->workers;
    collector->traits.strings = &profile->strings;
    collector->profile = TAKE(profile);
    return 0;
}

int collector_new(struct session *session, const struct profile_options *options,
                  struct collector **collector)
{
    AUTO(collector) struct collector *made = TRY_MEMORY(mem_new(struct collector));
    const struct selection_options *selection = &session_options(session)->selection;

    made->options = *options;
    made->options.finds_idle |= selection->hides_idle;
    made->options.stacks |= made->options.finds_idle;
    made->options.threads |= made->options.finds_idle;
    made->options.traits |= selection->shows_wakers ? TRAIT_WAKER : 0;
    made->options.traits |= header_has_waits(session_header(session)) ? TRAIT_ESTIMATE : 0;
    made->view =
        (struct view){add_event,
                      count_group,
                      .needs_ips = true,
                      .needs_names = true,
                      .needs_sources = options->lines,
                      .needs_records = options->traits & TRAIT_CGROUP || options->see_record,
                      .needs_parallelism = options->traits & TRAIT_PARALLELISM,
                      .needs_wakers = made->options.traits & TRAIT_WAKER};
    made->traits.time_quantum = options->time_quantum;
    TRY(trace_printer_new(session, &made->traits.printer));
    trace_printer_choose(made->traits.printer, &made->options.fields);
    TRY(start_profile(made, session));
    *collector = TAKE(made);
    return 0;
}

struct view *collector_view(struct collector *collector)
{
    return &collector->view;
}

int collector_take(struct collector *collector, struct profile **profile)
{
    struct profile *full = collector->profile;
    TRY(start_profile(collector, full->session));

    AUTO(profile) struct profile *taken = full;
    TRY(make_rows(collector, taken));
    *profile = TAKE(taken);
    return 0;
}

void collector_free(struct collector *collector)
{
    if (collector->traits.printer)
        trace_printer_free(collector->traits.printer);
    if (collector->profile)
        profile_free(collector->profile);
    vec_release(&collector->wait_kinds);
    free(collector);
}

int profile_collect(struct session *session, const struct profile_options *options,
                    struct profile **profile)
{
    AUTO(collector) struct collector *collector = NULL;
    AUTO(profile) struct profile *collected = NULL;

    TRY(collector_new(session, options, &collector));
    TRY(session_run(session, &collector->view));
    TRY(collector_take(collector, &collected));
    TRY(profile_look_up_names(collected));
    *profile = TAKE(collected);
    return 0;
}

void profile_free(struct profile *profile)
{
    for (unsigned i = 0; profile->workers && i < session_workers(profile->session); i++) {
        tally_table_release(&profile->workers[i].table);
        stack_times_release(&profile->workers[i].times);
        vec_release(&profile->workers[i].group_tallies);
        vec_release(&profile->workers[i].naming);
        text_release(&profile->workers[i].scratch);
        known_traces_free(profile->workers[i].known_traces);
    }
    intern_release(&profile->strings);
    intern_release(&profile->cgroups);
    free(profile->workers);
    vec_release(&profile->rows);
    free(profile);
}
