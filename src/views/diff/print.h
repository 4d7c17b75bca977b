/* A comparison as a table of text. */
#pragma once

#include "views/diff/comparison.h"

MUST_CHECK int comparison_print(const struct comparison *comparison, struct text *output,
                                const struct sink *sink);

/* Adds "+150.00 ms (+171.9%)". */
void comparison_add_change(const struct comparison *comparison,
                           const struct sampled amounts[AGE_COUNT], struct text *text);
