/* Text that a process moved onto huge pages before the recording, which /proc shows as anonymous.
 */
#pragma once

#include "format/side_band.h"

#include <sys/types.h>

/* Gives each such mapping its file back. `mappings` are all of a process's, in order. */
void moved_text_restore(struct mmap_record *mappings, size_t count, pid_t tid);
