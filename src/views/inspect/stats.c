#include "base/percent.h"
#include "format/attribution.h"
#include "format/side_band.h"
#include "session/session_state.h"
#include "views/inspect/dump.h"
#include "views/inspect/inspect.h"

#include <inttypes.h>

struct record_counter {
    struct view view;
    struct dump dump;
    uint64_t by_type[RECORD_TYPE_LIMIT]; /* the unknown ones are at 0 */
    VEC(uint64_t) samples;               /* by event index */
    struct map lost_samples;             /* likewise */
};

static void counter_release(struct record_counter *counter)
{
    dump_release(&counter->dump);
    vec_release(&counter->samples);
    map_release(&counter->lost_samples);
}

static int add_event(struct view *view, const struct event *event)
{
    (void)event;
    return vec_push(&CONTAINER_OF(view, struct record_counter, view)->samples, 0);
}

static int count_record(struct view *view, const struct record *record, uint64_t offset)
{
    struct record_counter *counter = CONTAINER_OF(view, struct record_counter, view);

    counter->by_type[record_type_name(record->type) ? record->type : 0]++;
    if (record->type == PERF_RECORD_LOST_SAMPLES) {
        uint32_t index = record_event(session_header(counter->dump.session), record)->index;
        uint64_t lost;
        TRY(lost_record_parse(record, &lost));
        lost += map_get(&counter->lost_samples, index);
        TRY(lost ? map_put(&counter->lost_samples, index, lost) : 0);
    }
    return view->needs_records ? dump_remember(&counter->dump, record, offset) : 0;
}

static int count_samples(struct view *view, const struct delivery_group *group)
{
    struct record_counter *counter = CONTAINER_OF(view, struct record_counter, view);

    for (const struct delivery *item = group->items; item < group->items + group->count; item++) {
        counter->samples.items[item->sample.event->index] += item->form != ITEM_OTHER_RECORD;
        if (view->needs_records)
            TRY(dump_print(&counter->dump, item, group->output));
    }
    return 0;
}

static void add_count(struct text *text, const char *name, uint64_t count, uint64_t total)
{
    if (!count)
        return;
    text_printf(text, "%16s events: %10" PRIu64, name, count);
    if (total) {
        text_add(text, "  (");
        text_add_fixed(text, percent_of(count, total), 4, 1);
        text_add(text, "%)");
    }
    text_add_char(text, '\n');
}

static void add_counts(const struct record_counter *counter, struct text *text)
{
    uint64_t total = 0;

    for (uint32_t type = 0; type < RECORD_TYPE_LIMIT; type++)
        total += counter->by_type[type];
    text_add(text, "\nAggregated stats:\n");
    add_count(text, "TOTAL", total, 0);
    for (uint32_t type = 0; type < RECORD_TYPE_LIMIT; type++)
        add_count(text, record_type_name(type) ?: "UNKNOWN", counter->by_type[type], total);

    for (size_t i = 0; i < counter->samples.count; i++) {
        uint64_t lost = map_get(&counter->lost_samples, i);
        if (!counter->samples.items[i] && !lost)
            continue;
        text_add_name(text, session_header(counter->dump.session)->events.items[i]->name);
        text_add(text, " stats:\n");
        add_count(text, "SAMPLE", counter->samples.items[i], 0);
        add_count(text, "LOST_SAMPLES", lost, 0);
    }
}

int inspect_records(struct session *session, bool dumps, const struct sink *sink)
{
    CLEANUP(counter_release)
    struct record_counter counter = {
        .view = {add_event, count_samples, *sink, .see_stored = count_record,
                 .needs_records = dumps, .needs_ips = dumps},
        .dump = {session, sink},
    };
    AUTO_TEXT struct text text = {0};

    TRY(session_run(session, &counter.view));
    counter.by_type[PERF_RECORD_SAMPLE] += session->totals.synthesized_samples;
    counter.by_type[RECORD_AUXTRACE_ERROR] = session->totals.trace_errors;
    counter.by_type[RECORD_COMPRESSED] = session->reader->compressed_counts[0];
    counter.by_type[RECORD_COMPRESSED2] = session->reader->compressed_counts[1];
    add_counts(&counter, &text);
    return sink_flush(sink, &text);
}
