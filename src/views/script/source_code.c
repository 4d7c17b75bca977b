#include "views/script/source_code.h"

#include "base/file.h"
#include "base/vec.h"

#include <sys/stat.h>

enum {
    LARGEST_SOURCE = 64 << 20
};

/* One that cannot be read has no lines. */
struct source_file {
    struct text contents;
    VEC(char *) lines;
};

static void source_file_free(struct source_file *file)
{
    text_release(&file->contents);
    vec_release(&file->lines);
    free(file);
}
DEFINE_AUTO(source_file)

void source_files_release(struct source_files *sources)
{
    map_each(slot, &sources->files)
        source_file_free((struct source_file *)(uintptr_t)slot->value);
    map_release(&sources->files);
    map_release(&sources->last_lines);
}

static int read_lines(struct source_file *file, const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        file_read(path, LARGEST_SOURCE, &file->contents) < 0)
        return 0;
    text_add_char(&file->contents, '\n');
    TRY(text_status(&file->contents));

    const char *last = file->contents.bytes + file->contents.size - 1;
    for (char *line = file->contents.bytes, *end; line < last; line = end + 1) {
        end = memchr(line, '\n', (size_t)(last - line) + 1);
        end[end > line && end[-1] == '\r' ? -1 : 0] = '\0';
        TRY(vec_push(&file->lines, line));
    }
    return 0;
}

static int find_file(struct source_files *sources, const char *path, struct source_file **found)
{
    uint64_t key = hash_bytes(path, strlen(path));
    if ((*found = map_get_pointer(&sources->files, key)))
        return 0;

    AUTO(source_file) struct source_file *file = mem_new(struct source_file);
    if (!file)
        return -ENOMEM;
    TRY(read_lines(file, path));
    TRY(map_put_pointer(&sources->files, key, file));
    *found = TAKE(file);
    return 0;
}

/* Tabs are the only control characters that stay. */
static void add_code(struct text *output, char *code)
{
    for (char *tab; (tab = strchr(code, '\t')); code = tab + 1) {
        *tab = '\0';
        text_add_name(output, code);
        *tab = '\t';
        text_add_char(output, '\t');
    }
    text_add_name(output, code);
}

int source_code_print(struct source_files *sources, int32_t tid, struct location *location,
                      struct text *output)
{
    const struct source_stack *stack;
    struct source_file *file;

    TRY(location_source(location, &stack));
    const struct source_frame *source = &stack->frames[0];
    if (!source->file || !source->line)
        return 0;
    TRY(find_file(sources, source->file, &file));
    if (source->line > file->lines.count)
        return 0;

    char *code = file->lines.items[source->line - 1];
    if (map_get_pointer(&sources->last_lines, (uint32_t)tid) == code)
        return 0;
    text_printf(output, "\n|%-8u ", source->line);
    add_code(output, code);
    return map_put_pointer(&sources->last_lines, (uint32_t)tid, code);
}
