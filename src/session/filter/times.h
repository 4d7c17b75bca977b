/* The syntax of --time. */
#pragma once

#include "format/header.h"
#include "session/filter/lists.h"

/*
 * Takes "START,STOP START,STOP" in seconds, where either may be left out, or parts of the span of
 * the samples, as in "10%/2,30%-40%". `typed` may be NULL.
 */
MUST_CHECK int times_parse(struct range_list *times, const char *typed,
                           const struct header *header);
