#include "record/destination.h"

#include "base/clock.h"

static struct destination *destination_of(struct stage *stage)
{
    return CONTAINER_OF(stage, struct destination, stage);
}

static int add(struct stage *stage, const void *records, size_t size)
{
    return data_file_add(&destination_of(stage)->file, records, size);
}

static int end_round(struct stage *stage)
{
    return data_file_end_round(&destination_of(stage)->file);
}

static int flush(struct stage *stage)
{
    return writer_flush(&destination_of(stage)->file.writer);
}

int destination_open(struct destination *destination, const struct record_options *options,
                     struct header *header)
{
    destination->stage = (struct stage){add, end_round, flush};
    return data_file_open(&destination->file,
                          options->output ? options->output : RECORD_DEFAULT_OUTPUT, options,
                          header, clock_now(CLOCK_REALTIME));
}

int destination_start(struct destination *destination)
{
    return output_install(&destination->file.output);
}

int destination_finish(struct destination *destination, const struct text *last_records)
{
    TRY(data_file_add(&destination->file, last_records->bytes, last_records->size));
    TRY(data_file_finish(&destination->file));
    destination->total = destination->file.tally;
    return 0;
}

void destination_release(struct destination *destination)
{
    data_file_release(&destination->file);
}
