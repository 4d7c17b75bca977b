/* The last stage: where the records of a recording end up. */
#pragma once

#include "record/data_file.h"
#include "record/stage.h"

/* A zeroed one can be released. */
struct destination {
    struct stage stage;
    struct data_file file;
    struct tally total; /* of the files that are complete */
};

/* No file is replaced yet. */
MUST_CHECK int destination_open(struct destination *destination,
                                const struct record_options *options, struct header *header);

/* Recording has begun. */
MUST_CHECK int destination_start(struct destination *destination);

MUST_CHECK int destination_finish(struct destination *destination, const struct text *last_records);
void destination_release(struct destination *destination);
