#include "views/inject/inject.h"

#include "format/attribution.h"
#include "format/encode.h"
#include "format/extensions.h"
#include "format/feature_order.h"
#include "format/header_records.h"
#include "format/sample.h"
#include "format/side_band.h"
#include "views/inject/new_build_ids.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    RECORDS_BETWEEN_PROGRESS = 1 << 12
};

struct copy {
    const struct inject_options *options;
    struct reader *reader;
    struct header header; /* borrows the reader's events */
    bool header_is_stale;
    unsigned unconverted_features;
    struct writer writer;
    struct sample sample;
    struct new_build_ids *new_ids; /* NULL unless they are wanted */
    struct text build_ids;         /* entries that the header does not have */
    uint64_t damaged_places;
    char first_damage[FAILURE_MESSAGE_SIZE];
};

static void copy_release(struct copy *copy)
{
    if (copy->new_ids)
        new_build_ids_free(copy->new_ids);
    writer_release(&copy->writer);
    text_release(&copy->build_ids);
    for (unsigned id = 0; id < FEATURE_LIMIT; id++)
        free(copy->header.features[id].bytes);
}

static void borrow_events(struct copy *copy)
{
    copy->header.events = copy->reader->header.events;
    copy->header.events_by_id = copy->reader->header.events_by_id;
}

static int refresh_header(struct copy *copy)
{
    const struct header *input = &copy->reader->header;
    AUTO_TEXT struct text section = {0};

    borrow_events(copy);
    copy->header_is_stale = false;
    copy->unconverted_features = 0;
    for (unsigned id = 0; id < FEATURE_LIMIT; id++) {
        if (!header_has_feature(input, id))
            continue;
        section.size = 0;
        if (!input->swapped) {
            text_add_bytes(&section, input->features[id].bytes, input->features[id].size);
        } else if (!feature_convert(input, id, &section)) {
            copy->unconverted_features++;
            continue;
        }
        TRY(text_status(&section));
        TRY(header_set_feature(&copy->header, id, text_string(&section), section.size));
    }
    return 0;
}

/* A stream gets build-ids as records at once, and a file as a feature at the end. */
static int send_build_ids(struct copy *copy)
{
    struct text *entries = &copy->build_ids;

    TRY(text_status(entries));
    if (!copy->options->output.is_stream)
        return 0;
    for (size_t offset = 0; offset < entries->size;) {
        struct record *entry = (struct record *)(entries->bytes + offset);
        entry->type = RECORD_BUILD_ID;
        TRY(writer_add(&copy->writer, entry, entry->size));
        offset += entry->size;
    }
    entries->size = 0;
    return 0;
}

static int store_build_ids(struct copy *copy)
{
    const struct feature *earlier = &copy->header.features[FEATURE_BUILD_ID];
    AUTO_TEXT struct text section = {0};

    text_add_bytes(&section, earlier->bytes, earlier->size);
    text_add_bytes(&section, copy->build_ids.bytes, copy->build_ids.size);
    return store_feature(&copy->header, FEATURE_BUILD_ID, &section);
}

static void keep_build_id(struct copy *copy, const struct record *record)
{
    size_t start = begin_record(&copy->build_ids, 0, record->misc);
    struct cursor body =
        cursor_over(record->body, record_body_size(record), copy->reader->header.swapped);

    encode_u32(&copy->build_ids, cursor_u32(&body)); /* pid */
    text_add_bytes(&copy->build_ids, body.next, cursor_left(&body));
    end_record(&copy->build_ids, start);
}

/* The writer makes such records anew. An old perf's EVENT_TYPE has no other form, and stays. */
static bool is_in_header(const struct record *record)
{
    if (record->type != RECORD_EVENT_TYPE)
        return is_header_record(record);
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    return cursor_u64(&body) == FEATURE_PART_MARK;
}

static int write_record(struct copy *copy, const struct record *record)
{
    struct reader *reader = copy->reader;

    if (record->type >= RECORD_FIRST_TOOL_TYPE && is_in_header(record)) {
        copy->header_is_stale = true;
        return 0;
    }
    if (record->type == RECORD_FINISHED_ROUND && !reader_has_rounds(reader))
        return 0;
    if (copy->header_is_stale && copy->options->output.is_stream) {
        TRY(refresh_header(copy));
        TRY(writer_update_header(&copy->writer));
    }
    if (copy->new_ids) {
        TRY(new_build_ids_observe(copy->new_ids, record, &copy->build_ids));
        TRY(send_build_ids(copy));
    }
    if (record->type == RECORD_BUILD_ID) {
        keep_build_id(copy, record);
        return send_build_ids(copy);
    }
    if (record->type == RECORD_AUXTRACE)
        return writer_add_trace(&copy->writer, record, reader->payload, reader->payload_size);
    return writer_add(&copy->writer, record, record->size);
}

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
    if (copy->damaged_places++ == 0)
        snprintf(copy->first_damage, sizeof(copy->first_damage), "%s", failure_message());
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
        TRY(write_record(copy, record));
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

static int begin(struct copy *copy)
{
    static const struct record round_end = {RECORD_FINISHED_ROUND, 0, sizeof(round_end)};
    const struct inject_options *options = copy->options;

    if (options->adds_sampled_build_ids || options->adds_all_build_ids)
        TRY(new_build_ids_new(copy->reader, options->adds_all_build_ids, options->output.notifier,
                              &copy->new_ids));
    borrow_events(copy);
    if (options->output.is_stream)
        TRY(refresh_header(copy));
    TRY(writer_begin(&copy->writer, &options->output, &copy->header));

    /* The files of a folder become one round. This tells a reader to wait for its end. */
    return reader_has_rounds(copy->reader) ? 0
                                           : writer_add(&copy->writer, &round_end, round_end.size);
}

static int finish(struct copy *copy)
{
    if (copy->new_ids)
        TRY(new_build_ids_finish(copy->new_ids, &copy->build_ids));
    TRY(send_build_ids(copy));
    TRY(refresh_header(copy));
    TRY(store_build_ids(copy));
    return writer_finish(&copy->writer);
}

static void note_what_is_missing(const struct copy *copy)
{
    const struct notifier *notifier = copy->options->output.notifier;

    if (copy->damaged_places)
        notify(notifier, "%s; left out %" PRIu64 " damaged place%s and kept the rest",
               copy->first_damage, copy->damaged_places, copy->damaged_places == 1 ? "" : "s");
    if (reader_check_complete(copy->reader) < 0)
        notify(notifier, "%s", failure_message());
    if (copy->unconverted_features)
        notify(notifier, "left out %u header features that perk cannot put in this byte order",
               copy->unconverted_features);
}

int inject_copy(struct reader *reader, const struct inject_options *options)
{
    CLEANUP(copy_release) struct copy copy = {.options = options, .reader = reader};

    TRY(begin(&copy));
    int result = copy_records(&copy);
    notify_progress(options->output.notifier, NULL, 0, 0);
    TRY(result);
    if (options->is_strict)
        TRY(reader_check_complete(reader));
    TRY(finish(&copy));
    note_what_is_missing(&copy);
    return 0;
}
