/* Takes the input as every feature at once, as tracing data, and as a record. */
#include "format/feature_text.h"
#include "format/header_records.h"
#include "format/record_text.h"

static void describe_as_record(const uint8_t *bytes, size_t size, struct text *text)
{
    if (size < sizeof(struct record) || size > RECORD_MAX_SIZE)
        return;

    AUTO_FREE struct record *record = mem_copy(bytes, size);
    if (!record)
        abort();
    record->type %= RECORD_TYPE_LIMIT + 1;
    record->size = (uint16_t)size;
    record_describe(record, text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .size = sizeof(attr)};
    CLEANUP(header_release) struct header header = {.swapped = size % 2};
    AUTO_TEXT struct text text = {0};

    for (unsigned id = FEATURE_TRACING_DATA; id <= FEATURE_CLN_SIZE; id++)
        if (header_set_feature(&header, id, size ? bytes : (const void *)"", size) < 0)
            abort();
    if (header_add_event(&header, &attr, sizeof(attr), NULL) < 0 ||
        header_describe_events(&header) < 0)
        abort();
    features_describe(&header, true, &text);
    describe_as_record(bytes, size, &text);

    /* Whatever the bytes, they stay text. */
    if (text.failed || memchr(text.bytes, '\033', text.size))
        abort();
    return 0;
}
