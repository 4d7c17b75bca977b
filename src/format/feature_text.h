/* The table of features: the name and the shape of each, and how `--header` shows it. */
#pragma once

#include "base/text.h"
#include "format/header.h"

/* Adds a few lines for each feature, and one that lists those missing. */
void features_describe(const struct header *header, bool with_topology, struct text *text);

/* For swap_by_shape(), or NULL if no shape describes it. */
const char *feature_shape(unsigned id);

/* The number of a feature that the header has and the table lacks, or 0. */
unsigned features_first_unknown(const struct header *header);
