/* Why a recording cannot be held to a limit on growth: what is missing from it looks cheap. */
#pragma once

#include "views/diff/side.h"

/* Adds a line for each reason. A few lost samples are none, and are left to the caller. */
void diff_side_add_doubts(const struct diff_side *side, struct text *doubts);
