/* One perf.data file of a recording, with a tally of what went into it. */
#pragma once

#include "format/writer.h"
#include "record/describe/build_ids.h"
#include "record/output.h"
#include "record/recorder.h"

struct record_tally {
    uint64_t samples;
    uint64_t lost;
    uint64_t throttles;
    uint64_t bytes;
    uint64_t files;
};

/* A zeroed one can be released. */
struct data_file {
    const struct record_options *options;
    struct header *header;
    struct output output;
    struct writer writer;
    struct build_ids build_ids;
    struct record_tally tally;
    uint64_t first_time;
    uint64_t last_time;
    bool is_in_round;
};

/*
 * The file has a temporary name until output_install(). It sets the features of `header` that
 * depend on its records. `start_time` is when the recording began, by CLOCK_REALTIME.
 */
MUST_CHECK int data_file_open(struct data_file *file, const char *path,
                              const struct record_options *options, struct header *header,
                              uint64_t start_time);
MUST_CHECK int data_file_add(struct data_file *file, const void *records, size_t size);
MUST_CHECK int data_file_end_round(struct data_file *file);
MUST_CHECK int data_file_finish(struct data_file *file);

/* Leaves it zeroed. */
void data_file_release(struct data_file *file);
