/* The code that a traced thread sees. */
#pragma once

#include "session/trace/schedule.h"

/* Copies up to `size` bytes. Returns how many, 0 if there is no code there, or a failure. */
MUST_CHECK int thread_code_read(const struct schedule *schedule, const struct thread_state *thread,
                                uint64_t kernel_start, uint64_t address, uint8_t *bytes,
                                size_t size);
