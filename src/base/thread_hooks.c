#include "base/thread_hooks.h"

_Thread_local struct perk_hooks thread_hooks;
