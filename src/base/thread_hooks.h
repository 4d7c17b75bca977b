/* Where a thread keeps its hooks. It is below the kernel layer so that thread_start() sees it. */
#pragma once

#include <perk/hooks.h>

extern _Thread_local struct perk_hooks thread_hooks; /* its size is 0 while none are set */
