/* Goes through a part of the public API, and frees all that it got: faulty_user PART INPUT */
#include <perk/perk.h>

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct handles {
    struct perk_session *session;
    struct perk_reader *reader;
    struct perk_writer *writer;
    struct perk_meter *meter;
    struct perk_recorder *recorder;
};

static const struct perk_session_options one_job = {.size = sizeof(one_job), .jobs = 1};

static int print_frames(struct perk_session *session, const struct perk_sample *sample,
                        void *context)
{
    const struct perk_frame *const *frames;
    int count = perk_session_frames(session, &frames);

    (void)sample, (void)context;
    for (int i = 0; i < count; i++)
        printf("%s:%" PRIu32 "\n", frames[i]->function ?: "?", frames[i]->line);
    return MIN(count, 0);
}

static int use_session(struct handles *handles, const char *input)
{
    TRY(perk_session_open(input, &one_job, &handles->session));
    return perk_session_run(handles->session, PERK_RUN_SOURCES, print_frames, NULL);
}

static int use_report(struct handles *handles, const char *input)
{
    TRY(perk_session_open(input, &one_job, &handles->session));
    return perk_session_report(handles->session, NULL, STDOUT_FILENO);
}

static int use_writer(struct handles *handles, const char *input)
{
    const struct perf_event_header *record;
    int result;

    TRY(perk_reader_open(input, &handles->reader));
    TRY(perk_writer_open("out", NULL, &handles->writer));
    TRY(perk_writer_copy_header(handles->writer, perk_reader_header(handles->reader)));
    while ((result = perk_reader_next(handles->reader, &record)) > 0)
        TRY(perk_writer_add_record(handles->writer, record, NULL));
    TRY(result);
    return perk_writer_finish(handles->writer);
}

static int use_counter(struct perk_counter *counter)
{
    struct perk_count count;
    uint64_t id;

    TRY(perk_counter_id(counter, &id));
    TRY(perk_counter_set_period(counter, 2));
    TRY(perk_counter_pause_output(counter, 0));
    TRY(perk_counter_refresh(counter, 1));
    TRY(perk_counter_set_filter(counter, "common_pid > 0"));
    return perk_counter_read(counter, &count);
}

static int use_meter(struct handles *handles, const char *events)
{
    struct perk_count count;

    TRY(perk_meter_new(events, &handles->meter));
    TRY(perk_meter_open(handles->meter, NULL));
    TRY(perk_meter_map(handles->meter, NULL));
    TRY(perk_meter_reset(handles->meter));
    TRY(perk_meter_enable(handles->meter));
    TRY(use_counter(perk_meter_counter(handles->meter, 0, 0)));
    TRY(perk_meter_wait(handles->meter, 0));
    TRY(perk_meter_disable(handles->meter));
    TRY(perk_meter_read(handles->meter, &count, 1));
    return puts(perk_meter_event_name(handles->meter, 0));
}

static int use_recorder(struct handles *handles, const char *events)
{
    static volatile char untouched[1 << 17];
    struct perk_recorder_options options = {sizeof(options), events, .buffer_size = 1 << 16};

    TRY(perk_recorder_start(&options, &handles->recorder));
    untouched[sizeof(untouched) - 1] = 1; /* a page fault to record */
    return perk_recorder_snapshot(handles->recorder, "out", NULL);
}

static const struct {
    const char *name;
    int (*use)(struct handles *handles, const char *input);
} parts[] = {
    {"session", use_session}, {"report", use_report},     {"writer", use_writer},
    {"meter", use_meter},     {"recorder", use_recorder},
};

int main(int count, char **arguments)
{
    struct handles handles = {0};
    int result = -EINVAL;

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (count == 3 && strcmp(arguments[1], parts[i].name) == 0)
            result = parts[i].use(&handles, arguments[2]);
    if (result < 0)
        fprintf(stderr, "%s\n", perk_last_error());
    perk_session_free(handles.session);
    perk_writer_free(handles.writer);
    perk_reader_free(handles.reader);
    perk_meter_free(handles.meter);
    perk_recorder_stop(handles.recorder);
    return result < 0;
}
