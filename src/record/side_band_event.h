/*
 * The event that reports mappings, names and forks. A ring belongs to events, so these records can
 * be kept apart from samples only if a dummy event reports them.
 */
#pragma once

#include "format/event.h"
#include "kernel/event_syntax.h"

struct event_spec *side_band_event_find(const struct event_specs *specs);

void side_band_event_move(struct perf_event_attr *from, struct perf_event_attr *to);

/*
 * Appends dummies that stand in for the first event, unless a dummy reports its records already,
 * and for the event of --off-cpu with its switches. The file does not list them, and shows those
 * events as if they had reported all. There are none if very many threads are attached to.
 */
MUST_CHECK int side_band_event_add_stand_ins(struct event_specs *specs, size_t thread_count);

/* The index of the event that it stands in for. */
size_t side_band_event_principal(const struct event_specs *specs,
                                 const struct event_spec *stand_in);

/* Gives a copy of the event at `index` what its stand-in has taken over. */
void side_band_event_reunite(const struct event_specs *specs, struct event_spec *copy,
                             size_t index);
