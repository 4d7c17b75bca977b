/* Relates the times of records to those of files. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>

/*
 * Yields what to add to the time of one of this event's recent records to have it by
 * CLOCK_REALTIME. It errs by some microseconds, towards later. Returns false if it cannot be had.
 */
MUST_CHECK bool event_clock_offset(const struct perf_event_attr *attr, uint64_t *offset);
