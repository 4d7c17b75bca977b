#include "views/inspect/dump.h"

#include "format/attribution.h"
#include "format/reader.h"
#include "format/record_text.h"

enum {
    BYTES_PER_LINE = 16,
    LINE_SIZE = sizeof(".  0000: ") + 4 * (size_t)BYTES_PER_LINE + 2,
};

bool dump_needs_order(const struct session *session)
{
    const struct header *header = session_header(session);

    vec_each(event, &header->events)
        if (event_samples(*event, PERF_SAMPLE_READ) || (*event)->attr.type >= PERF_TYPE_MAX)
            return true;
    return session_reader(session)->is_pipe_format || header_has_feature(header, FEATURE_AUXTRACE);
}

static char *put_line_of_bytes(char *to, unsigned offset, const uint8_t *bytes, size_t count)
{
    char *digits = to + sizeof(".  0000: ") - 1;
    char *characters = digits + 3 * (size_t)BYTES_PER_LINE + 2;
    char position[sizeof(uint64_t)];

    put_eight_hex_digits(position, offset);
    memset(to, ' ', LINE_SIZE);
    to[0] = '.';
    memcpy(to + 3, position + 4, 4);
    to[7] = ':';
    for (size_t i = 0; i < count; i++) {
        digits[3 * i + 1] = "0123456789abcdef"[bytes[i] >> 4];
        digits[3 * i + 2] = "0123456789abcdef"[bytes[i] & 15];
        characters[i] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.');
    }
    to[LINE_SIZE - 1] = '\n';
    return to + LINE_SIZE;
}

static void add_bytes(const struct record *record, struct text *text)
{
    unsigned size = record->size;

    dump_decimal(text, ".\n. ... raw event: size ", size);
    text_add(text, " bytes\n");

    char *to = text_reserve(text, (size_t)(size / BYTES_PER_LINE + 1) * LINE_SIZE);
    if (!to)
        return;
    for (unsigned offset = 0; offset < size; offset += BYTES_PER_LINE)
        to = put_line_of_bytes(to, offset, (const uint8_t *)record + offset,
                               MIN(size - offset, BYTES_PER_LINE));
    text_advance(text, to);
}

/* A tool's record has neither a CPU nor a time, and perf shows zeros. */
static void add_cpu_and_time(const struct sample *sample, struct text *text)
{
    bool is_kernels = sample->record->type < RECORD_FIRST_TOOL_TYPE;

    if (sample->record->type != PERF_RECORD_SAMPLE && !sample->event->attr.sample_id_all) {
        text_add(text, "-1 -1 ");
        return;
    }
    if (event_samples(sample->event, PERF_SAMPLE_CPU)) {
        text_add_unsigned(text, is_kernels ? (uint32_t)sample->cpu : 0, 0);
        text_add_char(text, ' ');
    }
    if (event_samples(sample->event, PERF_SAMPLE_TIME)) {
        text_add_unsigned(text, is_kernels ? sample->time : 0, 0);
        text_add_char(text, ' ');
    }
}

static void add_thread_and_binary(const struct delivery *delivery, struct text *text)
{
    const struct location *location = delivery->ip.location;

    text_add(text, " ... thread: ");
    text_add_name(text, delivery->thread->label->comm);
    text_add_char(text, ':');
    text_add_signed(text, delivery->sample.tid, 0);
    text_add(text, "\n ...... dso: ");
    text_add_name(text, location_is_unmapped(location) ? "<not found>"
                                                       : binary_spec(location->key.binary)->path);
    text_add_char(text, '\n');
}

static void add_fields(const struct header *header, const struct sample *sample, struct text *text)
{
    const struct record *record = sample->record;
    struct cursor body = cursor_over(record->body, record_body_size(record), false);

    if (record->type == PERF_RECORD_SAMPLE) {
        /* The delivered sample may be one counter's, with that counter's event and period. */
        struct sample stored = {0};
        if (sample_parse(record_event(header, record), record, &stored) == 0)
            dump_sample(&stored, header_string(header, FEATURE_ARCH), text);
    } else if (record->type == PERF_RECORD_LOST) {
        layout_describe(&body, "PERF_RECORD_LOST: id:%8u: lost:%8u\n", text);
    } else if (record->type == PERF_RECORD_LOST_SAMPLES) {
        dump_decimal(text, "PERF_RECORD_LOST_SAMPLES: id:", sample->id);
        layout_describe(&body, ": lost samples :%8u\n", text);
    } else {
        record_describe(record, text);
    }
}

static void add_record(const struct dump *dump, const struct sample *sample, uint64_t offset,
                       struct text *text)
{
    const struct record *record = sample->record;

    dump_hex(text, "\n", offset);
    text_add_char(text, '@');
    text_add_name(text, session_options(dump->session)->input);
    dump_hex(text, " [", record->size);
    dump_decimal(text, "]: event: ", record->type);
    text_add_char(text, '\n');
    add_bytes(record, text);
    text_add_char(text, '\n');
    add_cpu_and_time(sample, text);
    dump_hex(text, "", offset);
    dump_hex(text, " [", record->size);
    text_add(text, "]: ");
    add_fields(session_header(dump->session), sample, text);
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
        if (record->type >= RECORD_FIRST_TOOL_TYPE && dump_needs_order(dump->session))
            TRY(trace_dump_record(&dump->trace, record, dump->sink, text));
    }
    if (delivery->form != ITEM_OTHER_RECORD)
        add_thread_and_binary(delivery, text);
    return 0;
}
