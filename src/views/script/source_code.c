#include "views/script/source_code.h"

void source_files_release(struct source_files *sources)
{
    source_cache_release(&sources->cache);
    map_release(&sources->last_lines);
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
    const struct source_file *file;

    TRY(location_source(location, &stack));
    const struct source_frame *source = &stack->frames[0];
    if (!source->file || !source->line)
        return 0;
    TRY(source_cache_get(&sources->cache, source->file, &file));
    if (source->line > file->lines.count)
        return 0;

    char *code = file->lines.items[source->line - 1];
    if (map_get_pointer(&sources->last_lines, (uint32_t)tid) == code)
        return 0;
    text_printf(output, "\n|%-8u ", source->line);
    add_code(output, code);
    return map_put_pointer(&sources->last_lines, (uint32_t)tid, code);
}
