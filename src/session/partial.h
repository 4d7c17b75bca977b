/* Why a recording that is sound holds less than all of its run. */
#pragma once

#include "format/extensions.h"
#include "format/header.h"

/* Whether the kernel tells of a new task. Those that were there first have no time. */
bool record_starts_task(const struct header *header, const struct record *record);

/* PARTIAL_THREADS if an event does not follow new tasks, or 0. Without `is_on_tasks` it guesses. */
unsigned partial_with_new_tasks(const struct header *header, bool is_on_tasks);

/* Clears the lowest bit, and yields words for it that follow the recording's name. */
const char *partial_take_reason(unsigned *reasons);
