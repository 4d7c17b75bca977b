/* What a recording can tell those who look for its binaries: the files it holds, and its age. */
#pragma once

#include "format/reader.h"
#include "symbols/binary.h"

/* Fills in `options`, which then points into `attachments`. The caller frees the bytes of that. */
MUST_CHECK int provenance_read(struct reader *reader, struct feature *attachments,
                               struct symbol_options *options);
