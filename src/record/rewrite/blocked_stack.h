/*
 * Reads the stack of a thread from outside while it is blocked. That takes only the right to debug
 * the thread, whereas a sample at the switch is taken in the kernel and needs privilege.
 */
#pragma once

#include "record/rewrite/call_chain.h"

/*
 * Appends the frames that the thread of `delivery` has now. Appends none if it runs, has gone or is
 * closed to this process. `buffer` is scratch space.
 */
MUST_CHECK int blocked_stack_read(const struct delivery *delivery, struct text *buffer,
                                  call_chain *chain);
