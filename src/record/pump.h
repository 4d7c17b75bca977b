/*
 * With stack copies, a ring fills in a few milliseconds. The pump is a thread that does nothing but
 * move them to ordinary memory, so that the recorder's thread can open files and write snapshots.
 */
#pragma once

#include "record/buffers.h"

struct pump;

/* From now on only the pump may wait for the buffers or drain them. They outlive it. */
MUST_CHECK int pump_start(struct buffers *buffers, struct pump **pump);

/* These stand in for buffers_wait() and buffers_drain(). */
MUST_CHECK int pump_wait(struct pump *pump, const int *others, size_t other_count, int timeout_ms);
MUST_CHECK int pump_drain(struct pump *pump, struct stage *stage);

/* Ends the thread. Draining still works. */
void pump_stop(struct pump *pump);

void pump_free(struct pump *pump);
DEFINE_AUTO(pump)
