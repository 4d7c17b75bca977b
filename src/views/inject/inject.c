/* A copy that bypasses the session, so that records keep their order and damage can be skipped. */
#include "format/attribution.h"
#include "format/sample.h"
#include "format/side_band.h"
#include "views/inject/copy.h"

#include <inttypes.h>

enum {
    RECORDS_BETWEEN_PROGRESS = 1 << 12
};

struct repair {
    struct copy *copy;
    struct sample sample;
    uint64_t damaged_places;
    struct saved_failure first_damage;
};

static int check_record(struct repair *repair, const struct record *record)
{
    if (record->type != PERF_RECORD_SAMPLE)
        return side_band_check(record);

    const struct event *event = record_event(&repair->copy->reader->header, record);
    return event ? sample_parse(event, record, &repair->sample) : 0;
}

static int tolerate_damage(struct repair *repair, int result)
{
    if (result != -EBADMSG || repair->copy->options->is_strict)
        return result;
    repair->copy->skipped_damage = true;
    repair->damaged_places++;
    failure_save(&repair->first_damage, result);
    return 0;
}

/* Returns 1, or 0 at the end. */
static int copy_next_record(struct repair *repair)
{
    struct reader *reader = repair->copy->reader;
    const struct record *record;

    int result = reader_next(reader, &record);
    if (result < 0) {
        TRY(tolerate_damage(repair, result));
        TRY(reader_skip_damage(reader));
    } else if (result == 0) {
        return 0;
    } else if (check_record(repair, record) < 0) {
        TRY(tolerate_damage(repair, reader_blame(reader, record)));
    } else {
        TRY(copy_observe(repair->copy, record, false));
        TRY(copy_write(repair->copy, record));
    }
    return 1;
}

static int copy_records(struct repair *repair)
{
    struct reader *reader = repair->copy->reader;
    uint64_t done;
    uint64_t total;

    for (uint64_t count = 0;; count++) {
        int result = copy_next_record(repair);
        if (result <= 0)
            return result;
        if (reader->spent_chunks)
            chunks_free(&reader->spent_chunks);
        if (repair->copy->options->output.is_stream && reader_would_wait(reader))
            TRY(writer_flush(&repair->copy->writer));
        if (count % RECORDS_BETWEEN_PROGRESS == 0) {
            reader_progress(reader, &done, &total);
            notify_progress(repair->copy->options->output.notifier, "copying", done, total);
        }
    }
}

static void note_what_is_missing(const struct repair *repair)
{
    const struct notifier *notifier = repair->copy->options->output.notifier;

    if (repair->damaged_places)
        notify(notifier, "%s; left out %" PRIu64 " damaged place%s and kept the rest",
               repair->first_damage.message, repair->damaged_places,
               repair->damaged_places == 1 ? "" : "s");
    if (reader_check_complete(repair->copy->reader) < 0)
        notify(notifier, "%s", failure_message());
}

int inject_copy(struct reader *reader, const struct inject_options *options)
{
    CLEANUP(copy_release) struct copy copy = {options, reader, .attachments = options->attachments};
    struct repair repair = {&copy};

    TRY(copy_begin(&copy));
    int result = copy_records(&repair);
    notify_progress(options->output.notifier, NULL, 0, 0);
    TRY(result);
    if (options->is_strict)
        TRY(reader_check_complete(reader));
    TRY(copy_finish(&copy));
    note_what_is_missing(&repair);
    return 0;
}
