#include "profile/stack_sums.h"

#include "base/pool.h"
#include "base/suggest.h"
#include "format/hybrid.h"
#include "format/synthetic.h"

enum {
    ROWS_IN_SLICE = 1024,
    KEY_OFFSET = offsetof(struct summed_stack, event),
    WORDS_BEFORE_FUNCTIONS =
        (offsetof(struct summed_stack, functions) - KEY_OFFSET) / sizeof(uint32_t),
};
static const uint32_t NO_PLACE = UINT32_MAX;

int stack_sums_new(struct stack_sums **sums)
{
    AUTO(stack_sums) struct stack_sums *made = TRY_MEMORY(mem_new(struct stack_sums));

    intern_init(&made->event_names, 0);
    intern_init(&made->thread_names, 0);
    intern_init(&made->table, KEY_OFFSET);
    stack_namer_init(&made->namer);
    *sums = TAKE(made);
    return 0;
}

void stack_sums_free(struct stack_sums *sums)
{
    stack_namer_release(&sums->namer);
    vec_release(&sums->events);
    vec_release(&sums->stacks);
    vec_release(&sums->event_places);
    vec_release(&sums->row_places);
    intern_release(&sums->event_names);
    intern_release(&sums->thread_names);
    intern_release(&sums->table);
    free(sums);
}

static bool has_same_name(const struct summed_event *summed, const struct event *event)
{
    return strcmp(summed->name, event->name) == 0;
}

/* Only these types of event have the same numbers on every machine. */
static bool counts_the_same(const struct summed_event *summed, const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;

    return (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_SOFTWARE) &&
           summed->attr.type == attr->type && summed->attr.config == attr->config &&
           summed->attr.exclude_user == attr->exclude_user && !summed->is_off_cpu &&
           !event_wait_kind(event);
}

static const struct event *summed_as(const struct stack_sums *sums, const struct event *event)
{
    return sums->marks_cores ? event->whole : event->shown;
}

/* An earlier event is taken only once, so that two of one recording stay apart. */
static void match_events(struct stack_sums *sums, const struct header *header, bool *is_taken,
                         bool (*matches)(const struct summed_event *, const struct event *))
{
    uint32_t first_free = 0;

    vec_each(event, &header->events) {
        const struct event *whole = summed_as(sums, *event);
        uint32_t *place = &sums->event_places.items[whole->index];
        while (first_free < sums->events.count && is_taken[first_free])
            first_free++;
        for (uint32_t i = first_free; *place == NO_PLACE && i < sums->events.count; i++) {
            if (!is_taken[i] && matches(&sums->events.items[i], whole)) {
                is_taken[i] = true;
                *place = i;
            }
        }
    }
}

int stack_sums_add_events(struct stack_sums *sums, const struct header *header)
{
    AUTO_FREE bool *is_taken = TRY_MEMORY(mem_zeroed(sums->events.count + 1, sizeof(*is_taken)));

    for (sums->event_places.count = 0; sums->event_places.count < header->events.count;)
        TRY(vec_push(&sums->event_places, NO_PLACE));
    match_events(sums, header, is_taken, has_same_name);
    match_events(sums, header, is_taken, counts_the_same);

    vec_each(event, &header->events) {
        const struct event *whole = summed_as(sums, *event);
        uint32_t *place = &sums->event_places.items[(*event)->index];
        if ((*place = sums->event_places.items[whole->index]) != NO_PLACE)
            continue;
        struct summed_event summed = {
            .name = intern_string(&sums->event_names, whole->name),
            .core = whole->core ? intern_string(&sums->event_names, whole->core) : NULL,
            .attr = whole->attr,
            .is_off_cpu = event_wait_kind(whole),
            .is_bookkeeping = event_is_bookkeeping(whole),
            .has_all_operations = whole->is_synthesized &&
                                  whole->attr.config == PERF_COUNT_HW_INSTRUCTIONS &&
                                  event_samples(whole, PERF_SAMPLE_DATA_SRC),
        };
        *place = (uint32_t)sums->events.count;
        TRY(summed.name && (summed.core || !whole->core) ? vec_push(&sums->events, summed)
                                                         : -ENOMEM);
    }
    return 0;
}

/* The workers find each row's stack, and leave its id in `row_places`. */
struct stack_search {
    struct stack_sums *sums;
    const struct profile_row *rows;
    size_t count;
    const struct profile *with_wakers; /* the rows' profile, if its wakers are to be shown */
};

static void drop_unnamed(const struct stack_sums *sums, named_stack *key)
{
    size_t kept = WORDS_BEFORE_FUNCTIONS;

    for (size_t i = kept; i < key->count; i++)
        if (!stack_sums_function(sums, key->items[i])->is_unnamed)
            key->items[kept++] = key->items[i];
    key->count = kept;
}

static int find_stack(const struct stack_search *search, const struct profile_row *row,
                      named_stack *key, uint32_t *id)
{
    struct stack_sums *sums = search->sums;
    const char *thread = TRY_MEMORY(intern_string(&sums->thread_names, row->thread->comm));

    key->count = WORDS_BEFORE_FUNCTIONS;
    TRY(stack_namer_append(&sums->namer, row, sums->marks_cores ? row->event->core : NULL, key));
    if (search->with_wakers)
        TRY(stack_namer_append_waker(&sums->namer, profile_waker(search->with_wakers, row),
                                     session_shows_inlines(sums->namer.session, row->event), key));
    if (sums->hides_unnamed)
        drop_unnamed(sums, key);
    const uint32_t start[WORDS_BEFORE_FUNCTIONS] = {sums->event_places.items[row->event->index],
                                                    intern_id(thread),
                                                    (uint32_t)key->count - WORDS_BEFORE_FUNCTIONS};
    memcpy(key->items, start, sizeof(start));

    struct summed_stack *stack =
        TRY_MEMORY(intern(&sums->table, key->items, key->count * sizeof(uint32_t)));
    *id = intern_id(stack);
    return 0;
}

static int find_stacks(void *context, size_t slice, unsigned worker)
{
    const struct stack_search *search = context;
    size_t end = MIN((slice + 1) * ROWS_IN_SLICE, search->count);
    AUTO_VEC named_stack key = {0};

    (void)worker;
    TRY(vec_reserve(&key, WORDS_BEFORE_FUNCTIONS));
    for (size_t i = slice * ROWS_IN_SLICE; i < end; i++) {
        const struct profile_row *later = &search->rows[MIN(i + 4, end - 1)];
        prefetch_range(later->stack, later->depth * sizeof(*later->stack));
        prefetch(later->location);
        TRY(find_stack(search, &search->rows[i], &key, &search->sums->row_places.items[i]));
    }
    return 0;
}

/* Turns the id of the row's stack into its place. */
static int count_row(struct stack_sums *sums, const struct profile_row *row, uint32_t *place)
{
    struct summed_stack *stack = intern_at(&sums->table, *place);
    struct summed_event *event = &sums->events.items[stack->event];

    if (__builtin_add_overflow(event->period, row->period, &event->period))
        return periods_overflow(event->name);
    event->samples += row->samples;
    event->has_callers |= row->depth > 0;
    if (!stack->place) {
        TRY(vec_push(&sums->stacks, stack));
        stack->place = (uint32_t)sums->stacks.count;
    }
    weight_add(&stack->weight, row_weight(row));
    *place = stack->place - 1;
    return 0;
}

static int add_rows(struct stack_search search, const struct session *session)
{
    struct stack_sums *sums = search.sums;
    size_t count = search.count;

    TRY(stack_sums_add_events(sums, session_header(session)));
    TRY(stack_namer_use(&sums->namer, session));
    sums->row_places.count = 0;
    TRY(vec_reserve(&sums->row_places, count));
    TRY(parallel_for(session_workers(session), (count + ROWS_IN_SLICE - 1) / ROWS_IN_SLICE,
                     find_stacks, &search));
    for (size_t i = 0; i < count; i++)
        TRY(count_row(sums, &search.rows[i], &sums->row_places.items[sums->row_places.count++]));
    return 0;
}

int stack_sums_add_rows(struct stack_sums *sums, const struct session *session,
                        const struct profile_row *rows, size_t count)
{
    return add_rows((struct stack_search){sums, rows, count}, session);
}

int stack_sums_add(struct stack_sums *sums, const struct profile *profile)
{
    const struct session_options *options = session_options(profile->session);

    sums->marks_cores = options->cores == CORES_APART;
    return add_rows((struct stack_search){sums, profile->rows.items, profile->rows.count,
                                          options->selection.shows_wakers ? profile : NULL},
                    profile->session);
}

int periods_overflow(const char *event)
{
    return failure(EOVERFLOW,
                   "the periods of %s add up to more than 64 bits hold; the recording is damaged",
                   event);
}

/* One without a period is only read when another of its group takes a sample. */
const struct summed_event *stack_sums_first_event(const struct stack_sums *sums)
{
    const struct summed_event *first = NULL;

    vec_each(event, &sums->events)
        if (event->samples && event->has_all_operations)
            return event;
    vec_each(event, &sums->events) {
        if (!event->samples || event->is_bookkeeping)
            continue;
        if (event->attr.sample_period || !(event->attr.sample_type & PERF_SAMPLE_READ))
            return event;
        first = first ?: event;
    }
    return first;
}

int stack_sums_find_event(const struct stack_sums *sums, const char *name,
                          const struct summed_event **found)
{
    struct suggestion suggestion = {.typed = name};
    AUTO_TEXT struct text known = {0};

    *found = NULL;
    vec_each(event, &sums->events) {
        enum name_fit fit = event_name_fit(event->name, event->core, name);
        if (fit == FIT_EXACT || (fit == FIT_LOOSE && !*found))
            *found = event;
        if (fit == FIT_EXACT)
            break;
        suggestion_offer(&suggestion, event->name);
        text_printf(&known, "%s%s", known.size ? ", " : "", event->name);
    }
    if (!*found)
        return failure(ENOENT, "the recording has no event '%s', only %s%s", name,
                       text_string(&known), suggestion_hint(&suggestion, ""));
    return 0;
}
