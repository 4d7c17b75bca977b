#include "format/header_api.h"
#include "format/header_records.h"
#include "format/reader.h"

#include <perk/reader.h>

struct perk_reader {
    struct reader *reader;
    struct text aligned_record;
    bool has_payload;
    bool is_at_damage;
    bool has_yielded_round;
};

static int open_reader(const char *path, int fd, struct perk_reader **reader)
{
    *reader = NULL;

    AUTO_FREE struct perk_reader *opened = TRY_MEMORY(mem_new(struct perk_reader));
    TRY(path ? reader_open(path, &opened->reader) : reader_open_fd(fd, &opened->reader));
    *reader = TAKE(opened);
    return 0;
}

int perk_reader_open(const char *path, struct perk_reader **reader)
{
    return open_reader(path, -1, reader);
}

int perk_reader_open_fd(int fd, struct perk_reader **reader)
{
    return open_reader(NULL, fd, reader);
}

void perk_reader_free(struct perk_reader *reader)
{
    if (!reader)
        return;
    reader_free(reader->reader);
    text_release(&reader->aligned_record);
    free(reader);
}

const struct perk_header *perk_reader_header(const struct perk_reader *reader)
{
    return header_export(&reader->reader->header);
}

/* The files of a folder are one round. Its first marker tells a reader to wait for the end. */
static bool is_hidden(struct perk_reader *reader, const struct record *record)
{
    if (record->type != RECORD_FINISHED_ROUND)
        return record->type >= RECORD_FIRST_TOOL_TYPE && is_header_record(record);

    bool is_first = !reader->has_yielded_round;
    reader->has_yielded_round = true;
    return !is_first && !reader_has_rounds(reader->reader);
}

int perk_reader_next(struct perk_reader *reader, const struct perf_event_header **record)
{
    struct reader *inner = reader->reader;
    const struct record *next;

    reader->has_payload = false;
    if (UNLIKELY(reader->is_at_damage))
        TRY(reader_skip_damage(inner));
    do {
        if (UNLIKELY(inner->spent_chunks))
            chunks_free(&inner->spent_chunks);
        int result = reader_next(inner, &next);
        reader->is_at_damage = result == -EBADMSG;
        if (result <= 0)
            return result;
    } while (is_hidden(reader, next));

    reader->has_payload = next->type == RECORD_AUXTRACE;
    return record_export(next, &reader->aligned_record, record) ?: 1;
}

const void *perk_reader_payload(const struct perk_reader *reader, size_t *size)
{
    *size = reader->has_payload ? reader->reader->payload_size : 0;
    return reader->has_payload ? reader->reader->payload : NULL;
}

int perk_reader_check_complete(const struct perk_reader *reader)
{
    return reader_check_complete(reader->reader);
}
