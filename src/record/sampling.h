/* Turns the options of a recording into the attrs of its events. */
#pragma once

#include "kernel/event_syntax.h"
#include "kernel/policy.h"
#include "record/recorder.h"

MUST_CHECK int sampling_plan(const struct record_options *options, const struct policy *policy,
                             struct event_specs *specs);

/* Estimates, for sizing rings: of one sample, and of what one busy CPU yields in a second. */
uint64_t sampling_sample_size(const struct perf_event_attr *attr);
uint64_t sampling_rate(const struct perf_event_attr *attr);
uint64_t sampling_bytes_per_second(const struct event_specs *specs);
