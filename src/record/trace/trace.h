/* Recording a hardware trace: its setup, its AUX areas, and the kernel's code for a decoder. */
#pragma once

#include "format/writer.h"
#include "record/buffers.h"
#include "record/output.h"
#include "record/recorder.h"
#include "record/trace/hardware.h"

/* The first event that is a trace, or NULL. */
struct event_spec *trace_setup_find(const struct event_specs *specs);

/* Whether there is a trace for which each thread needs a ring, and not each CPU. */
bool trace_setup_is_per_thread(const struct event_specs *specs,
                               const struct record_options *options);

/* Adapts events that are ready for sampling, and puts the trace first. Always checks -S and -m. */
MUST_CHECK int trace_setup_plan(struct event_specs *specs, const struct record_options *options,
                                const struct policy *policy);

/* Of each ring's AUX area. */
uint64_t trace_setup_area_size(const struct record_options *options, const struct policy *policy);

/* Adds TIME_CONV and AUXTRACE_INFO. `control` is that of any ring. */
MUST_CHECK int trace_setup_encode(struct text *out, const struct event_specs *specs,
                                  const struct record_options *options,
                                  const volatile struct perf_event_mmap_page *control);

/* `text` is one or more of "filter|start|stop|tracestop START [/ SIZE_OR_END] [@ FILE]". */
MUST_CHECK int address_filter_resolve(const char *text, struct text *resolved);

/* A zeroed one has no trace, and can be released. */
struct aux_areas {
    struct stage stage;
    const struct record_options *options;
    const struct buffers *buffers;
    struct writer *writer;
    const struct event_spec *spec; /* of the trace, which is the first event, or NULL */
    struct aux_area *list;         /* one for each ring */
    const volatile struct perf_event_mmap_page *control; /* of a ring that has an area */
    struct text bytes;
    uint64_t size;        /* of the trace so far */
    uint64_t truncations; /* how often the kernel said that an area was full */
    uint64_t fillings;    /* how often one was found so */
    bool was_stopped;     /* by the kernel, with a record */
    bool is_off;          /* by the user's wish; the recorder keeps this up to date */
};

/* If there is a trace, maps its areas, adds ids to `header` and goes in front of `*first_stage`. */
MUST_CHECK int aux_areas_open(struct aux_areas *areas, const struct event_specs *specs,
                              const struct record_options *options, const struct policy *policy,
                              const struct buffers *buffers, struct header *header,
                              struct stage **first_stage);

/* Writes what a decoder needs to know. The trace goes to `writer` from now on. */
MUST_CHECK int aux_areas_begin(struct aux_areas *areas, struct writer *writer);

/*
 * Answers a request for a snapshot: stops the trace, writes the end of each area, and starts it
 * again unless it is off. Returns 1, or 0 with a note if the areas are not for snapshots.
 */
MUST_CHECK int aux_areas_answer(struct aux_areas *areas);

/* Takes the last snapshot if one was asked for, and says what is missing from the trace. */
MUST_CHECK int aux_areas_finish(struct aux_areas *areas);

void aux_areas_release(struct aux_areas *areas);

/* Fills the kernel's files of an output that is a folder. */
MUST_CHECK int kcore_save(const struct output *output);
