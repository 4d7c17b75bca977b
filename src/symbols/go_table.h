/*
 * The table of functions that Go's runtime needs, and that stripping therefore leaves: .gopclntab,
 * of Go 1.2 and later. Addresses are link addresses. Any thread may read an open table.
 */
#pragma once

#include "base/cursor.h"
#include "symbols/sources.h"

#include <libelf.h>

/* The runtime's own flags, which Go 1.17 brought. */
enum {
    GO_TOP_FRAME = 1, /* a stack ends here */
    GO_WRITES_SP = 2, /* it switches stacks, so its frame size may not lead to its caller */
};

struct go_function {
    const char *name; /* as tracebacks print it, so without ".abi0" */
    uint64_t start;
    uint64_t size; /* without the padding that follows */
    uint8_t flags;
    struct cursor record; /* the runtime's _func, after the address */
};

struct go_table;

/* Whether Go's linker made any of the file. `elf` may be NULL. */
bool elf_is_go(Elf *elf);

/* Yields NULL if the file has no table that can be read. `elf` may be NULL, and outlives it. */
MUST_CHECK int go_table_open(Elf *elf, struct go_table **table);
void go_table_free(struct go_table *table);
DEFINE_AUTO(go_table)

/* Functions are numbered from 0 in order of address. Returns false past the last. */
bool go_function_at(const struct go_table *table, size_t index, struct go_function *function);
bool go_find_function(const struct go_table *table, uint64_t address, struct go_function *function);

/* A linear search. A function is preferred to the wrapper that has its name in another ABI. */
bool go_find_function_named(const struct go_table *table, const char *name,
                            struct go_function *function);

/*
 * How far the stack pointer is at `address` below where it was at the function's first
 * instruction, or -1 if that is unknown.
 */
int32_t go_frame_size(const struct go_table *table, const struct go_function *function,
                      uint64_t address);

/* Adds the frames at an address, or none if it is in no Go function. */
MUST_CHECK int go_find_frames(const struct go_table *table, uint64_t address,
                              source_frames *frames);
