/* A trace and its settings as `script -D` shows them. */
#pragma once

#include "base/cursor.h"
#include "base/file.h"

/* Adds a line for each packet to `text`, which goes to the sink whenever it is large. */
MUST_CHECK int pt_dump_packets(struct text *text, const struct sink *sink, const uint8_t *bytes,
                               size_t size);

/* `settings` is what follows the type and its padding in an AUXTRACE_INFO record. */
void pt_dump_settings(struct text *text, struct cursor settings);
