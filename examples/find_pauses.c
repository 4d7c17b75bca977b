/*
 * A decoder adds an event, "pause", and delivers one wherever a thread went unsampled for 10 ms.
 * Its period is the length of the pause, and perk's report shows it beside the recorded events.
 */
#include <perk/perk.h>

#include <err.h>
#include <unistd.h>

struct pauses {
    int event;
    struct {
        int32_t tid;
        uint64_t time;
    } last[256]; /* by the low bits of the tid */
};

static int decode(struct perk_session *session, const struct perk_record *record, void *context)
{
    struct pauses *pauses = context;
    struct perk_sample sample = {.size = sizeof(sample)};

    if (!record->header || record->header->type != PERF_RECORD_SAMPLE ||
        perk_header_parse(perk_session_header(session), record->header, &sample) < 0)
        return 0;

    uint8_t slot = (uint8_t)sample.tid;
    sample.event = (size_t)pauses->event;
    sample.period =
        pauses->last[slot].tid == sample.tid ? sample.time - pauses->last[slot].time : 0;
    pauses->last[slot].tid = sample.tid;
    pauses->last[slot].time = sample.time;
    return sample.period < 10000000 ? 0 : perk_session_deliver(session, NULL, &sample);
}

int main(int argc, char **argv)
{
    struct perk_session *session;
    struct pauses pauses = {0};
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
    };

    if (perk_session_open(argc > 1 ? argv[1] : "perf.data", NULL, &session))
        errx(1, "%s", perk_last_error());
    pauses.event = perk_session_add_event(session, &attr, "pause");
    if (pauses.event < 0 || perk_session_set_decoder(session, decode, &pauses) ||
        perk_session_report(session, NULL, STDOUT_FILENO))
        errx(1, "%s", perk_last_error());
    perk_session_free(session);
}
