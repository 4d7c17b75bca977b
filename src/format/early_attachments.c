#include "format/early_attachments.h"

#include "format/encode.h"
#include "format/extensions.h"

void early_attachments_encode(struct text *out, const struct text *list)
{
    size_t start = begin_record(out, RECORD_EVENT_TYPE, 0);

    encode_u64(out, EARLY_ATTACHMENTS_MARK);
    encode_u64(out, list->size);
    text_add_bytes(out, list->bytes, list->size);
    end_record(out, start);
}

bool early_attachments_parse(const struct record *record, bool is_swapped, struct cursor *list)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);

    if (record->type != RECORD_EVENT_TYPE || cursor_u64(&body) != EARLY_ATTACHMENTS_MARK)
        return false;
    body.swap = is_swapped; /* only the first word of the record has been converted */
    *list = cursor_split(&body, cursor_u64(&body));
    return !body.overrun;
}
