/*
 * Keeps what is slow to work out from a binary in the user's cache folder, to be mapped from then
 * on. A cache that does not work is no failure.
 *
 *     kernel.table        /proc/kallsyms, until the boot id or the kernel's build-id changes
 *     modules.table       the modules' part, which also ends when one is loaded or unloaded
 *     tables/KEY.symbols  a file's sorted symbols; .jumps has those that are only a jump
 *     tables/KEY.sN       its compressed DWARF section N, expanded
 *     tables/KEY.rules    the unwind rules that earlier runs needed
 *
 * A run finds and checks its files first. KEY covers perk's version and each file's build-id,
 * device, inode, size, mtime and ctime, so a rewritten file or a new debug file leads to another
 * table. Nothing is kept of a file that has only just changed, or of a copy in the store or a
 * recording. The least recently used tables go first.
 */
#pragma once

#include "symbols/image.h"
#include "symbols/symbol_table.h"

/* Everything that a table was made from. Each name has one file, which a new key replaces. */
struct table_key {
    struct text text; /* first, for AUTO_FREE */
    char name[80];    /* "" if nothing tells the sources from their successors */
    bool may_store;
    const struct file_copy *sources[2]; /* they outlive the key; either may be NULL */
};

#define AUTO_TABLE_KEY AUTO_FREE

/* For the table `kind` of these files. `debug` may be NULL, or have no file. */
struct table_key table_key_of_files(const char *kind, const struct image *code,
                                    const struct image *debug);

/*
 * Returns false unless the file is the user's own, whole, and was stored under this key. A table
 * without entries holds any bytes as its names.
 */
bool table_cache_load(const struct table_key *key, struct symbol_table *table);
void table_cache_store(const struct table_key *key, const struct symbol_table *table);
