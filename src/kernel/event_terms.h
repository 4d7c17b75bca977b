/* What stands between the slashes of an event, as in cpu/mem-loads,ldlat=30,period=1000/. */
#pragma once

#include "kernel/event_syntax.h"

/* Aliases and fields are those of spec->pmu. Without one, only the terms of every event apply. */
MUST_CHECK int terms_apply(struct event_spec *spec, const char *text);
