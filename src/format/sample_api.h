/* Passes samples to and from a caller of the public API. */
#pragma once

#include "format/header.h"
#include "format/sample.h"

#include <perk/sample.h>

/* `to->size` is the caller's. */
MUST_CHECK int sample_export(const struct sample *sample, struct perk_sample *to);

/* The same into a struct of this build's. */
void sample_export_whole(const struct sample *sample, struct perk_sample *to);

/* The arrays stay the caller's. An id that is not the event's becomes its first. */
MUST_CHECK int sample_import(const struct header *header, const struct perk_sample *from,
                             struct sample *sample);
