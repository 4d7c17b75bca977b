/* A file for the lines of each event, as --per-event-dump writes them. */
#pragma once

#include "base/file.h"
#include "format/event.h"

struct event_file {
    char *path;
    struct staged_file file;
    struct text pending;
    uint64_t samples;
    uint64_t size;
};

/* A zeroed one is empty. */
struct event_files {
    VEC(struct event_file) files;
    VEC(size_t) file_of_event; /* events of one name share a file */
};

/* For each event in turn. The file is called INPUT.EVENT.dump. */
MUST_CHECK int event_files_add(struct event_files *files, const char *input,
                               const struct event *event);

static inline struct event_file *event_file_of(struct event_files *files, const struct event *event)
{
    return &files->files.items[files->file_of_event.items[event->index]];
}

/* After each line that has been added to `pending`. */
MUST_CHECK int event_file_count_sample(struct event_file *file);

/* Gives the files their names, and says so to the sink. */
MUST_CHECK int event_files_commit(struct event_files *files, const struct sink *sink);
void event_files_release(struct event_files *files);
