/* Finds the entries that -gsplit-dwarf kept out of a program: in a .dwp package or a .dwo file. */
#pragma once

#include "symbols/dwarf_unit.h"

/* A zeroed one with the first three members set is ready. */
struct split_dwarf {
    const struct symbol_options *options;
    const char *program;    /* as recorded */
    const char *debug_file; /* where the skeletons were found; may be NULL */

    bool has_sought_packages;
    VEC(struct dwarf_file) packages;
    VEC(struct split_part *) parts;
};

/* Yields the unit with the skeleton's id, which lives as long as `split`, or NULL. */
MUST_CHECK int split_dwarf_find(struct split_dwarf *split, const struct die *skeleton,
                                struct dwarf_unit **unit);
void split_dwarf_release(struct split_dwarf *split);

/* Those in which units have been found so far. */
MUST_CHECK int split_dwarf_visit_files(const struct split_dwarf *split,
                                       const struct image_visitor *visitor);
