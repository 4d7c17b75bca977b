/* A copy that bypasses the session, so that records keep their order and damage can be skipped. */
#include "format/attribution.h"
#include "format/sample.h"
#include "format/side_band.h"
#include "views/inject/copy.h"

#include <inttypes.h>

enum {
    RECORDS_BETWEEN_PROGRESS = 1 << 12
};

static int check_record(struct copy *copy, const struct record *record)
{
    if (record->type != PERF_RECORD_SAMPLE)
        return side_band_check(record);

    const struct event *event = record_event(&copy->reader->header, record);
    return event ? sample_parse(event, record, &copy->sample) : 0;
}

static int tolerate_damage(struct copy *copy, int result)
{
    if (result != -EBADMSG || copy->options->is_strict)
        return result;
    copy->damaged_places++;
    failure_save(&copy->first_damage, result);
    return 0;
}

/* Returns 1, or 0 at the end. */
static int copy_next_record(struct copy *copy)
{
    struct reader *reader = copy->reader;
    const struct record *record;

    int result = reader_next(reader, &record);
    if (result < 0) {
        TRY(tolerate_damage(copy, result));
        TRY(reader_skip_damage(reader));
    } else if (result == 0) {
        return 0;
    } else if (check_record(copy, record) < 0) {
        TRY(tolerate_damage(copy, reader_blame(reader, record)));
    } else {
        TRY(copy_observe(copy, record, false));
        TRY(copy_write(copy, record));
    }
    return 1;
}

static int copy_records(struct copy *copy)
{
    struct reader *reader = copy->reader;
    uint64_t done;
    uint64_t total;

    for (uint64_t count = 0;; count++) {
        int result = copy_next_record(copy);
        if (result <= 0)
            return result;
        if (reader->spent_chunks)
            chunks_free(&reader->spent_chunks);
        if (copy->options->output.is_stream && reader_would_wait(reader))
            TRY(writer_flush(&copy->writer));
        if (count % RECORDS_BETWEEN_PROGRESS == 0) {
            reader_progress(reader, &done, &total);
            notify_progress(copy->options->output.notifier, "copying", done, total);
        }
    }
}

int inject_copy(struct reader *reader, const struct inject_options *options)
{
    CLEANUP(copy_release) struct copy copy = {options, reader, .attachments = options->attachments};

    TRY(copy_begin(&copy));
    int result = copy_records(&copy);
    notify_progress(options->output.notifier, NULL, 0, 0);
    TRY(result);
    if (options->is_strict)
        TRY(reader_check_complete(reader));
    TRY(copy_finish(&copy));
    if (copy.damaged_places)
        notify(options->output.notifier,
               "%s; left out %" PRIu64 " damaged place%s and kept the rest",
               copy.first_damage.message, copy.damaged_places, copy.damaged_places == 1 ? "" : "s");
    if (reader_check_complete(reader) < 0)
        notify(options->output.notifier, "%s", failure_message());
    return 0;
}
