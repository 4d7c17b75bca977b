#include "record/drop_watch.h"

static struct drop_watch *watch_of(struct stage *stage)
{
    return CONTAINER_OF(stage, struct drop_watch, stage);
}

static int add(struct stage *stage, const void *records, size_t size)
{
    struct drop_watch *watch = watch_of(stage);

    records_each(record, records, size) {
        if (record->type != PERF_RECORD_SAMPLE)
            TRY(dropped_programs_see(&watch->dropped, watch->header, record));
    }
    return stage_add(watch->stage.next, records, size);
}

static int end_round(struct stage *stage)
{
    struct drop_watch *watch = watch_of(stage);

    dropped_programs_end_round(&watch->dropped);
    return stage_end_round(watch->stage.next);
}

void drop_watch_insert(struct drop_watch *watch, const struct header *header, struct stage **first)
{
    *watch = (struct drop_watch){{add, end_round}, header};
    stage_insert(&watch->stage, first);
}

int drop_watch_report(struct drop_watch *watch, const struct notifier *notifier)
{
    struct dropped_tally tally = dropped_programs_finish(&watch->dropped, watch->header);
    return dropped_tally_note(&tally, "the recording is", notifier);
}

void drop_watch_release(struct drop_watch *watch)
{
    dropped_programs_release(&watch->dropped);
}
