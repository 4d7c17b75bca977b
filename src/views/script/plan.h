/* Decides, once for each event, which printers make its lines. */
#pragma once

#include "views/script/fields.h"

/* Set the first four members, and zero the rest. */
struct planner {
    struct session *session;
    const struct script_options *options;
    struct script_worker *workers;
    struct trace_printer *traces;

    VEC(struct line_plan) plans; /* by event index */
    struct kind_leaders leaders;
    size_t name_width;
    size_t seen_events;
};

/* For each event in turn. It tells the view what the event's lines need. */
MUST_CHECK int planner_add(struct planner *planner, const struct event *event, struct view *view);
void planner_release(struct planner *planner);
