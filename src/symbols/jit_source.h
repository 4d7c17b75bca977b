/*
 * Finds what a process wrote to its perf-PID.map or jitdump: in the recording's copy, and in the
 * file itself if that is provably the process's. docs/reference/jit.md gives the main rules.
 *
 * Without the recorder's listing, a running process's life and user come from /proc. For one that
 * is gone, in a recording from this boot or its `cp -p`, the life is the recording's span if it
 * began there, and else all since boot. In any other, it runs from the recording's start without
 * end. A recording made with -k dates its start. Others are taken to be from this boot if host and
 * times fit, or else to have ended within a day of a preserved file time. --force lifts both.
 *
 * If the process outlived the recording, a rewritten map replaces the copy, and appended lines add
 * to it. Once the process is gone, the file must begin as the copy does.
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
