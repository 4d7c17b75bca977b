#include "views/inspect/dump.h"

#include "decode/pt/packet_text.h"
#include "format/attribution.h"
#include "format/record_text.h"
#include "session/session_state.h"

#include <inttypes.h>

enum {
    BYTES_PER_LINE = 16,
    AUXTRACE_INTEL_PT = 1,
};

bool dump_needs_order(const struct session *session)
{
    const struct header *header = session_header(session);

    vec_each(event, &header->events)
        if (event_samples(*event, PERF_SAMPLE_READ) || (*event)->attr.type >= PERF_TYPE_MAX)
            return true;
    return session->reader->is_pipe_format || header_has_feature(header, FEATURE_AUXTRACE);
}

static void add_line_of_bytes(const uint8_t *bytes, size_t count, struct text *text)
{
    static const char digits[] = "0123456789abcdef";
    char line[4 * BYTES_PER_LINE + 3];
    char *characters = line + 3 * (size_t)BYTES_PER_LINE + 2;

    memset(line, ' ', sizeof(line));
    for (size_t i = 0; i < count; i++) {
        line[3 * i + 1] = digits[bytes[i] >> 4];
        line[3 * i + 2] = digits[bytes[i] & 15];
        characters[i] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.');
    }
    line[sizeof(line) - 1] = '\n';
    text_add_bytes(text, line, sizeof(line));
}

static void add_bytes(const struct record *record, struct text *text)
{
    text_printf(text, ".\n. ... raw event: size %u bytes\n", record->size);
    for (unsigned offset = 0; offset < record->size; offset += BYTES_PER_LINE) {
        char position[sizeof(uint64_t)];
        put_eight_hex_digits(position, offset);
        text_add(text, ".  ");
        text_add_bytes(text, position + 4, 4);
        text_add(text, ": ");
        add_line_of_bytes((const uint8_t *)record + offset,
                          MIN(record->size - offset, BYTES_PER_LINE), text);
    }
}

/* A tool's record has neither a CPU nor a time, and perf shows zeros. */
static void add_cpu_and_time(const struct sample *sample, struct text *text)
{
    bool is_kernels = sample->record->type < RECORD_FIRST_TOOL_TYPE;

    if (sample->record->type != PERF_RECORD_SAMPLE && !sample->event->attr.sample_id_all) {
        text_add(text, "-1 -1 ");
        return;
    }
    if (event_samples(sample->event, PERF_SAMPLE_CPU))
        text_printf(text, "%u ", is_kernels ? (uint32_t)sample->cpu : 0);
    if (event_samples(sample->event, PERF_SAMPLE_TIME))
        text_printf(text, "%" PRIu64 " ", is_kernels ? sample->time : 0);
}

/* The delivered sample may be one counter's, with that counter's event and period. */
static void add_stored_sample(const struct header *header, const struct record *record,
                              struct text *text)
{
    struct sample stored = {0};

    if (sample_parse(record_event(header, record), record, &stored) == 0)
        dump_sample(&stored, header_string(header, FEATURE_ARCH), text);
}

static void add_thread_and_binary(const struct delivery *delivery, struct text *text)
{
    const struct location *location = delivery->ip.location;

    text_add(text, " ... thread: ");
    text_add_name(text, delivery->thread->label->comm);
    text_printf(text, ":%d\n ...... dso: ", delivery->sample.tid);
    text_add_name(text, location_is_unmapped(location) ? "<not found>"
                                                       : binary_spec(location->key.binary)->path);
    text_add_char(text, '\n');
}

static void add_other_record(const struct sample *sample, struct text *text)
{
    const struct record *record = sample->record;
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    uint64_t first = cursor_u64(&body);

    if (record->type == PERF_RECORD_LOST)
        text_printf(text, "PERF_RECORD_LOST: id:%" PRIu64 ": lost:%" PRIu64 "\n", first,
                    cursor_u64(&body));
    else if (record->type == PERF_RECORD_LOST_SAMPLES)
        text_printf(text, "PERF_RECORD_LOST_SAMPLES: id:%" PRIu64 ": lost samples :%" PRIu64 "\n",
                    sample->id, first);
    else
        record_describe(record, text);
}

static void add_record(const struct dump *dump, const struct sample *sample, uint64_t offset,
                       struct text *text)
{
    const struct record *record = sample->record;

    text_printf(text, "\n%#" PRIx64 "@", offset);
    text_add_name(text, session_options(dump->session)->input);
    text_printf(text, " [%#x]: event: %u\n", record->size, record->type);
    add_bytes(record, text);
    text_add_char(text, '\n');
    add_cpu_and_time(sample, text);
    text_printf(text, "%#" PRIx64 " [%#x]: ", offset, record->size);
    if (record->type == PERF_RECORD_SAMPLE)
        add_stored_sample(session_header(dump->session), record, text);
    else
        add_other_record(sample, text);
}

static int add_trace(struct dump *dump, const struct record *record, struct text *text)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);

    if (record->type == RECORD_AUXTRACE_INFO && dump_needs_order(dump->session)) {
        dump->has_intel_pt = cursor_u32(&body) == AUXTRACE_INTEL_PT;
        cursor_take(&body, sizeof(uint32_t));
        if (dump->has_intel_pt)
            pt_dump_settings(text, body);
    }
    if (record->type != RECORD_AUXTRACE || !dump->has_intel_pt)
        return 0;
    text_add(text, ".\n");
    return pt_dump_packets(text, dump->sink, (const uint8_t *)record + record->size,
                           cursor_u64(&body));
}

int dump_print(struct dump *dump, const struct delivery *delivery, struct text *text)
{
    const struct record *record = delivery->sample.record;
    bool is_printed = delivery->offset == NOT_STORED;

    if (!is_printed && delivery->form == ITEM_PARSED_SAMPLE) {
        is_printed = record == dump->last_counters && delivery->offset == dump->last_offset;
        dump->last_counters = record;
        dump->last_offset = delivery->offset;
    }
    if (!is_printed) {
        add_record(dump, &delivery->sample, delivery->offset, text);
        TRY(add_trace(dump, record, text));
    }
    if (delivery->form != ITEM_OTHER_RECORD)
        add_thread_and_binary(delivery, text);
    return 0;
}
