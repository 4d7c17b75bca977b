/* Pairs the events of each wait, and sums the waits into rows. */
#include "views/lock/lock.h"

#include "base/clock.h"
#include "format/tracepoint/formats.h"
#include "views/cgroup_paths.h"

#include <inttypes.h>

enum {
    KERNEL_TYPE_FLAGS = 63,
    LOCKDEP_READS = 2,
};

static void lock_view_free(struct lock_view *view)
{
    map_each(slot, &view->locks)
        vec_release(&((struct lock *)(uintptr_t)slot->value)->sleepers);
    map_release(&view->locks);
    map_release(&view->sites);
    map_release(&view->resolved);
    map_release(&view->shared_memory);
    map_release(&view->cgroups);
    arena_release(&view->arena);
    intervals_release(&view->in_kernel);
    intervals_release(&view->on_futexes);
    map_release(&view->rows);
    map_release(&view->shares);
    vec_release(&view->events);
    gaps_release(&view->gaps);
    free(view);
}

DEFINE_AUTO(lock_view)

static int add_share(struct lock_view *view, struct lock_share **list, const struct lock_site *site,
                     uint64_t time)
{
    uint64_t key = hash_mix(hash_u64((uintptr_t)list), site->key);
    struct lock_share *share = map_get_pointer(&view->shares, key);

    if (!share) {
        share = TRY_MEMORY(arena_new(&view->arena, struct lock_share));
        *share = (struct lock_share){site, 0, *list};
        *list = share;
        TRY(map_put_pointer(&view->shares, key, share));
    }
    share->time += time;
    return 0;
}

static int count_wait(struct gaps *gaps, struct held_span *span, bool is_sound)
{
    struct lock_view *view = CONTAINER_OF(gaps, struct lock_view, gaps);
    const struct lock_wait *wait = CONTAINER_OF(span, struct lock_wait, span);
    uint64_t duration = span->end - span->start;
    struct lock_row *row = wait->row;

    if (!is_sound)
        return 0;
    row->figures[LOCK_TOTAL] += duration;
    row->figures[LOCK_LONGEST] = MAX(row->figures[LOCK_LONGEST], duration);
    if (!row->timed++ || duration < row->figures[LOCK_SHORTEST])
        row->figures[LOCK_SHORTEST] = duration;
    if (wait->site && view->options->is_verbose)
        TRY(add_share(view, &row->shares[0], wait->site, duration));
    return wait->release.site ? add_share(view, &row->shares[1], wait->release.site, duration) : 0;
}

static void abandon_waits(struct lock_view *view)
{
    intervals_abandon_all(&view->in_kernel);
    intervals_abandon_all(&view->on_futexes);
}

int lock_end_wait(void *context, const struct interval *interval, uint64_t time)
{
    struct lock_view *view = context;
    struct lock_wait *wait = wait_of(interval);

    if (!wait->row)
        return 0;
    /* A futex counts only now, since the call may return without a wait. */
    wait->row->figures[LOCK_CONTENDED] += !!wait->futex;
    wait->span = (struct held_span){interval->start, time};
    return gaps_hold(&view->gaps, &wait->span);
}

/* As in perf, a name may lack its first slash. `path` may be NULL. */
static bool is_cgroup_called(const char *path, const char *name)
{
    return path && strcmp(path + (*path == '/'), name + (*name == '/')) == 0;
}

static bool is_cgroup_selected(const struct lock_view *view, uint64_t id)
{
    const struct lock_options *options = view->options;

    for (size_t i = 0; i < options->cgroup_count; i++) {
        if (is_cgroup_called(map_get_pointer(&view->cgroups, id), options->cgroups[i]))
            return true;
    }
    return !options->cgroup_count;
}

static int check_cgroup_name(const struct lock_view *view, const char *name)
{
    map_each(slot, &view->cgroups) {
        if (is_cgroup_called((const char *)(uintptr_t)slot->value, name))
            return 0;
    }
    return failure(ENOENT, "no cgroup is called '%s'; --lock-cgroup shows the names", name);
}

static int find_row(struct lock_view *view, const struct delivery *delivery, enum lock_type type,
                    const struct lock *lock, struct lock_wait *wait)
{
    const struct lock_options *options = view->options;
    uint64_t key = lock->key;

    if (!lock->is_selected || (wait->site && !wait->site->is_selected) ||
        (options->types && !(options->types >> type & 1)) ||
        !is_cgroup_selected(view, delivery->sample.cgroup))
        return 0;
    if (!options->types && type >= LOCK_FIRST_IDLE) {
        wait->row = &view->idle;
        return 0;
    }
    if (options->by_thread)
        key = (uint32_t)delivery->sample.tid;
    else if (options->by_cgroup)
        key = delivery->sample.cgroup;
    else if (options->by_name && (lock->name || !wait->futex))
        key = lock->name ? hash_bytes(lock->name, strlen(lock->name)) : 0;
    else if (!options->by_address && wait->site)
        key = wait->site->key + (wait->futex ? hash_mix(hash_u64(type), (uintptr_t)lock->name) : 0);

    struct lock_row *row = map_get_pointer(&view->rows, key);
    if (!row) {
        /* perf lists its hash table, which has 4,096 chains with the newest first. */
        uint64_t chain = wait->futex ? 0 : key * PERF_HASH_FACTOR >> 52;

        row = TRY_MEMORY(arena_new(&view->arena, struct lock_row));
        *row =
            (struct lock_row){.rank = chain << 32 | (UINT32_MAX - view->rows.count),
                              .type = type,
                              .lock = lock,
                              .site = wait->site,
                              .cgroup = map_get_pointer(&view->cgroups, delivery->sample.cgroup)};
        TRY(map_put_pointer(&view->rows, key, row));
    }
    row->thread = delivery->thread->label;
    row->has_other_offsets |= lock->offset != row->lock->offset;
    wait->row = row;
    return 0;
}

static uint64_t kernel_key(const struct lock_hit *hit)
{
    return hash_mix(hash_u64((uint32_t)hit->delivery->sample.tid), hit->values[0]);
}

int lock_begin_wait(struct lock_view *view, const struct lock_hit *hit, enum lock_type type,
                    const struct lock *lock, struct lock_wait *wait)
{
    struct interval *begun;

    TRY(find_row(view, hit->delivery, type, lock, wait));
    if (wait->futex)
        TRY(intervals_begin(&view->on_futexes, hit->delivery->sample.tid, 0, hit->time, &begun));
    else if (wait->row)
        TRY(intervals_begin(&view->in_kernel, kernel_key(hit), 0, hit->time, &begun));
    else
        return 0;
    *wait_of(begun) = *wait;
    return 0;
}

static int on_contention_begin(struct lock_view *view, const struct lock_hit *hit)
{
    enum lock_type type = LOCK_USER_MUTEX - 1;
    struct lock_wait wait = {0};
    struct lock *lock;

    /* A mutex begins again each time that it changes between spinning and sleeping. */
    if (intervals_find(&view->in_kernel, kernel_key(hit)))
        return 0;
    while (type && lock_types[type].flags != (hit->values[1] & KERNEL_TYPE_FLAGS))
        type--;
    TRY(lock_site_find(view, hit->delivery, false, &wait.site));
    TRY(lock_find_in_kernel(view, hit->delivery, hit->values[0], NULL, &lock));
    TRY(lock_begin_wait(view, hit, type, lock, &wait));
    if (wait.row)
        wait.row->figures[LOCK_CONTENDED]++;
    return 0;
}

static int on_contention_end(struct lock_view *view, const struct lock_hit *hit)
{
    const struct interval *ended = intervals_end(&view->in_kernel, kernel_key(hit), 0, hit->time);

    if (!ended)
        return 0;
    wait_of(ended)->row->figures[LOCK_ACQUIRED]++;
    return lock_end_wait(view, ended, hit->time);
}

/* After a release, or an event of lockdep that does not fit, the thread starts afresh. */
static int forget_lock(struct lock_view *view, const struct lock_hit *hit)
{
    intervals_abandon(&view->in_kernel, kernel_key(hit));
    return 0;
}

/* With a flag, for a read or a try, no further event comes before the release. */
static int on_lock_acquire(struct lock_view *view, const struct lock_hit *hit)
{
    struct lock_wait first = {.state = hit->values[1] ? LOCK_HELD_AT_ONCE : LOCK_ASKED_FOR,
                              .holds = 1};
    struct lock_wait *wait = wait_of(intervals_find(&view->in_kernel, kernel_key(hit))) ?: &first;
    struct lock *lock;

    if (wait == &first) {
        TRY(lock_find_in_kernel(view, hit->delivery, hit->values[0], hit->event->fields[2], &lock));
        TRY(lock_begin_wait(view, hit, LOCK_UNKNOWN, lock, wait));
    } else if (wait->state == LOCK_HELD_AT_ONCE && hit->values[1] & LOCKDEP_READS) {
        wait->holds++;
    } else {
        return forget_lock(view, hit);
    }
    if (wait->row && wait->state == LOCK_HELD_AT_ONCE)
        wait->row->figures[LOCK_ACQUIRED]++;
    return 0;
}

static int on_lock_contended(struct lock_view *view, const struct lock_hit *hit)
{
    struct interval *open = intervals_find(&view->in_kernel, kernel_key(hit));

    if (!open || wait_of(open)->state != LOCK_ASKED_FOR)
        return forget_lock(view, hit);
    open->start = hit->time;
    wait_of(open)->state = LOCK_WAITED_FOR;
    wait_of(open)->row->figures[LOCK_CONTENDED]++;
    return 0;
}

static int on_lock_acquired(struct lock_view *view, const struct lock_hit *hit)
{
    const struct interval *open = intervals_find(&view->in_kernel, kernel_key(hit));

    if (!open || wait_of(open)->state > LOCK_WAITED_FOR || open->start > hit->time)
        return forget_lock(view, hit);
    if (wait_of(open)->state == LOCK_WAITED_FOR)
        TRY(lock_end_wait(view, open, hit->time));
    wait_of(open)->state = LOCK_HELD;
    wait_of(open)->row->figures[LOCK_ACQUIRED]++;
    return 0;
}

static int on_lock_release(struct lock_view *view, const struct lock_hit *hit)
{
    struct lock_wait *wait = wait_of(intervals_find(&view->in_kernel, kernel_key(hit)));
    return wait && --wait->holds ? 0 : forget_lock(view, hit);
}

static int follow_sample(struct lock_view *view, const struct lock_event *event,
                         const struct delivery *delivery)
{
    struct lock_hit hit = {delivery, event, delivery->sample.time};

    for (size_t i = 0; i < LOCK_FIELDS && event->fields[i]; i++)
        hit.values[i] = trace_field_number(event->fields[i], &delivery->sample);
    return event->step(view, &hit);
}

static int follow(struct view *base, const struct delivery_group *group)
{
    struct lock_view *view = CONTAINER_OF(base, struct lock_view, view);

    for (const struct delivery *item = group->items; item < group->items + group->count; item++) {
        const struct sample *sample = &item->sample;

        if (item->form != ITEM_OTHER_RECORD) {
            size_t index = sample->event->index;

            view->last_time = sample->time;
            gaps_see_sample(&view->gaps, sample);
            if (index < view->events.count && view->events.items[index].step)
                TRY(follow_sample(view, &view->events.items[index], item));
        } else if (sample->record->type == PERF_RECORD_LOST) {
            abandon_waits(view);
            TRY(gaps_see_loss(&view->gaps, sample));
        } else if (sample->record->type == PERF_RECORD_EXIT) {
            intervals_abandon(&view->on_futexes, sample->tid);
        } else if (sample->record->type == PERF_RECORD_CGROUP) {
            TRY(cgroup_paths_note(&view->cgroups, &view->arena, sample->record));
        } else {
            TRY(lock_follow_memory(view, item));
        }
    }
    return 0;
}

static const struct {
    const char *name;
    lock_step *step;
    const char *fields[LOCK_FIELDS];
} known_events[] = {
    {"lock:contention_begin", on_contention_begin, {"lock_addr", "flags"}},
    {"lock:contention_end", on_contention_end, {"lock_addr"}},
    {"syscalls:sys_enter_futex", lock_on_futex_enter, {"uaddr", "op", "val"}},
    {"syscalls:sys_exit_futex", lock_on_futex_exit, {"ret"}},
    {"lock:lock_acquire", on_lock_acquire, {"lockdep_addr", "flags", "name"}},
    {"lock:lock_contended", on_lock_contended, {"lockdep_addr"}},
    {"lock:lock_acquired", on_lock_acquired, {"lockdep_addr"}},
    {"lock:lock_release", on_lock_release, {"lockdep_addr"}},
};

enum {
    CONTENTION_EVENTS = 0x3,
    FUTEX_EVENTS = 0xc,
    LOCKDEP_EVENTS = 0xf0,
    STACKED_EVENTS = 0x5, /* whose stacks are shown */
};

/* Yields COUNT_OF(known_events) for any other event. */
static size_t kind_of(const struct event *event)
{
    size_t kind = 0;

    while (kind < COUNT_OF(known_events) && !event_is_called(event, known_events[kind].name))
        kind++;
    return kind;
}

static int plan(struct lock_view *view, struct session *session)
{
    const struct lock_options *options = view->options;
    const struct header *header = session_header(session);
    unsigned found = 0, used = 0;

    vec_each(event, &header->events)
        found |= 1U << kind_of(*event);
    if (options->is_report && (found & LOCKDEP_EVENTS) == LOCKDEP_EVENTS)
        used = LOCKDEP_EVENTS;
    else if ((found & CONTENTION_EVENTS) == CONTENTION_EVENTS)
        used = CONTENTION_EVENTS;
    if ((found & FUTEX_EVENTS) == FUTEX_EVENTS)
        used |= FUTEX_EVENTS;
    if (!used)
        return failure(EINVAL, "the recording has no events of contention; %s",
                       found & LOCKDEP_EVENTS ? "'perk lock report' reads all four of lockdep's"
                                              : "make one with 'perk lock record'");

    /* Of an event that was recorded twice, only the first is followed. */
    view->view.needs_stacks = used & FUTEX_EVENTS || options->is_verbose ||
                              options->function_count || lock_rows_are_callers(options);
    vec_each(event, &header->events) {
        size_t kind = kind_of(*event);

        TRY(vec_push(&view->events, (struct lock_event){0}));
        if (!(STACKED_EVENTS >> kind & 1))
            view->view.unused_stacks |= view_event_bit(*event);
        if (!(used >> kind & 1))
            continue;
        if (lock_needs_cgroups(options) && !((*event)->attr.sample_type & PERF_SAMPLE_CGROUP))
            return failure(
                EINVAL,
                "the recording has no cgroups; make one with 'perk lock record --all-cgroups'");
        used &= ~(1U << kind);
        vec_last(&view->events)->step = known_events[kind].step;
        TRY(gaps_add_event(&view->gaps, *event));
        TRY(trace_formats_bind(session_formats(session), *event, known_events[kind].fields,
                               LOCK_FIELDS, vec_last(&view->events)->fields));
    }
    return 0;
}

static int finish(struct lock_view *view, const struct session *session)
{
    const struct session_totals *totals = session_totals(session);
    const struct notifier *notifier = session_options(session)->notifier;

    for (size_t i = 0; i < view->options->cgroup_count; i++)
        TRY(check_cgroup_name(view, view->options->cgroups[i]));
    if (session_has_untold_loss(session))
        abandon_waits(view);
    /* A deadlock's last wait is the last event too, and needs a length to be shown. */
    TRY(intervals_cut(&view->on_futexes, view->last_time + 1, lock_end_wait, view));
    TRY(gaps_finish(&view->gaps, session));
    if (totals->lost_samples || totals->lost_records)
        notify(notifier, "the waits during which events were lost are left out of the times");
    if (view->idle.timed)
        notify(notifier,
               "left out %.2f s in %" PRIu64 " waits for work and not for a lock: on condition "
               "variables, semaphores, barriers and joins; -Y idle shows them",
               (double)view->idle.figures[LOCK_TOTAL] / NS_PER_SECOND, view->idle.timed);
    return 0;
}

int lock_run(struct session *session, const struct lock_options *options, const struct sink *sink)
{
    AUTO(lock_view) struct lock_view *view = TRY_MEMORY(mem_new(struct lock_view));
    AUTO_TEXT struct text out = {0};
    struct figure_order columns = {0};

    view->view = (struct view){.fold = follow, .needs_records = true};
    view->options = options;
    view->gaps.held_size = sizeof(struct lock_wait);
    view->gaps.settle = count_wait;
    view->in_kernel.payload_size = view->on_futexes.payload_size = sizeof(struct lock_wait);
    TRY(lock_columns_parse(options, &columns));
    TRY(plan(view, session));
    TRY(session_run(session, &view->view));
    TRY(finish(view, session));
    if (options->lists_threads || options->lists_locks)
        TRY(lock_print_info(view, &out));
    else
        TRY(lock_print(options, &columns, &view->rows, &out));
    return sink_flush(sink, &out);
}
