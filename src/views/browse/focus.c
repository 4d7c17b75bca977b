#include "views/browse/focus.h"

#include "base/map.h"

bool thread_is_chosen(const struct thread_choice *choice, const struct thread_label *thread)
{
    if (choice->match == BY_NAME)
        return strcmp(choice->name, thread->comm) == 0;
    return choice->match == ANY_THREAD ||
           choice->id == (choice->match == BY_TID ? thread->tid : thread->pid);
}

static bool is_in_binary(const struct location *location, const char *name)
{
    return strcmp(binary_spec(location->key.binary)->short_name, name) == 0;
}

bool focus_keeps(const struct focus *focus, const struct profile_row *row)
{
    return thread_is_chosen(&focus->thread, row->thread) &&
           (!focus->only_kernel || row->location->key.cpumode == PERF_RECORD_MISC_KERNEL) &&
           (!focus->binary || is_in_binary(row->location, focus->binary));
}

int locations_in_binary(const struct session *session, const char *name, bool **answers)
{
    uint32_t count = session_location_count(session);

    *answers = TRY_MEMORY(mem_zeroed(count, sizeof(**answers)));
    for (uint32_t id = 0; id < count; id++)
        (*answers)[id] = is_in_binary(session_location(session, id), name);
    return 0;
}

/* Yields the symbol around the location if that is in the subject, and else NULL. */
static int match_location(const struct line_subject *subject, struct location *location,
                          const struct symbol **match)
{
    const struct source_stack *source;
    const struct symbol *symbol;

    *match = NULL;
    if (subject->binary && !is_in_binary(location, subject->binary))
        return 0;
    TRY(location_symbol(location, &symbol));
    if (!symbol || (subject->address && subject->address != symbol->start))
        return 0;
    if (!subject->is_inlined) {
        *match = strcmp(symbol->name, subject->function) == 0 ? symbol : NULL;
        return 0;
    }
    TRY(location_source(location, &source));
    for (uint32_t i = 0; i + 1 < source->count; i++)
        if (strcmp(source->frames[i].function ?: "??", subject->function) == 0)
            *match = symbol;
    return 0;
}

static int locate_caller(const struct line_subject *subject, const struct profile *profile,
                         struct binary **binary, const struct symbol **symbol)
{
    AUTO_FREE bool *seen =
        TRY_MEMORY(mem_zeroed(session_location_count(profile->session), sizeof(*seen)));

    vec_each(row, &profile->rows)
        for (uint32_t i = 0; i < row->depth; i++) {
            if (seen[row->stack[i]])
                continue;
            seen[row->stack[i]] = true;
            struct location *location = session_location(profile->session, row->stack[i]);
            *binary = location->key.binary;
            TRY(match_location(subject, location, symbol));
            if (*symbol)
                return 0;
        }
    return failure(ENODATA, "no symbol says where the code of %s is", subject->function);
}

int subject_locate(const struct line_subject *subject, const struct profile *profile,
                   struct binary **binary, const struct symbol **hottest)
{
    CLEANUP(map_release) struct map periods = {0}; /* by symbol, plus one */
    uint64_t greatest = 0;

    vec_each(row, &profile->rows) {
        const struct symbol *symbol;
        TRY(match_location(subject, row->location, &symbol));
        if (!symbol)
            continue;
        uint64_t period = (map_get(&periods, (uintptr_t)symbol) ?: 1) + row->period;
        TRY(map_put(&periods, (uintptr_t)symbol, period ?: 1));
        if (period > greatest) {
            greatest = period;
            *binary = row->location->key.binary;
            *hottest = symbol;
        }
    }
    return greatest ? 0 : locate_caller(subject, profile, binary, hottest);
}

static int compare_sums(const void *left, const void *right)
{
    const struct thread_sum *a = left;
    const struct thread_sum *b = right;

    return COMPARE(b->period, a->period)
               ?: COMPARE(a->thread->tid, b->thread->tid)
                      ?: strcmp(a->thread->comm, b->thread->comm);
}

int threads_sum(const struct profile *profile, const struct event *event, thread_sums *sums)
{
    CLEANUP(map_release) struct map numbers = {0}; /* 1 + an index in `sums` */

    vec_each(row, &profile->rows) {
        if (row->event != event)
            continue;
        uint64_t key = row->thread->tid < 0 ? ~(uintptr_t)row->thread : (uint64_t)row->thread->tid;
        if (!map_get(&numbers, key)) {
            TRY(vec_push(sums, (struct thread_sum){0}));
            TRY(map_put(&numbers, key, sums->count));
        }
        struct thread_sum *sum = &sums->items[map_get(&numbers, key) - 1];
        *sum = (struct thread_sum){row->thread, sum->period + row->period};
    }
    vec_sort(sums, compare_sums);
    return 0;
}
