/*
 * Functions that are nothing but a jump to another, on x86 and arm64. That is what gcc leaves of
 * one that it folds, if its address has to differ from its twin's.
 */
#pragma once

#include "symbols/file_copy.h"

/* Sets `jumps`: `start` is the target, and `name` the index of the symbol that jumps. */
MUST_CHECK int forwarders_find(struct binary *binary, struct file_copy *file, unsigned machine);
