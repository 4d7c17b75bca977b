/* Records that carry attachments while a recording goes on, in case it is never finished. */
#pragma once

#include "base/cursor.h"
#include "base/text.h"
#include "format/records.h"

enum {
    EARLY_ATTACHMENTS_MAX_SIZE = RECORD_MAX_SIZE - 32
};

/* `list` has at most that size. */
void early_attachments_encode(struct text *out, const struct text *list);

/* Yields false for any other record. `is_swapped` is the header's. */
bool early_attachments_parse(const struct record *record, bool is_swapped, struct cursor *list);
