/*
 * A sample with PERF_SAMPLE_READ holds totals, and readers weigh it by the difference from the one
 * before. So that the first in a file does not weigh all that came earlier, each file counts anew.
 */
#include "record/flight/series.h"

#include "format/attribution.h"
#include "format/sample.h"
#include "record/stage.h"

void count_bases_release(struct count_bases *bases)
{
    map_release(&bases->bases);
    map_release(&bases->latest);
    text_release(&bases->records);
}

bool count_bases_are_needed(const struct header *header)
{
    vec_each(event, &header->events) {
        if (event_samples(*event, PERF_SAMPLE_READ))
            return true;
    }
    return false;
}

static int subtract(struct count_bases *bases, const struct sample *sample, bool may_follow_gap)
{
    const struct sample_counts *counts = &sample->counts;
    /* After a gap the weight is unknown, so the sample only sets the base. */
    bool follows_gap = may_follow_gap && counts->count && counts->values[0] / 2 >= sample->period;

    for (size_t i = 0; i < counts->count; i++) {
        unaligned_u64 *total = (unaligned_u64 *)(uintptr_t)(counts->values + i * counts->stride);
        uint64_t id = total[counts->id_index];
        uint64_t base = map_get(&bases->bases, id);

        if (!base) {
            base = follows_gap ? *total + 1 : 1;
            if (!may_follow_gap)
                base = map_get(&bases->latest, id) ?: 1;
            TRY(map_put(&bases->bases, id, base));
        }
        TRY(map_put(&bases->latest, id, *total + 1));
        *total -= MIN(*total, base - 1);
    }
    return 0;
}

int count_bases_subtract(struct count_bases *bases, const struct header *header, bool is_snapshot,
                         const void *records, size_t size)
{
    struct sample sample = {0};

    bases->records.size = 0;
    text_add_bytes(&bases->records, records, size);
    TRY(text_status(&bases->records));
    records_each(record, bases->records.bytes, size) {
        const struct event *event =
            record->type == PERF_RECORD_SAMPLE ? record_event(header, record) : NULL;
        if (!event || !event_samples(event, PERF_SAMPLE_READ))
            continue;
        TRY(sample_parse(event, record, &sample));
        TRY(subtract(bases, &sample, is_snapshot || event->attr.write_backward));
    }
    return 0;
}
