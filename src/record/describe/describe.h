/* What the header of a recording says before the first sample. */
#pragma once

#include "format/header.h"
#include "kernel/counters.h"

/* The events as they were opened, with their ids, groups and tracepoint formats. */
MUST_CHECK int describe_events(struct header *header, const struct event_specs *specs,
                               const struct counters *counters);

/* Once the events are final: their descriptions, the host, and `command_line`, which may be NULL.
 */
MUST_CHECK int describe_recording(struct header *header, char *const *command_line);
