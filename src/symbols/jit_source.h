/*
 * Finds what a process wrote to its perf-PID.map or jitdump: in the recording's copy, and in the
 * file itself if that is provably the process's. docs/reference/jit.md gives the rules.
 */
#pragma once

#include "base/path.h"
#include "symbols/binary.h"
#include "symbols/symbol_table.h"

/* Loads the names of a BINARY_JIT. Fails only for want of memory. */
MUST_CHECK int jit_source_load_map(struct binary *binary, struct symbol_table *table);

struct jit_dump;

/* Gives jit_history_read() of the process's map, or NULL. Fails only for want of memory. */
MUST_CHECK int jit_source_load_history(struct binary *binary, struct jit_dump **history);

/* Returns a descriptor for any other BINARY_JIT_DUMP, or -ENOENT. */
MUST_CHECK int jit_source_open_dump(struct binary *binary);

/* Changes whenever the runtime writes to the file. */
uint64_t jit_source_version(const struct binary *binary);

/* For a bundle: returns a descriptor of what the recording lacks and gives its name, or -ENOENT. */
MUST_CHECK int jit_source_open_for_bundle(struct binary *binary, struct formatted_path *name);
