/* Picks the instructions that a period, in instructions or in time, falls on. */
#pragma once

#include "session/trace/synthesizer.h"

/* At least 1. */
uint64_t instructions_until_sample(struct synthesizer *synthesizer);

/* Counts the event's instructions, and finds those among them that a sample falls on. */
MUST_CHECK int sample_instructions(struct synthesizer *synthesizer, const struct flow_event *event,
                                   uint64_t until_sample);
