/* Cursors over the contents of ELF sections, for the tables that perk parses itself. */
#pragma once

#include "base/cursor.h"
#include "symbols/elf_file.h"

#include <endian.h>

/* In the file's byte order. It is empty if the contents are absent or damaged. */
static inline struct cursor section_bytes(const struct elf_section *section)
{
    Elf_Data *data = section_data(section);

    return cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0,
                       section_unread(section).swap);
}

/* `elf` may be NULL. */
static inline struct cursor section_bytes_named(Elf *elf, const char *name)
{
    struct elf_section section;
    return section_named(elf, name, &section) ? section_bytes(&section)
                                              : cursor_over(NULL, 0, false);
}

/* What is left of `bytes` after `offset` more of them. */
static inline struct cursor cursor_at(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return bytes;
}

/* NULL unless a whole string starts there. */
static inline const char *cursor_string_at(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    const char *string = cursor_string(&bytes);
    return bytes.overrun ? NULL : string;
}
