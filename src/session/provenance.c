#include "session/provenance.h"

#include "base/clock.h"
#include "format/extensions.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
    TAIL_SIZE = 96 << 10 /* holds the start of the last part of a feature */
};

static bool ends_with_attachments(const struct input_file *file)
{
    const struct feature_part part = {FEATURE_PART_MARK, FEATURE_ATTACHMENTS};
    size_t size = MIN(file->size, TAIL_SIZE);
    AUTO_FREE char *tail = mem_alloc(TAIL_SIZE);

    return tail && pread(file->fd, tail, size, (off_t)(file->size - size)) == (ssize_t)size &&
           memmem(tail, size, &part, offsetof(struct feature_part, size));
}

static struct feature take_attachments(struct reader *reader)
{
    struct feature *feature = &reader->header.features[FEATURE_ATTACHMENTS];
    struct feature taken = *feature;

    *feature = (struct feature){0};
    return taken;
}

/* A stream has them at its end. Damage on the way is for the session's own reader to report. */
static int read_ahead(const struct input_file *file, struct feature *attachments)
{
    AUTO(reader) struct reader *reader = NULL;
    const struct record *record;
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
    if (reader_open(path, &reader) < 0)
        return 0;

    int result;
    while ((result = reader_next(reader, &record)) > 0) {
        if (reader->spent_chunks)
            chunks_free(&reader->spent_chunks);
    }
    *attachments = take_attachments(reader);
    return result == -ENOMEM ? result : 0;
}

int provenance_read(struct reader *reader, struct feature *attachments,
                    struct symbol_options *options)
{
    struct stat status;
    bool is_stored = !reader->queue && reader->file.is_regular;

    if (is_stored && reader->is_pipe_format && ends_with_attachments(&reader->file))
        TRY(read_ahead(&reader->file, attachments));
    if (!attachments->bytes)
        *attachments = take_attachments(reader);
    options->attachments = cursor_over(attachments->bytes, attachments->size, false);

    if (is_stored && fstat(reader->file.fd, &status) == 0)
        options->recorded_by = timespec_ns(status.st_mtim);
    return 0;
}
