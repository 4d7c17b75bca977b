/*
 * Keeps symbol tables in the user's cache folder, to be read without parsing. Each name has one
 * file, so a table under a new key replaces the old one. A cache that does not work is no failure.
 */
#pragma once

#include "symbols/symbol_table.h"

/* Returns false unless the file is the user's own, whole, and was stored under this key. */
bool table_cache_load(const char *name, const struct text *key, struct symbol_table *table);
void table_cache_store(const char *name, const struct text *key, const struct symbol_table *table);
