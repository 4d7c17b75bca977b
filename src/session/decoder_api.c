/* A user's decoder, and the events that it synthesizes. */
#include "format/header_api.h"
#include "format/sample_api.h"
#include "session/feed.h"
#include "session/session_api.h"
#include "session/session_state.h"

static int decode_record(struct decoder *decoder, struct feed *feed, const struct record *record,
                         uint64_t time)
{
    struct perk_session *handle = CONTAINER_OF(decoder, struct perk_session, decoder);

    handle->feed = feed;
    int result = session_tell(handle, &handle->on_decode, record, time);
    handle->feed = NULL;
    return handle->feed_result ?: result;
}

int perk_session_set_decoder(struct perk_session *session, perk_record_callback *decode,
                             void *context)
{
    TRY(session_check_unstarted(session));
    if (!decode)
        return failure(EINVAL, "the decoder is NULL");
    if (session->options.itrace)
        return failure(EINVAL, "the itrace option is for perk's decoder, which this would replace");
    session->on_decode = (struct record_listener){decode, context};
    session->decoder.decode = decode_record;
    session->session->decoder = &session->decoder;
    session->session->options.itrace.is_off = true;
    return 0;
}

/* A delivery can lead to callbacks, which must not deliver in their turn. */
static int take_feed(struct perk_session *handle, struct feed **feed)
{
    if (handle->feed_result)
        return failure(ECANCELED, "the run has ended");
    *feed = TAKE(handle->feed);
    return *feed ? 0
                 : failure(EINVAL,
                           "only a decoder can deliver, or add an event once the run has begun");
}

/* A feed that has failed cannot go on, even if the decoder would. */
static int return_feed(struct perk_session *handle, struct feed *feed, int result)
{
    handle->feed = feed;
    handle->feed_result = result;
    return result;
}

int perk_session_add_event(struct perk_session *session, const struct perf_event_attr *attr,
                           const char *name)
{
    struct event *event;
    struct feed *feed;

    if (session->session->has_run) {
        /* Workers may be reading the header. */
        TRY(take_feed(session, &feed));
        TRY(return_feed(session, feed, dispatcher_drain(&feed->dispatcher)));
    }
    TRY(header_add_named_event(&session->session->reader->header, attr, name, &event));
    event->is_synthesized = true;
    return (int)event->index;
}

static const void *keep(struct feed *feed, const void *bytes, size_t size, int *result)
{
    void *copy = bytes && size ? feed_allocate(feed, size) : NULL;

    if (copy)
        return memcpy(copy, bytes, size);
    if (bytes && size)
        *result = -ENOMEM;
    return NULL;
}

static void keep_registers(struct feed *feed, struct sample_registers *registers, int *result)
{
    size_t size = __builtin_popcountll(registers->mask) * sizeof(uint64_t);
    registers->values = keep(feed, registers->values, size, result);
}

static int keep_arrays(struct feed *feed, struct sample *sample)
{
    size_t word = sizeof(uint64_t);
    size_t branches = sample->branch_count;
    int result = 0;

    sample->callchain = keep(feed, sample->callchain, sample->callchain_count * word, &result);
    sample->raw = keep(feed, sample->raw, sample->raw_size, &result);
    sample->branches = keep(feed, sample->branches, branches * sizeof(*sample->branches), &result);
    sample->branch_counters = keep(feed, sample->branch_counters, branches * word, &result);
    sample->stack = keep(feed, sample->stack, sample->stack_size, &result);
    sample->aux = keep(feed, sample->aux, sample->aux_size, &result);
    keep_registers(feed, &sample->user_registers, &result);
    keep_registers(feed, &sample->interrupt_registers, &result);
    return result;
}

static int feed_sample(struct feed *feed, struct sample *sample)
{
    const struct thread_state *thread;

    if (feed->announced_events < feed->header->events.count)
        TRY(feed_announce_events(feed));
    TRY(feed_find_thread(feed, sample->pid, sample->tid, &thread));
    TRY(keep_arrays(feed, sample));
    return feed_synthesized_sample(feed, sample, thread);
}

/* Leaves `sample` without an event if the record is of another type. */
static int import(const struct header *header, const struct perf_event_header *record,
                  const struct perk_sample *parsed, struct sample *sample)
{
    const struct record *checked;

    if (!record == !parsed)
        return failure(EINVAL, "deliver either a record or a sample");
    if (parsed)
        return sample_import(header, parsed, sample);

    TRY(record_import(header, record, &checked));
    if (record_trace_size(checked))
        return failure(EINVAL, "a record with a payload cannot be delivered");
    return checked->type == PERF_RECORD_SAMPLE ? header_parse_record(header, checked, sample) : 0;
}

int perk_session_deliver(struct perk_session *session, const struct perf_event_header *record,
                         const struct perk_sample *sample)
{
    struct sample imported = {0};
    struct feed *feed;

    TRY(import(session_header(session->session), record, sample, &imported));
    if (imported.counts.count)
        return failure(EINVAL, "deliver a sample for each count, with the count as its period");
    TRY(take_feed(session, &feed));
    if (!imported.event) {
        session->synthesized_records++;
        return return_feed(session, feed, feed_synthesized_record(feed, (const void *)record));
    }
    imported.record = NULL;
    if (!event_samples(imported.event, PERF_SAMPLE_PERIOD))
        imported.period = imported.event->attr.sample_period;
    return return_feed(session, feed, feed_sample(feed, &imported));
}
