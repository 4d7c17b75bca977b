/* A copy that passes through a session, which drops some samples and synthesizes others. */
#include "format/attribution.h"
#include "format/encode.h"
#include "format/sample_encode.h"
#include "profile/call_chain.h"
#include "session/session.h"
#include "views/inject/copy.h"

enum {
    RECORDS_IN_ROUND = 1 << 14
};

struct cut {
    struct view view;
    struct session *session;
    struct copy copy;
    bool replaces_trace;
    bool copies_trace;
    struct sleeps sleeps;
    call_chain chain;
    struct text encoded;
    struct text group;      /* a record with counters, until all its samples have come */
    struct map kept_counts; /* by id: the sum of the periods that were kept */
    const struct record *last_record;
    uint64_t last_time;
    uint64_t earliest;
    uint64_t latest;
    uint64_t records_in_round;
};

static void cut_release(struct cut *cut)
{
    copy_release(&cut->copy);
    sleeps_release(&cut->sleeps);
    vec_release(&cut->chain);
    text_release(&cut->encoded);
    text_release(&cut->group);
    map_release(&cut->kept_counts);
}

static int add_event(struct view *view, const struct event *event)
{
    struct cut *cut = CONTAINER_OF(view, struct cut, view);

    view->needs_stacks |= cut->copy.options->converts_stack_copies && event_has_stack_copies(event);
    if (event->is_synthesized)
        cut->copy.header_is_stale = true;
    return 0;
}

/* Records leave a session in time order, so a round can end anywhere. */
static int write_in_rounds(struct cut *cut, const struct record *record)
{
    static const struct record round_end = {RECORD_FINISHED_ROUND, 0, sizeof(round_end)};

    TRY(copy_write(&cut->copy, record));
    if (++cut->records_in_round < RECORDS_IN_ROUND)
        return 0;
    cut->records_in_round = 0;
    return writer_add(&cut->copy.writer, &round_end, round_end.size);
}

static int write_held_group(struct cut *cut)
{
    if (LIKELY(!cut->group.size))
        return 0;
    cut->group.size = 0;
    return write_in_rounds(cut, (const struct record *)cut->group.bytes);
}

/*
 * A reader takes the growth of each counter for a sample's period. So the totals are written anew,
 * and grow only by the samples that are kept.
 */
static int hold_counter(struct cut *cut, const struct sample *sample, const struct record *record)
{
    const struct sample_counts *counts = &sample->counts;

    if (!cut->group.size)
        text_add_bytes(&cut->group, record, record->size);
    TRY(text_status(&cut->group));
    TRY(map_put(&cut->kept_counts, sample->id,
                map_get(&cut->kept_counts, sample->id) + sample->period ?: 1));
    for (size_t i = 0; i < counts->count; i++) {
        const unaligned_u64 *words = counts->values + i * counts->stride;
        uint64_t total = map_get(&cut->kept_counts, words[counts->id_index]);

        memcpy(cut->group.bytes + ((const char *)words - (const char *)sample->record), &total,
               sizeof(total));
    }
    return 0;
}

static int encode_sample(struct cut *cut, const struct sample *sample, const struct record **record)
{
    cut->encoded.size = 0;
    TRY(sample_encode(&cut->encoded, sample));
    *record = (const struct record *)cut->encoded.bytes;
    return text_status(&cut->encoded);
}

static int encode_with_chain(struct cut *cut, const struct delivery *delivery,
                             const struct record **record)
{
    const struct event *owner = record_event(&cut->copy.reader->header, *record);
    struct sample sample = delivery->sample;
    struct event converted = *sample.event;

    if (!owner || !event_has_stack_copies(owner))
        return 0;
    if (!event_has_stack_copies(sample.event))
        return failure(
            ENOTSUP, "a group's stacks are its leader's, so convert them before leaving that out");
    call_chain_replace_copies(&converted.attr);
    TRY(call_chain_copy(&cut->chain, &sample));
    TRY(call_chain_add_user_frames(&cut->chain, delivery->stack));
    sample.event = &converted;
    sample.callchain = cut->chain.items;
    sample.callchain_count = (uint32_t)cut->chain.count;
    return encode_sample(cut, &sample, record);
}

static int write_sample(struct cut *cut, const struct delivery *delivery)
{
    const struct sample *sample = &delivery->sample;
    const struct record *record = sample->record;
    bool is_counter = delivery->form == ITEM_PARSED_SAMPLE && delivery->offset != NOT_STORED &&
                      sample->counts.count;

    if (!is_counter || record != cut->last_record || sample->time != cut->last_time)
        TRY(write_held_group(cut));
    if (delivery->offset == NOT_STORED) {
        TRY(encode_sample(cut, sample, &record));
    } else if (cut->copy.options->strips) {
        return 0;
    } else if (UNLIKELY(cut->copy.options->merges_sleeps)) {
        TRY(sleeps_merge(&cut->sleeps, sample, &record));
        if (!record)
            return 0;
    } else if (cut->copy.options->converts_stack_copies && !cut->group.size) {
        TRY(encode_with_chain(cut, delivery, &record));
    }
    cut->last_record = sample->record;
    cut->last_time = sample->time;
    if (event_samples(sample->event, PERF_SAMPLE_TIME)) {
        cut->earliest = MIN(cut->earliest, sample->time);
        cut->latest = MAX(cut->latest, sample->time);
    }
    return is_counter ? hold_counter(cut, sample, record) : write_in_rounds(cut, record);
}

static int write_other(struct cut *cut, const struct record *record)
{
    uint32_t type = record->type;

    TRY(write_held_group(cut));
    if (type == RECORD_AUXTRACE_INFO) {
        cut->replaces_trace = !session_options(cut->session)->itrace.is_off &&
                              !session_totals(cut->session)->skipped_traces;
        cut->copies_trace = !cut->replaces_trace;
    }
    if (cut->replaces_trace && (type == RECORD_AUXTRACE_INFO || type == RECORD_AUXTRACE ||
                                type == PERF_RECORD_AUX || type == PERF_RECORD_ITRACE_START))
        return 0;
    TRY(write_in_rounds(cut, record));
    if (type == RECORD_FINISHED_ROUND && cut->copy.options->output.is_stream &&
        reader_would_wait(cut->copy.reader))
        TRY(writer_flush(&cut->copy.writer));
    return 0;
}

static int write_group(struct view *view, const struct delivery_group *group)
{
    struct cut *cut = CONTAINER_OF(view, struct cut, view);

    for (const struct delivery *item = group->items; item < group->items + group->count; item++) {
        if (item->offset != NOT_STORED)
            TRY(copy_observe(&cut->copy, item->sample.record, true));
        TRY(item->form == ITEM_OTHER_RECORD ? write_other(cut, item->sample.record)
                                            : write_sample(cut, item));
    }
    return 0;
}

int inject_session(struct session *session, const struct inject_options *options)
{
    CLEANUP(cut_release)
    struct cut cut = {
        .view = {add_event, .fold = write_group, .needs_records = true, .shows_stored = true},
        .session = session,
        .copy = {.attachments = session_options(session)->symbols.attachments,
                 .options = options,
                 .reader = session_reader(session)},
        .sleeps.formats.header = session_header(session),
        .earliest = UINT64_MAX,
    };
    struct header *header = &cut.copy.reader->header;

    TRY(copy_begin(&cut.copy));
    TRY(session_run(session, &cut.view));
    TRY(write_held_group(&cut));
    if (options->strips && !cut.replaces_trace)
        return failure(EINVAL, "--strip would leave nothing: the recording has no trace to decode");
    if (options->merges_sleeps && !cut.sleeps.switch_event)
        return failure(ENODATA, "-s needs samples of sched:sched_switch, beside those of "
                                "sched:sched_stat_sleep or the like");
    if (cut.copies_trace && !options->hides_addresses && session_has_filters(session))
        notify(options->output.notifier,
               "the hardware trace is copied whole, with all that was not selected%s",
               session_totals(session)->skipped_traces
                   ? ""
                   : "; --itrace keeps only the selected samples");

    /* Percentages of --time are of the samples that are left. */
    if (!header->swapped && cut.latest) {
        uint64_t span[] = {cut.earliest, cut.latest};
        TRY(header_set_feature(header, FEATURE_SAMPLE_TIME, span, sizeof(span)));
    }
    return copy_finish(&cut.copy);
}
