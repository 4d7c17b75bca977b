#include "record/flight/backlog.h"

#include "record/stage.h"

#include <signal.h>

enum {
    SMALLEST_WORTHWHILE_GROWTH = 256 << 10
};

void backlog_release(struct backlog *backlog)
{
    text_release(&backlog->log);
    text_release(&backlog->spare);
    vec_release(&backlog->living);
}

bool backlog_wants_pruning(const struct backlog *backlog, size_t other_size)
{
    return backlog->log.size >
           2 * backlog->pruned_size + other_size / 8 + SMALLEST_WORTHWHILE_GROWTH;
}

/* Exit records would not do: some are lost, and tasks that are not followed have none. */
static bool exists(struct task_id task)
{
    return tgkill((pid_t)task.pid, (pid_t)task.tid, 0) == 0 || errno != ESRCH;
}

int backlog_mark(struct backlog *backlog)
{
    CLEANUP(map_release) struct map asked = {0};

    TRY(text_status(&backlog->log));
    backlog->marked_size = backlog->log.size;
    backlog->cut_size = SIZE_MAX;
    backlog->living.count = 0;
    records_each(record, backlog->log.bytes, backlog->log.size) {
        struct task_id task;
        if (!record_task(record, &task) || map_get(&asked, load_u64(&task)))
            continue;
        TRY(map_put(&asked, load_u64(&task), true));
        if (exists(task))
            TRY(vec_push(&backlog->living, task));
    }
    return 0;
}

static void mark_samples(struct backlog *backlog, struct flight_timeline *timeline, uint64_t since,
                         size_t room)
{
    size_t used = 0;

    for (size_t i = timeline->moments.count; i-- > 0;) {
        struct flight_moment *moment = &timeline->moments.items[i];
        if (record_is_state(moment->record))
            continue;

        moment->is_kept = moment->time >= since;
        if (!moment->is_kept || moment->is_from_ring || moment->is_late)
            continue;
        used += moment->record->size;
        if (used > room) {
            moment->is_kept = false;
            backlog->complete_since = MAX(backlog->complete_since, moment->time);
        }
    }
    timeline->complete_since = MAX(timeline->complete_since, backlog->complete_since);
}

int backlog_select(struct backlog *backlog, struct flight_timeline *timeline, uint64_t since,
                   size_t room)
{
    TRY(text_status(&backlog->log));
    records_each(record, backlog->log.bytes, backlog->log.size) {
        size_t offset = (size_t)((const char *)record - backlog->log.bytes);
        TRY(timeline_add(timeline,
                         (struct flight_moment){
                             .record = record,
                             .order = offset,
                             .is_late = offset >= backlog->cut_size && !record_is_state(record),
                             .is_kept = offset >= backlog->marked_size,
                         }));
    }
    timeline_sort(timeline);
    mark_samples(backlog, timeline, since, room);
    TRY(pruning_mark(timeline, backlog->living.items, backlog->living.count));

    size_t count = 0;
    vec_each(moment, &timeline->moments) {
        if (moment->is_kept)
            timeline->moments.items[count++] = *moment;
    }
    timeline->moments.count = count;
    return 0;
}

int backlog_keep(struct backlog *backlog, const struct flight_timeline *timeline, bool consumes)
{
    struct text *kept = &backlog->spare;

    kept->size = 0;
    vec_each(moment, &timeline->moments) {
        if (!moment->is_from_ring &&
            (!consumes || moment->is_late || record_is_state(moment->record)))
            text_add_bytes(kept, moment->record, moment->record->size);
    }
    TRY(text_status(kept));

    struct text old = backlog->log;
    backlog->log = *kept;
    backlog->spare = old;
    backlog->pruned_size = backlog->log.size;
    return 0;
}
