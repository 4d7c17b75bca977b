/* Copies a recording, with the samples of one thread only: keep_thread IN OUT TID */
#include <perk/perk.h>

#include <err.h>
#include <stdlib.h>

static int check(int result)
{
    if (result < 0)
        errx(1, "%s", perk_last_error());
    return result;
}

int main(int argc, char **argv)
{
    struct perk_reader *reader;
    struct perk_writer *writer;
    struct perk_sample sample = {.size = sizeof(sample)};
    size_t payload_size;

    if (argc != 4)
        errx(2, "usage: keep_thread IN OUT TID");
    long tid = strtol(argv[3], NULL, 10);
    check(perk_reader_open(argv[1], &reader));
    check(perk_writer_open(argv[2], NULL, &writer));
    const struct perk_header *header = perk_reader_header(reader);
    check(perk_writer_copy_header(writer, header));

    for (const struct perf_event_header *record; check(perk_reader_next(reader, &record));) {
        if (record->type == PERF_RECORD_SAMPLE) {
            check(perk_header_parse(header, record, &sample));
            if (sample.tid != tid)
                continue;
        }
        check(perk_writer_add_record(writer, record, perk_reader_payload(reader, &payload_size)));
    }
    check(perk_writer_copy_header(writer, header)); /* a stream may have said more by now */
    check(perk_writer_finish(writer));
    perk_writer_free(writer);
    perk_reader_free(reader);
}
