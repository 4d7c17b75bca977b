/*
 * With kernel.sched_autogroup_enabled, sessions share the CPUs before their threads do. So a
 * recorder that may not raise its priority is still not starved if it has a session of its own.
 */
#pragma once

#include "record/recorder.h"

/*
 * Where that helps, forks and returns only in the child, with `leaves_session` set. The parent
 * stays in the shell's job: it passes signals on, and ends as the child does. No thread runs yet,
 * and signals are held.
 */
void own_session_arrange(struct record_options *options);
