#include "symbols/table_cache.h"

#include "base/file.h"
#include "base/hash.h"
#include "symbols/cache_folder.h"
#include "symbols/elf_file.h"
#include "symbols/file_copy.h"

#include <sys/stat.h>

/* Change it whenever the layout or the meaning of a table changes. */
#define MAGIC "perksym1"

/* The entries, the names and the key follow. */
struct cache_header {
    char magic[8];
    uint64_t checksum;
    uint64_t count;
    uint64_t names_size;
};

static uint64_t checksum(const struct symbol_table *table)
{
    return hash_mix(hash_bytes(table->entries, table->count * sizeof(*table->entries)),
                    hash_bytes(table->names, table->names_size));
}

static bool adopt_mapping(struct symbol_table *table, const struct text *key)
{
    struct cache_header *header = table->mapping;
    size_t size = table->mapping_size - sizeof(*header) - key->size;

    if (memcmp(header->magic, MAGIC, sizeof(header->magic)) != 0 ||
        header->count > size / sizeof(*table->entries) || !header->names_size ||
        header->names_size != size - header->count * sizeof(*table->entries))
        return false;

    table->entries = (struct symbol_entry *)(header + 1);
    table->count = header->count;
    table->names = (char *)(table->entries + table->count);
    table->names_size = header->names_size;
    return memcmp(table->names + table->names_size, key->bytes, key->size) == 0 &&
           table->names[table->names_size - 1] == '\0' && checksum(table) == header->checksum;
}

bool table_cache_load(const char *name, const struct text *key, struct symbol_table *table)
{
    char path[PATH_MAX];
    struct stat status;

    AUTO_CLOSE int fd = cache_path(name, path) ? open_regular_file(path) : -1;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid() ||
        (size_t)status.st_size < sizeof(struct cache_header) + key->size)
        return false;

    void *mapping;
    if (file_read_start(fd, status.st_size, &mapping) < 0)
        return false;
    *table = (struct symbol_table){.mapping = mapping, .mapping_size = status.st_size};
    if (adopt_mapping(table, key))
        return true;
    symbol_table_release(table);
    return false;
}

static int write_table(const char *path, const struct text *key, const struct symbol_table *table)
{
    CLEANUP(staged_file_release) struct staged_file file = {0};
    struct cache_header header = {
        .checksum = checksum(table),
        .count = table->count,
        .names_size = table->names_size,
    };

    memcpy(header.magic, MAGIC, sizeof(header.magic));
    /* Whatever is there must not pass on its mode or lead elsewhere: these are kernel addresses. */
    unlink(path);
    TRY(staged_file_open(&file, path, 0600));
    TRY(file_write_all(file.fd, &header, sizeof(header), path));
    TRY(file_write_all(file.fd, table->entries, table->count * sizeof(*table->entries), path));
    TRY(file_write_all(file.fd, table->names, table->names_size, path));
    TRY(file_write_all(file.fd, key->bytes, key->size, path));
    return staged_file_commit(&file);
}

void table_cache_store(const char *name, const struct text *key, const struct symbol_table *table)
{
    char path[PATH_MAX];

    if (cache_path(name, path) && make_own_folder(path))
        write_table(path, key, table);
}
