#include "symbols/segments.h"

#include <gelf.h>

int segments_read(Elf *elf, struct segments *segments)
{
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        struct segment segment = {header.p_offset, header.p_vaddr, header.p_filesz};
        if (header.p_type == PT_LOAD && vec_push(&segments->loaded, segment) < 0) {
            vec_release(&segments->loaded);
            return -ENOMEM;
        }
    }
    return 0;
}

const struct segment *segments_find_linked(const struct segments *segments, uint64_t address)
{
    vec_each(segment, &segments->loaded) {
        if (address - segment->address < segment->size)
            return segment;
    }
    return NULL;
}

bool segments_find_address(const struct segments *segments, uint64_t offset, uint64_t *address)
{
    vec_each(segment, &segments->loaded) {
        if (offset - segment->offset < segment->size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}
