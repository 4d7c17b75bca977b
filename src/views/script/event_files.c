#include "views/script/event_files.h"

#include <inttypes.h>

enum {
    FLUSH_SIZE = 64 << 10
};

int event_files_add(struct event_files *files, const char *input, const struct event *event)
{
    AUTO_TEXT struct text path = {0};

    text_printf(&path, "%s.", input);
    size_t name_start = path.size;
    text_add_name(&path, event->name);
    text_add(&path, ".dump");
    TRY(text_status(&path));
    for (size_t i = name_start; i < path.size; i++)
        if (path.bytes[i] == '/')
            path.bytes[i] = '_';

    size_t index = 0;
    while (index < files->files.count &&
           strcmp(files->files.items[index].path, text_string(&path)) != 0)
        index++;
    TRY(vec_push(&files->file_of_event, index));
    if (index < files->files.count)
        return 0;

    TRY(vec_push(&files->files, (struct event_file){0}));
    struct event_file *added = vec_last(&files->files);
    added->path = TRY_MEMORY(mem_strdup(text_string(&path)));
    return staged_file_open(&added->file, added->path, 0666);
}

static int flush(struct event_file *file)
{
    struct sink sink = staged_file_sink(&file->file);

    file->size += file->pending.size;
    return sink_flush(&sink, &file->pending);
}

int event_file_count_sample(struct event_file *file)
{
    file->samples++;
    return file->pending.size >= FLUSH_SIZE ? flush(file) : 0;
}

int event_files_commit(struct event_files *files, const struct sink *sink)
{
    AUTO_TEXT struct text summary = {0};

    vec_each(file, &files->files)
        TRY(flush(file));
    vec_each(file, &files->files) {
        TRY(staged_file_commit(&file->file));
        text_add(&summary, "[ perf script: Wrote ");
        text_add_fixed(&summary, (double)file->size / (1 << 20), 0, 3);
        text_printf(&summary, " MB %s (%" PRIu64 " samples) ]\n", file->path, file->samples);
    }
    return sink_flush(sink, &summary);
}

void event_files_release(struct event_files *files)
{
    vec_each(file, &files->files) {
        staged_file_release(&file->file);
        text_release(&file->pending);
        free(file->path);
    }
    vec_release(&files->files);
    vec_release(&files->file_of_event);
}
