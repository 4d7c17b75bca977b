/* Reads the parts of a seekable perf.data that lie before and after its records. */
#pragma once

#include "format/header.h"

enum {
    PIPE_HEADER_SIZE = 16,
    FEATURE_MAX_SIZE = 1 << 30,
};

/* What the first PIPE_HEADER_SIZE bytes of any recording say. */
struct file_kind {
    bool swapped;
    bool is_pipe_format;
};

struct file_section {
    uint64_t offset;
    uint64_t size;
};

struct file_layout {
    uint64_t data_start;
    uint64_t data_end;      /* never beyond the end of the file */
    uint64_t missing_bytes; /* of records, in a file that was cut short */
    bool is_unfinished;     /* its recorder never wrote the size of the data */
    bool was_interrupted;   /* perk's recorder published these records and never finished */
    bool lacks_features;    /* some of those that it announces are not there */
};

/* `size` may be less than PIPE_HEADER_SIZE, if the input is. */
MUST_CHECK int file_kind_detect(const void *bytes, size_t size, struct file_kind *kind);

/* `header->swapped` is already set. */
MUST_CHECK int file_header_read(int fd, uint64_t file_size, struct header *header,
                                struct file_layout *layout);
