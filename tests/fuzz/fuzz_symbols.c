/* Reads the input as kallsyms, as a JIT map and as an ELF file. */
#include "base/file.h"
#include "symbols/binary.h"
#include "symbols/symbol_text.h"

#include <sys/mman.h>

static void read_as_kallsyms(const char *path, enum kallsyms_part part)
{
    CLEANUP(symbol_table_release) struct symbol_table table = {0};
    AUTO_STREAM FILE *file = symbol_text_open(path);

    if (file && kallsyms_parse(file, part, NULL, &table) == 0)
        symbol_table_find_name(&table, "_text");
}

static int read_as_binary(const char *path, enum binary_kind kind, size_t size)
{
    struct binary_spec spec = {.kind = kind, .path = path};
    struct symbol_options options = {0};
    AUTO(binary) struct binary *binary = NULL;
    const struct source_stack *source;

    TRY(binary_new(&spec, &options, &binary));
    for (uint64_t offset = 0; offset < size; offset += 1 + size / 256)
        TRY(binary_find_source(binary, offset, &source));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", 0);
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (file_write_all(fd, bytes, size, path) < 0 || read_as_binary(path, BINARY_FILE, size) < 0 ||
        read_as_binary(path, BINARY_JIT, size) < 0)
        abort();
    read_as_kallsyms(path, KALLSYMS_KERNEL);
    read_as_kallsyms(path, KALLSYMS_MODULES);
    return 0;
}
