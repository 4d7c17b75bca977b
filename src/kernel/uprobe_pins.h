/*
 * Keeps a uprobe with the tasks that inherit it.
 *
 * To switch quickly between two tasks whose events are copies of each other, the kernel swaps
 * their events. But a uprobe fires only in the task that its event was made for, so once that task
 * has exited, the other is no longer probed. A pin is an idle event that prevents this.
 */
#pragma once

#include "base/map.h"
#include "kernel/event_syntax.h"

/* A zeroed one is empty. */
struct uprobe_pins {
    struct map fds; /* plus 1; by thread, or on old kernels by tracepoint */
};

/* Comes before `spec` is opened on a thread. Does nothing unless it is a uprobe with inherit. */
MUST_CHECK int uprobe_pins_add(struct uprobe_pins *pins, const struct event_spec *spec, pid_t tid);
void uprobe_pins_release(struct uprobe_pins *pins);
