/* Events that fire when an address is read, written or executed. */
#pragma once

#include "kernel/event_syntax.h"

/* `text` is ADDRESS[/LENGTH][:ACCESS]. Yields what follows it, which is modifiers. */
MUST_CHECK int breakpoint_parse(struct event_spec *spec, const char *text, const char **rest);
