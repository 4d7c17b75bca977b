/* What a record other than a sample says, as `script -D` and `--show-*-events` print it. */
#pragma once

#include "base/text.h"
#include "format/records.h"

/* Adds "PERF_RECORD_NAME", the fields and a newline. A few kinds take several lines. */
void record_describe(const struct record *record, struct text *text);
