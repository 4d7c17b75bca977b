/*
 * Turns the elements of one trace unit, or of one thread, into samples. All that reaches across
 * segments is here, on the session's thread, so the output does not depend on who decoded what.
 */
#pragma once

#include "session/trace/coresight/etm_trace.h"

enum etm_flow_state {
    ETM_STOPPED,
    ETM_RUNNING,
    ETM_IN_MISSING_CODE,
};

/* Set the first member and the place's last branches, and zero the rest. */
struct etm_synthesizer {
    struct etm_trace *etm;
    struct flow_place place;
    const struct etm_stream *stream;

    enum etm_flow_state state;
    struct etm_element last_range; /* while it runs; only the next tells where its branch led */
    uint64_t unsampled_instructions;
    bool distrusts_calls; /* those of the next thread to run, after a loss */
};

void etm_synthesizer_start_stream(struct etm_synthesizer *synthesizer,
                                  const struct etm_stream *stream);

MUST_CHECK int etm_synthesize(struct etm_synthesizer *synthesizer,
                              const struct etm_element *elements, size_t count);

/* At an end of the trace, one more sample keeps the last branches that no other has. */
MUST_CHECK int etm_synthesizer_flush(struct etm_synthesizer *synthesizer);
