/* Reads .eh_frame and .debug_frame. An open section is never changed, so any thread may ask it. */
#pragma once

#include "symbols/cfi.h"
#include "symbols/dwarf_file.h"
#include "symbols/symbol_table.h"

struct address_range {
    uint64_t start;
    uint64_t size;
};

/* One that is absent or damaged has no rows. */
struct cfi_section {
    struct cursor bytes;
    uint64_t address; /* of the first of them */
    uint8_t word_size;
    bool is_eh_frame;
    struct cursor sorted; /* the table of .eh_frame_hdr, which is relative to `header_address` */
    uint64_t header_address;
    struct symbol_table functions; /* in its absence; `name` is the offset of a description */
};

/* The image or the file outlives the section. */
MUST_CHECK int cfi_section_open_eh_frame(Elf *elf, struct cfi_section *section);
MUST_CHECK int cfi_section_open_debug_frame(struct dwarf_file *file, struct cfi_section *section);

/* `row` has room for a rule for each register. `range` gets the link addresses that it is for. */
bool cfi_section_find(const struct cfi_section *section, uint64_t address, struct cfi_row *row,
                      struct address_range *range);
