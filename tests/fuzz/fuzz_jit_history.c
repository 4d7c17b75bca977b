#include "symbols/jit_dump.h"
#include "symbols/jit_history.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The input is a map, a NUL, and the map's growths. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const uint8_t *end = memchr(bytes, '\0', size);
    AUTO(jit_dump) struct jit_dump *dump = NULL;
    CLEANUP(symbol_table_release) struct symbol_table table = {0};

    if (!end)
        return 0;
    struct cursor growths = cursor_over(end + 1, (size_t)(bytes + size - end - 1), false);
    if (jit_history_read((const char *)bytes, growths, &dump) < 0 || !dump ||
        jit_dump_symbols(dump, false, &table) < 0)
        return 0;
    vec_each(placement, &dump->placements) {
        uint64_t offset = 0;
        jit_dump_locate(dump, placement->address, placement->time, &offset);
    }
    return 0;
}
