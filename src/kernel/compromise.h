/* What an event gives up, without a word, when an old kernel or its PMU refuses it. */
#pragma once

#include "kernel/counters.h"

/*
 * Like counter_open(), and leaves in `spec` what opened. That lacks no more than it must: the
 * precision of a P event, attr bits that the kernel is too old for, and exclude_guest. After a
 * failure the attr is as it was.
 */
MUST_CHECK int compromise_open(struct event_spec *spec, struct counter_place place);
