/* The events that have the same name on every machine: hardware, software, cache, raw and tool. */
#pragma once

#include "kernel/event_syntax.h"

/* By enum event_tool; NULL for EVENT_TOOL_NONE. */
extern const char *const tool_event_names[EVENT_TOOL_SYSTEM_TIME + 1];

/* Sets the type, config and tool. Returns false if the name is not one of these. */
bool generic_event_find(const char *name, struct event_spec *spec);

/* Whether a core's PMU counts it. */
bool generic_event_is_hardware(const struct perf_event_attr *attr);

/* The same for a hardware event of the PMU that has claimed `spec`, as in cpu_core/cycles/. */
bool generic_event_for_pmu(const char *name, struct event_spec *spec);

/*
 * What one of Arm's or Apple's PMUs calls such an event in sysfs, or NULL. Before Linux 6.6 a
 * generic event cannot name those PMUs, and some kernels then count on the wrong one.
 */
const char *generic_event_alias(const char *name, const char *pmu);

/* A hardware or cache event, of any kind of core. */
struct generic_code {
    uint32_t type; /* PERF_TYPE_MAX for none */
    uint32_t config;
};

/* Which one it is, also if it has a PMU's own code, as cpu/instructions/ does. */
struct generic_code generic_event_meant(const struct event_spec *spec);
