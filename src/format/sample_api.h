/* Hands a parsed sample to a caller of the public API. */
#pragma once

#include "format/sample.h"

#include <perk/sample.h>

/* `to->size` is the caller's. */
MUST_CHECK int sample_export(const struct sample *sample, struct perk_sample *to);
