#include "views/inject/copy.h"

#include "format/early_attachments.h"
#include "format/encode.h"
#include "format/extensions.h"
#include "format/feature_order.h"
#include "format/header_records.h"
#include "profile/call_chain.h"
#include "symbols/attachments.h"

void copy_release(struct copy *copy)
{
    if (copy->new_ids)
        new_build_ids_free(copy->new_ids);
    header_release(&copy->converted);
    map_release(&copy->jit_pids);
    aslr_release(&copy->aslr);
    writer_release(&copy->writer);
    text_release(&copy->build_ids);
    text_release(&copy->early_attachments);
    for (unsigned id = 0; id < FEATURE_LIMIT; id++)
        free(copy->header.features[id].bytes);
}

static bool converts_events(const struct copy *copy)
{
    return copy->options->converts_stack_copies || copy->options->hides_addresses;
}

static int convert_events(struct copy *copy)
{
    const struct header *input = &copy->reader->header;

    header_release(&copy->converted);
    copy->converted = (struct header){0};
    TRY(header_copy_events(&copy->converted, input));
    vec_each(each, &copy->converted.events) {
        struct event *event = *each;
        if (copy->options->hides_addresses) {
            aslr_strip_event(input, event);
        } else if (event_has_stack_copies(event)) {
            call_chain_replace_copies(&event->attr);
            call_chain_replace_copies(event->stored_attr);
        }
    }
    return 0;
}

static int borrow_events(struct copy *copy)
{
    const struct header *owner = &copy->reader->header;

    if (converts_events(copy)) {
        TRY(convert_events(copy));
        owner = &copy->converted;
    }
    copy->header.events = owner->events;
    copy->header.events_by_id = owner->events_by_id;
    return 0;
}

static int refresh_header(struct copy *copy)
{
    const struct header *input = &copy->reader->header;
    AUTO_TEXT struct text section = {0};

    TRY(borrow_events(copy));
    copy->header_is_stale = false;
    copy->unconverted_features = 0;
    for (unsigned id = 0; id < FEATURE_LIMIT; id++) {
        if (!header_has_feature(input, id))
            continue;
        int is_known = feature_convert(input, id, &section);
        TRY(is_known);
        if (copy->options->hides_addresses && !aslr_strip_feature(id, &section))
            continue;
        if (is_known)
            TRY(header_set_feature(&copy->header, id, text_string(&section), section.size));
        else
            copy->unconverted_features++;
    }
    if (!input->events.count ||
        (!(*vec_last(&input->events))->is_synthesized && !converts_events(copy)))
        return 0;
    section.size = 0;
    encode_event_descriptions(&section, &copy->header);
    return store_feature(&copy->header, FEATURE_EVENT_DESC, &section);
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
    uint64_t mark = cursor_u64(&body);
    return mark == FEATURE_PART_MARK || mark == STREAM_END_MARK;
}

/* They are the only ones if the recorder was killed. */
static int keep_early_attachments(struct copy *copy, struct cursor list)
{
    bool has_final = cursor_left(&copy->attachments) ||
                     header_has_feature(&copy->reader->header, FEATURE_ATTACHMENTS);

    return has_final ? 0 : attachments_join(&copy->early_attachments, list);
}

int copy_write(struct copy *copy, const struct record *record)
{
    struct reader *reader = copy->reader;
    struct cursor list;

    if (early_attachments_parse(record, reader->header.swapped, &list))
        return keep_early_attachments(copy, list);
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
    int left_out = copy->options->converts_jit_dumps ? jitted_files_observe(copy, record) : 0;
    if (left_out)
        return MIN(left_out, 0);
    if (copy->build_ids.size)
        TRY(send_build_ids(copy));
    if (UNLIKELY(copy->options->puts_ids_in_mappings)) {
        TRY(new_build_ids_rewrite(copy->new_ids, &record));
        if (!record)
            return 0;
    }
    if (UNLIKELY(copy->options->hides_addresses)) {
        TRY(aslr_rewrite(&copy->aslr, &reader->header, &record));
        if (!record)
            return 0;
    }
    if (record->type == RECORD_BUILD_ID) {
        keep_build_id(copy, record);
        return send_build_ids(copy);
    }
    if (record->type == RECORD_AUXTRACE)
        return writer_add_trace(&copy->writer, record, (const uint8_t *)record + record->size,
                                load_u64(record->body));
    return writer_add(&copy->writer, record, record->size);
}

int copy_begin(struct copy *copy)
{
    static const struct record round_end = {RECORD_FINISHED_ROUND, 0, sizeof(round_end)};
    const struct inject_options *options = copy->options;

    if (options->adds_sampled_build_ids || options->adds_all_build_ids)
        TRY(new_build_ids_begin(copy));
    TRY(borrow_events(copy));
    if (options->output.is_stream)
        TRY(refresh_header(copy));
    TRY(writer_begin(&copy->writer, &options->output, &copy->header));

    /* The files of a folder become one round. This tells a reader to wait for its end. */
    return reader_has_rounds(copy->reader) ? 0
                                           : writer_add(&copy->writer, &round_end, round_end.size);
}

static int store_attachments(struct copy *copy)
{
    size_t size = cursor_left(&copy->attachments);

    if (copy->options->hides_addresses) {
        copy->aslr.dropped_attachments = size || copy->early_attachments.size;
        return 0;
    }
    if (size)
        return header_set_feature(&copy->header, FEATURE_ATTACHMENTS, copy->attachments.next, size);
    if (header_has_feature(&copy->header, FEATURE_ATTACHMENTS))
        return 0;
    return store_feature(&copy->header, FEATURE_ATTACHMENTS, &copy->early_attachments);
}

int copy_finish(struct copy *copy)
{
    const struct feature *earlier = &copy->header.features[FEATURE_BUILD_ID];
    AUTO_TEXT struct text section = {0};

    if (copy->new_ids)
        TRY(new_build_ids_finish(copy->new_ids));
    TRY(send_build_ids(copy));
    TRY(refresh_header(copy));
    text_add_bytes(&section, earlier->bytes, earlier->size);
    text_add_bytes(&section, copy->build_ids.bytes, copy->build_ids.size);
    TRY(store_feature(&copy->header, FEATURE_BUILD_ID, &section));
    TRY(store_attachments(copy));
    aslr_note_losses(&copy->aslr, copy->options->output.notifier);
    if (copy->unconverted_features)
        notify(copy->options->output.notifier,
               "left out %u header features that perk cannot put in this byte order",
               copy->unconverted_features);
    if (copy->damaged_places || reader_check_complete(copy->reader) < 0)
        TRY(writer_mark_partial(&copy->writer, PARTIAL_REPAIRED));
    return writer_finish(&copy->writer);
}
