/*
 * A counter that follows a thread runs only while that is on its kind of core, yet is enabled all
 * the time. Scaling it up to that time would count the thread once for each kind.
 */
#pragma once

#include "stat/counts.h"

/* Adds an unlisted event for each kind that has none, to tell how long threads were there. */
MUST_CHECK int core_kinds_complete(struct event_specs *specs);

/* Sets the `possible` time of every reading, from the `latest` counts of all. */
MUST_CHECK int core_kinds_share_time(struct counts *counts);
