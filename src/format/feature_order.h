/* Turns feature sections of the other byte order into this machine's. */
#pragma once

#include "base/text.h"
#include "format/header.h"

/* Adds the converted feature to `out`. Returns false if its layout is not known. */
bool feature_convert(const struct header *header, unsigned id, struct text *out);
