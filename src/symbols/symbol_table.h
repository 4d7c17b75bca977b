/*
 * Named address ranges, sorted: ELF symbols, kallsyms, JIT maps and DWARF's scopes. The table holds
 * no pointers, so it can be mapped from a file.
 */
#pragma once

#include "base/text.h"
#include "base/vec.h"

/* From the least to the most preferred among aliases. */
enum symbol_binding {
    BINDING_WEAK,
    BINDING_LOCAL,
    BINDING_GLOBAL
};

struct symbol_entry {
    uint64_t start;
    uint32_t size;
    uint32_t name;  /* an offset in `names`, or any number in a table without names */
    uint32_t outer; /* how far back the nearest entry is that covers `start`; 0 if none does */
    uint16_t binding;
    uint8_t is_plt;
    uint8_t is_function; /* an STT_FUNC with a size; set only for ELF files */
};

struct symbol_table {
    struct symbol_entry *entries;
    size_t count;
    char *names; /* ends with a NUL */
    size_t names_size;
    void *mapping; /* what holds both, if they are not allocations */
    size_t mapping_size;
};

struct symbol_builder {
    VEC(struct symbol_entry) entries;
    struct text names;
};

#define AUTO_SYMBOL_BUILDER CLEANUP(symbol_builder_release)

void symbol_builder_release(struct symbol_builder *builder);

/* Copies the name, and sets it in the entry. */
MUST_CHECK int symbol_builder_add(struct symbol_builder *builder, struct symbol_entry entry,
                                  const char *name, size_t name_length);

/* For a table without names, where `number` takes the place of one. */
MUST_CHECK int symbol_builder_add_range(struct symbol_builder *builder, uint64_t start,
                                        uint64_t size, size_t number);

/* Entries with one start stay in the order in which they were added. */
MUST_CHECK int symbol_builder_sort(struct symbol_builder *builder);

/* Sorts the entries, and moves them and the names into `table`. */
MUST_CHECK int symbol_builder_finish(struct symbol_builder *builder, struct symbol_table *table);

void symbol_table_release(struct symbol_table *table);

/* The last entry that covers `address`, and then each earlier one that does. NULL at the end. */
const struct symbol_entry *symbol_table_find(const struct symbol_table *table, uint64_t address);
const struct symbol_entry *symbol_table_find_next(const struct symbol_table *table,
                                                  const struct symbol_entry *entry,
                                                  uint64_t address);

/* Of the entries that cover `address`, the one with the highest `name`. */
const struct symbol_entry *symbol_table_find_latest(const struct symbol_table *table,
                                                    uint64_t address);

/* A linear search. */
const struct symbol_entry *symbol_table_find_name(const struct symbol_table *table,
                                                  const char *name);

/* perf's order of preference: binding, then fewer leading underscores, then the longer name. */
int symbol_compare_aliases(const struct symbol_entry *a, const char *a_name,
                           const struct symbol_entry *b, const char *b_name);

static inline const char *symbol_table_name(const struct symbol_table *table,
                                            const struct symbol_entry *entry)
{
    return entry->name < table->names_size ? table->names + entry->name : "";
}

static inline uint32_t symbol_entry_size(uint64_t size)
{
    return (uint32_t)MIN(size, UINT32_MAX);
}
