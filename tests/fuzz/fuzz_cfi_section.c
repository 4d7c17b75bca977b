/* The first byte picks the kind of section, and the second how much of the rest is its table. */
#include "symbols/cfi_internal.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size, false);
    uint8_t kind = cursor_u8(&input);
    size_t entries = cursor_u8(&input) % 4 + 1;
    struct cfi_section section = {.word_size = kind & 1 ? 8 : 4, .is_eh_frame = kind & 2};
    union row_buffer found;

    section.sorted = cursor_split(&input, entries * 2 * sizeof(uint32_t));
    section.bytes = input;
    for (uint64_t address = 0; !input.overrun && address < 64; address++) {
        struct address_range range;
        if (cfi_section_find(&section, address, &found.row, &range) &&
            (address - range.start >= range.size || found.row.rule_count > CFI_REGISTER_COUNT))
            abort();
    }
    return 0;
}
