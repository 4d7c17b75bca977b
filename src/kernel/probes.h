/* Events that fire at a place in a program: breakpoints and uprobes. */
#pragma once

#include "kernel/event_syntax.h"

/* `text` is ADDRESS[/LENGTH][:ACCESS]. Yields what follows it, which is modifiers. */
MUST_CHECK int breakpoint_parse(struct event_spec *spec, const char *text, const char **rest);

/* `text` is PATH:FUNCTION[+OFFSET] or PATH:0xOFFSET. Yields what follows it, likewise. */
MUST_CHECK int uprobe_parse(struct event_spec *spec, const char *text, bool on_return,
                            const char **rest);

/* The length of the PATH:FUNCTION that starts `text`; a C++ name may hold colons and commas. */
size_t uprobe_place_length(const char *text);
