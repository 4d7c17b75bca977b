#include "views/source_files.h"

#include "base/clock.h"
#include "base/file.h"

#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    LARGEST_SOURCE = 64 << 20
};

static void source_file_free(struct source_file *file)
{
    text_release(&file->contents);
    vec_release(&file->lines);
    free(file);
}
DEFINE_AUTO(source_file)

void source_cache_release(struct source_cache *cache)
{
    map_each(slot, &cache->files)
        source_file_free((struct source_file *)(uintptr_t)slot->value);
    map_release(&cache->files);
}

static int read_lines(struct source_file *file, const char *path)
{
    struct stat status;

    file->error = stat(path, &status) != 0   ? -negative_errno(errno)
                  : !S_ISREG(status.st_mode) ? EINVAL
                                             : -file_read(path, LARGEST_SOURCE, &file->contents);
    if (file->error)
        return file->error == ENOMEM ? out_of_memory() : 0;
    file->modified = timespec_ns(status.st_mtim);
    text_add_char(&file->contents, '\n');

    bool is_marked = starts_with(text_string(&file->contents), BYTE_ORDER_MARK);
    TRY(text_status(&file->contents));
    char *first = file->contents.bytes + (is_marked ? strlen(BYTE_ORDER_MARK) : 0);
    const char *last = file->contents.bytes + file->contents.size - 1;
    for (char *line = first, *end; line < last; line = end + 1) {
        end = memchr(line, '\n', (size_t)(last - line) + 1);
        end[end > line && end[-1] == '\r' ? -1 : 0] = '\0';
        TRY(vec_push(&file->lines, line));
    }
    return 0;
}

int source_cache_get(struct source_cache *cache, const char *path, const struct source_file **found)
{
    uint64_t key = hash_bytes(path, strlen(path));
    if ((*found = map_get_pointer(&cache->files, key)))
        return 0;

    AUTO(source_file) struct source_file *file = TRY_MEMORY(mem_new(struct source_file));
    TRY(read_lines(file, path));
    TRY(map_put_pointer(&cache->files, key, file));
    *found = TAKE(file);
    return 0;
}
