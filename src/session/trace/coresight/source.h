/* One queue of a CoreSight trace as a source: gives its elements times, and merges its units. */
#pragma once

#include "session/trace/coresight/etm_trace.h"

/* As the decoder's open_source() and close_source(). */
MUST_CHECK int etm_source_open(struct etm_trace *etm, const struct aux_queue *queue,
                               uint64_t exit_time, struct trace_source **opened);
void etm_source_close(struct trace_source *base);
