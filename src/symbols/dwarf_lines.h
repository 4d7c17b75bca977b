/* One unit's table of lines, without those of code that the linker discarded. */
#pragma once

#include "symbols/dwarf_unit.h"

struct line_table;

struct dwarf_line {
    uint32_t file;
    uint32_t number;
};

/* `root` is that of a unit in `file`. The table is empty if the unit has none. */
MUST_CHECK int line_table_read(const struct dwarf_file *file, const struct die *root,
                               struct line_table **table);
void line_table_free(struct line_table *table);
DEFINE_AUTO(line_table)

/*
 * Returns how many sequences cover the address, of which each folded function has one, or -1 if
 * they give different lines.
 */
int line_table_find(const struct line_table *table, uint64_t address, struct dwarf_line *line);

/* Yields a path that lives as long as the table, or NULL if there is no such file. */
MUST_CHECK int line_table_path(struct line_table *table, uint64_t file, const char **path);
