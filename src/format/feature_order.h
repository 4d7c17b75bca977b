/* Turns feature sections of the other byte order into this machine's. */
#pragma once

#include "base/text.h"
#include "format/header.h"

/* Sets `out` to the feature in this byte order. Returns 1, or 0 if its layout is not known. */
MUST_CHECK int feature_convert(const struct header *header, unsigned id, struct text *out);
