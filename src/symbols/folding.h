/*
 * Tells identical functions that a linker or a compiler folded into one, any of which may be the
 * one that ran, from the aliases of a single function. docs/symbols.md gives the rules.
 */
#pragma once

#include "symbols/sources.h"
#include "symbols/symbol_table.h"

#include <libelf.h>

/* What may have folded a file's functions. */
enum folder {
    FOLDER_NONE,     /* they are taken as they are: the kernel's, a JIT's, Go's */
    FOLDER_COMPILER, /* gcc, which leaves C functions alone unless they are local */
    FOLDER_ANY,      /* lld, mold or rustc */
    FOLDER_GOLD,     /* which also drops the symbols of local functions that it folds */
};

enum folder folder_of(Elf *elf);

/* Whether .comment mentions the tool. */
bool elf_was_made_by(Elf *elf, const char *tool);

/* A quick test, of whether folding_find() has anything to look into. */
bool folding_is_possible(const struct binary *binary, const struct symbol_entry *entry);

/*
 * Adds the name of each function that has the code of `entry`, or none if it is only one. The names
 * live as long as the binary's tables.
 */
MUST_CHECK int folding_find(struct binary *binary, const struct symbol_entry *entry,
                            struct function_names *names);

/* Names `symbol` for all of those, which it uses up. The caller holds the binary's results_lock. */
MUST_CHECK int folding_name(struct binary *binary, struct function_names *names,
                            struct symbol *symbol);
