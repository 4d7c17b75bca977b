/* The lines of source files, for the field srccode. */
#include "views/script/fields.h"

int source_code_print(const struct line *line, struct location *location)
{
    uint32_t tid = (uint32_t)line->delivery->sample.tid;
    const struct source_stack *stack;
    const struct source_file *file;

    TRY(location_source(location, &stack));
    const struct source_frame *source = &stack->frames[0];
    if (!source->file || !source->line)
        return 0;
    TRY(source_cache_get(&line->past->sources, source->file, &file));
    if (source->line > file->lines.count)
        return 0;

    char *code = file->lines.items[source->line - 1];
    if (map_get_pointer(&line->past->last_source_lines, tid) == code)
        return 0;
    text_printf(line->output, "\n|%-8u ", source->line);
    TRY(map_put_pointer(&line->past->last_source_lines, tid, code));

    /* Tabs are the only control characters that stay. */
    for (char *tab; (tab = strchr(code, '\t')); code = tab + 1) {
        *tab = '\0';
        text_add_name(line->output, code);
        *tab = '\t';
        text_add_char(line->output, '\t');
    }
    text_add_name(line->output, code);
    return 0;
}
