#include "views/flamegraph/lines.h"

#include "base/pool.h"
#include "profile/skid.h"
#include "profile/tally.h"

enum {
    ITEMS_IN_SLICE = 1024
};
static const uint32_t NO_SOURCE_LINE = UINT32_MAX;

void flame_lines_init(struct flame_lines *lines)
{
    intern_init(&lines->files, offsetof(struct flame_file, path));
    intern_init(&lines->table, 0);
}

void flame_lines_release(struct flame_lines *lines)
{
    intern_release(&lines->files);
    intern_release(&lines->table);
    vec_release(&lines->sums);
}

int flame_lines_at(struct flame_lines *lines, const struct stack_sums *stacks, uint32_t location,
                   bool inlines, flame_line_list *found)
{
    const uint32_t *functions;
    uint32_t count = stack_namer_functions_at(&stacks->namer, location, inlines, &functions);
    const struct source_stack *source;

    found->count = 0;
    if (!count)
        return 0;
    TRY(location_source(session_location(stacks->namer.session, location), &source));
    for (uint32_t i = 0; i < count; i++) {
        const struct source_frame *frame = &source->frames[source->count - 1 - i];
        const struct flame_line *line = NULL;

        if (frame->file && frame->line) {
            struct flame_line key = {
                flame_function_key(stack_sums_function(stacks, functions[i])),
                TRY_MEMORY(intern(&lines->files, frame->file, strlen(frame->file))), frame->line};
            line = TRY_MEMORY(intern(&lines->table, &key, sizeof(key)));
        }
        TRY(vec_push(found, line));
    }
    return 0;
}

/* The ids of the lines at a location, outermost first. */
struct line_run {
    const uint32_t *ids; /* NULL if it has no line */
    uint32_t count;
};

/* What a line has gathered from the latest rows that are of one event and state. */
struct line_counter {
    struct weight total;
    uint32_t last_row; /* plus one */
    uint32_t bucket;   /* that event and state, plus one */
};

struct line_worker {
    struct arena runs;
    struct line_counter *counters; /* by line */
    struct map places;             /* by bucket and line: an index of `sums`, plus one */
    VEC(struct flame_line_sum) sums;
};

struct line_search {
    struct flame_lines *lines;
    const struct stack_sums *stacks;
    const struct profile *profile;
    uint32_t recording;
    struct line_run (*runs)[2]; /* by location; without and with inlined calls */
    struct line_worker workers[POOL_MAX_WORKERS];
};

static void line_search_release(struct line_search *search)
{
    for (size_t i = 0; i < COUNT_OF(search->workers); i++) {
        arena_release(&search->workers[i].runs);
        free(search->workers[i].counters);
        map_release(&search->workers[i].places);
        vec_release(&search->workers[i].sums);
    }
    free(search->runs);
}

static int keep_run(struct arena *arena, const flame_line_list *found, struct line_run *run)
{
    if (!found->count || (found->count == 1 && !found->items[0]))
        return 0;
    uint32_t *ids = TRY_MEMORY(arena_array(arena, found->count, sizeof(*ids)));

    for (size_t i = 0; i < found->count; i++)
        ids[i] = found->items[i] ? intern_id(found->items[i]) : NO_SOURCE_LINE;
    *run = (struct line_run){ids, (uint32_t)found->count};
    return 0;
}

static int find_runs(void *context, size_t slice, unsigned worker)
{
    struct line_search *search = context;
    size_t count = session_location_count(search->profile->session);
    AUTO_VEC flame_line_list found = {0};

    for (size_t id = slice * ITEMS_IN_SLICE; id < MIN((slice + 1) * ITEMS_IN_SLICE, count); id++) {
        for (int inlines = 0; inlines < 2; inlines++) {
            TRY(flame_lines_at(search->lines, search->stacks, (uint32_t)id, inlines, &found));
            TRY(keep_run(&search->workers[worker].runs, &found, &search->runs[id][inlines]));
        }
    }
    return 0;
}

static int find_sum(const struct line_search *search, struct line_worker *worker, uint32_t bucket,
                    uint32_t id, struct flame_line_sum **sum)
{
    uint64_t key = (uint64_t)bucket << 32 | id;
    uint64_t place = map_get(&worker->places, key);

    if (!place) {
        TRY(vec_push(&worker->sums, (struct flame_line_sum){intern_at(&search->lines->table, id),
                                                            .event = (bucket - 1) / 2,
                                                            .recording = search->recording,
                                                            .is_idle = (bucket - 1) % 2}));
        TRY(map_put(&worker->places, key, place = worker->sums.count));
    }
    *sum = &worker->sums.items[place - 1];
    return 0;
}

static int empty_counter(const struct line_search *search, struct line_worker *worker, uint32_t id)
{
    struct line_counter *counter = &worker->counters[id];
    struct flame_line_sum *sum;

    if (!counter->bucket)
        return 0;
    TRY(find_sum(search, worker, counter->bucket, id, &sum));
    weight_add(&sum->total, counter->total);
    *counter = (struct line_counter){0};
    return 0;
}

static int count_row(const struct line_search *search, struct line_worker *worker, uint32_t index)
{
    const struct profile_row *row = &search->profile->rows.items[index];
    const struct session *session = search->profile->session;
    bool inlines = session_shows_inlines(session, row->event);
    uint32_t event = search->stacks->event_places.items[row->event->index];
    uint32_t bucket = 1 + 2 * event + (row->state == WALL_IDLE);
    struct line_run run = {0};
    struct flame_line_sum *sum;
    struct skid skid;

    TRY(skid_of_row(session, row, &skid));
    for (uint32_t i = row->depth + 1; i-- > skid.first + !skid.adds_ip;) {
        run =
            search->runs[i > skid.first ? row->stack[i - 1] : location_id(row->location)][inlines];
        for (uint32_t k = 0; k < run.count; k++) {
            if (run.ids[k] == NO_SOURCE_LINE)
                continue;
            struct line_counter *counter = &worker->counters[run.ids[k]];
            if (counter->last_row == index + 1)
                continue;
            if (UNLIKELY(counter->bucket != bucket))
                TRY(empty_counter(search, worker, run.ids[k]));
            weight_add(&counter->total, row_weight(row));
            counter->last_row = index + 1;
            counter->bucket = bucket;
        }
    }
    if (!run.count || run.ids[run.count - 1] == NO_SOURCE_LINE)
        return 0;
    TRY(find_sum(search, worker, bucket, run.ids[run.count - 1], &sum));
    weight_add(&sum->self, row_weight(row));
    return 0;
}

static int count_rows(void *context, size_t slice, unsigned index)
{
    struct line_search *search = context;
    struct line_worker *worker = &search->workers[index];
    const struct profile_row *rows = search->profile->rows.items;
    size_t end = MIN((slice + 1) * ITEMS_IN_SLICE, search->profile->rows.count);

    if (!worker->counters)
        worker->counters =
            TRY_MEMORY(mem_zeroed(intern_count(&search->lines->table), sizeof(*worker->counters)));
    for (size_t i = slice * ITEMS_IN_SLICE; i < end; i++) {
        const struct profile_row *later = &rows[MIN(i + 4, end - 1)];
        prefetch_range(later->stack, later->depth * sizeof(*later->stack));
        TRY(count_row(search, worker, (uint32_t)i));
    }
    return 0;
}

static int run_in_slices(struct line_search *search, size_t count,
                         int (*run)(void *context, size_t slice, unsigned worker))
{
    return parallel_for(workers_for_tallies(session_workers(search->profile->session), count),
                        (count + ITEMS_IN_SLICE - 1) / ITEMS_IN_SLICE, run, search);
}

int flame_lines_add(struct flame_lines *lines, const struct stack_sums *stacks,
                    const struct profile *profile, uint32_t recording)
{
    CLEANUP(line_search_release) struct line_search search = {lines, stacks, profile, recording};
    uint32_t locations = session_location_count(profile->session);

    search.runs = TRY_MEMORY(mem_zeroed(locations, sizeof(*search.runs)));
    TRY(run_in_slices(&search, locations, find_runs));
    if (!intern_count(&lines->table))
        return 0;
    TRY(run_in_slices(&search, profile->rows.count, count_rows));

    for (size_t i = 0; i < COUNT_OF(search.workers); i++) {
        struct line_worker *worker = &search.workers[i];
        for (uint32_t id = 0; worker->counters && id < intern_count(&lines->table); id++)
            TRY(empty_counter(&search, worker, id));
        vec_each(sum, &worker->sums)
            TRY(vec_push(&lines->sums, *sum));
    }
    return 0;
}
