/* A sysfs and tracefs of a machine that the tests do not run on. There is one at a time. */
#pragma once

#include <stddef.h>

#define PMUS "bus/event_source/devices/"

/* Each file is a path and its one line. */
void sysfs_make(const char *const files[][2], size_t count);
void sysfs_remove(void);
