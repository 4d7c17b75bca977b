/* FEATURE_TRACING_DATA: the formats with which a reader decodes the fields of tracepoints. */
#pragma once

#include "format/header.h"
#include "kernel/event_syntax.h"

/* Stores nothing if no event is a tracepoint. */
MUST_CHECK int tracing_data_store(const struct event_specs *specs, struct header *header);
