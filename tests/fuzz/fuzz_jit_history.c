#include "symbols/jit_dump.h"
#include "symbols/jit_history.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The input is two maps, each with a NUL, and their growths. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const uint8_t *first = memchr(bytes, '\0', size);
    const uint8_t *end =
        first ? memchr(first + 1, '\0', (size_t)(bytes + size - first - 1)) ?: first : NULL;
    const struct jit_process process = {.born_at = 1 + size % 2, .seen_at = 2};
    AUTO_TEXT struct text maps = {0};
    AUTO(jit_dump) struct jit_dump *dump = NULL;
    CLEANUP(symbol_table_release) struct symbol_table table = {0};

    if (!end)
        return 0;
    struct cursor growths = cursor_over(end + 1, (size_t)(bytes + size - end - 1), false);
    text_add_bytes(&maps, bytes, (size_t)(end + 1 - bytes));
    if (text_status(&maps) < 0 || jit_history_read(&maps, growths, &process, &dump) < 0 || !dump ||
        jit_dump_symbols(dump, false, &table) < 0)
        return 0;
    jit_history_keep_own(&maps, growths, &process);
    vec_each(placement, &dump->placements) {
        uint64_t offset = 0;
        jit_dump_locate(dump, placement->address, placement->time, &offset);
    }
    return 0;
}
