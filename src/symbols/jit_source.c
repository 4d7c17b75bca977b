#include "symbols/jit_source.h"

#include "base/lack_of_memory.h"
#include "symbols/binary_internal.h"
#include "symbols/elf_file.h"
#include "symbols/store.h"
#include "symbols/symbol_text.h"

#include <sys/stat.h>

int jit_source_load_map(struct binary *binary, struct symbol_table *table)
{
    AUTO_KEPT struct kept_file kept = {0};
    AUTO_STREAM FILE *file = NULL;
    const char *path = binary->spec.path;

    TRY(store_prefer_attached(binary->options, &path, &kept));
    TRY_ALLOCATING(!(file = symbol_text_open(path)));
    return file ? only_memory_failure(jit_map_parse(file, table)) : 0;
}

uint64_t jit_source_version(const struct binary *binary)
{
    struct stat status;

    return stat(binary->spec.path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

int jit_source_open_for_bundle(struct binary *binary, struct text *name)
{
    text_add(name, binary->spec.path);
    TRY(text_status(name));
    return open_regular_file(binary->spec.path);
}
