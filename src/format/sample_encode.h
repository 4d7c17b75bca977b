/* The inverse of sample_parse(). */
#pragma once

#include "base/text.h"
#include "format/sample.h"

/*
 * Adds a PERF_RECORD_SAMPLE with the fields that `sample->event` records. Of a stack copy it keeps
 * the filled part. Fails with E2BIG, and adds nothing, if a record cannot hold it all.
 */
MUST_CHECK int sample_encode(struct text *out, const struct sample *sample);
