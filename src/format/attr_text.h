/* An event's attr as text, with perf's names for its fields. */
#pragma once

#include "base/text.h"
#include "format/event.h"

/* Adds "NAME`assignment`VALUE" for each field that is not zero, with commas between. */
void attr_describe(const struct event *event, const char *assignment, bool shows_zero_config,
                   struct text *text);
