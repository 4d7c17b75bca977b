/* Counters do not show that the kernel has stopped them at an exec. This event beside them does. */
#pragma once

#include "session/dropped_programs.h"
#include "stat/counts.h"

struct exec_watch;

/* For counters that are open, on `command` or their target. Yields NULL if none follows a task. */
MUST_CHECK int exec_watch_open(const struct counts *counts, pid_t command,
                               struct exec_watch **watch);
void exec_watch_free(struct exec_watch *watch);

/* Readable when it is time for exec_watch_drain(). */
int exec_watch_fd(const struct exec_watch *watch);
MUST_CHECK int exec_watch_drain(struct exec_watch *watch);

/* Whether to finish early, since going on would change what is measured. */
bool exec_watch_costs_too_much(const struct exec_watch *watch);

/* Adds the programs that went uncounted to `tally`. */
MUST_CHECK int exec_watch_finish(struct exec_watch *watch, struct dropped_tally *tally);
