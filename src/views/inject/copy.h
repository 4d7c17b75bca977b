/* The writing half of `inject`: takes a reader's header and records to a writer. */
#pragma once

#include "format/tracepoint/formats.h"
#include "views/inject/inject.h"

/* A zeroed one is empty. */
struct aslr {
    struct map placements; /* by pid */
    uint64_t tags;
    struct sample sample;
    struct text scratch;
    struct text encoded;
    uint64_t dropped_samples;
    bool dropped_trace;
    bool dropped_attachments;
};

/* Records come in time order. Replaces `record`, or sets NULL to drop it. */
MUST_CHECK int aslr_rewrite(struct aslr *aslr, const struct header *header,
                            const struct record **record);
void aslr_strip_event(const struct header *header, struct event *event);
/* Returns whether the feature may be kept. */
bool aslr_strip_feature(unsigned id, struct text *section);
void aslr_note_losses(const struct aslr *aslr, const struct notifier *notifier);
void aslr_release(struct aslr *aslr);

/* Set the first two members and zero the rest. */
struct copy {
    const struct inject_options *options;
    struct reader *reader;
    struct header header;    /* borrows the reader's events */
    struct header converted; /* or these, whose attrs have been changed */
    bool header_is_stale;
    unsigned unconverted_features;
    struct writer writer;
    struct new_build_ids *new_ids; /* NULL unless they are wanted */
    struct map jit_pids;           /* whose dumps have been converted */
    struct text build_ids;         /* entries that the header does not have */
    struct cursor attachments;     /* in place of the reader's, unless empty */
    struct text early_attachments;
    struct aslr aslr;

    /* For a copy that skips damage. */
    struct sample sample;
    uint64_t damaged_places;
    struct saved_failure first_damage;
};

MUST_CHECK int copy_begin(struct copy *copy);

/*
 * For each record before it is written: in time order, or else as the reader gives it. So the new
 * build-ids that it finds reach a reader before the samples that need them leave its queue.
 */
MUST_CHECK int copy_observe(struct copy *copy, const struct record *record, bool is_ordered);

/* A record's payload, if it has one, follows it in memory. */
MUST_CHECK int copy_write(struct copy *copy, const struct record *record);

MUST_CHECK int copy_finish(struct copy *copy);
void copy_release(struct copy *copy);

/* Unless all are wanted, only binaries that a sample or its call chain falls in count. */
MUST_CHECK int new_build_ids_begin(struct copy *copy);
MUST_CHECK int new_build_ids_finish(struct new_build_ids *ids);
void new_build_ids_free(struct new_build_ids *ids);

/* For the mapping that was observed last. May give it a build-id, or set NULL to drop it. */
MUST_CHECK int new_build_ids_rewrite(struct new_build_ids *ids, const struct record **record);

/*
 * Sees a record before it is copied. At the mapping of a dump, it writes the files beside the dump
 * and adds their mappings. Returns 1 if the record is to be left out.
 */
MUST_CHECK int jitted_files_observe(struct copy *copy, const struct record *record);

/* Set the header of `formats`, and zero the rest. */
struct sleeps {
    struct trace_formats formats;
    const struct event *switch_event;
    struct map switches; /* by thread, a copy of its latest */
    struct text merged;
};

/* Samples come in time order. Leaves `record` alone, or replaces it, or sets NULL to drop it. */
MUST_CHECK int sleeps_merge(struct sleeps *sleeps, const struct sample *sample,
                            const struct record **record);
void sleeps_release(struct sleeps *sleeps);
