/* Finds the perf-PID.map or jitdump of a process, and proves that it is that process's. */
#pragma once

#include "base/text.h"
#include "symbols/binary.h"
#include "symbols/symbol_table.h"

/* Loads the names of a BINARY_JIT. Fails only for want of memory. */
MUST_CHECK int jit_source_load_map(struct binary *binary, struct symbol_table *table);

/* Changes whenever the runtime writes to the file. */
uint64_t jit_source_version(const struct binary *binary);

/* For a bundle: returns a descriptor of what the recording lacks and gives its name, or -ENOENT. */
MUST_CHECK int jit_source_open_for_bundle(struct binary *binary, struct text *name);
