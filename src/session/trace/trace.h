/*
 * Decodes the hardware trace of a recording and feeds its events among the records.
 *
 * Trace data is stored long after the records of its time, so with a trace the session holds all
 * records back until the input ends. By then every mapping and context switch is known, and
 * workers can decode any part of the trace at any time.
 */
#pragma once

#include "session/feed.h"

struct trace;

/* Takes AUXTRACE_INFO. Yields NULL, after a note, for a kind of trace that perk does not decode. */
MUST_CHECK int trace_open(struct feed *feed, const struct record *record, struct trace **trace);

/* No worker is running. */
void trace_free(struct trace *trace);

/* Takes the AUXTRACE record that the reader has just passed. */
MUST_CHECK int trace_add_data(struct trace *trace, const struct record *record);

/* Takes the kernel's records in time order, once the machine has applied each. */
MUST_CHECK int trace_hold(struct trace *trace, struct timed_record timed);

/* At the end of the input: feeds the records and the trace's events. */
MUST_CHECK int trace_feed_all(struct trace *trace);
