/* The table of trace formats, and what a format's decoder shares with the session. */
#pragma once

#include "decode/flow.h"
#include "format/auxtrace_info.h"
#include "format/synthetic.h"
#include "session/feed.h"
#include "session/trace/aux_queues.h"
#include "session/trace/schedule.h"

struct aux_trace {
    struct feed *feed;
    struct itrace_options options;
    struct schedule schedule;
    struct aux_queues queues;
    uint64_t epoch;       /* of the machine, after the last record that was fed */
    uint64_t truncations; /* AUX records with that flag, like the next */
    uint64_t collisions;
    size_t segments_ahead; /* so many of each queue are to be decoded before they are needed */
    uint64_t total_bytes;
    uint64_t decoded_bytes;

    /* The decoder's open() sets these. */
    void *decoder_state;
    const struct event *tracer;
    bool is_timed;
    bool is_per_cpu;
    bool has_snapshots;
};

/* The events of one queue, which are merged with the others by time. */
struct trace_source {
    uint64_t time; /* of its next event */

    /* Feeds its events up to and including `until`, and moves `time` on. Returns 0 at its end. */
    int (*advance)(struct trace_source *source, uint64_t until);
};

struct trace_decoder {
    uint32_t kind; /* as AUXTRACE_INFO gives it */

    /* It gets its data by aux_queue_read() alone, so that can stay in the file until then. */
    bool reads_file;

    /* Calls aux_trace_add_event() as the options ask. `info` follows the kind and its padding. */
    int (*open)(struct aux_trace *trace, struct cursor info);
    void (*close)(struct aux_trace *trace); /* if open() has set a state */
    aux_overlap_finder *find_overlap;

    /* May be NULL. Sees each kernel record other than a sample, before any source is opened. */
    int (*see_side_band)(struct aux_trace *trace, const struct sample *trailer);

    /*
     * Without time, a thread's queue is decoded just before `exit_time`, against its last mappings.
     */
    int (*open_source)(struct aux_trace *trace, const struct aux_queue *queue, uint64_t exit_time,
                       struct trace_source **source);
    void (*close_source)(struct trace_source *source); /* before close(); no worker is running */

    /* May be NULL. Sees each recorded item in its turn, and returns 1 if it has fed that itself. */
    int (*take_record)(struct aux_trace *trace, struct timed_record timed);

    /* May be NULL. Once all events are fed. */
    void (*add_notes)(const struct aux_trace *trace, const struct notifier *notifier);

    /* For -D. The text of the data goes to the sink whenever it is large. */
    void (*dump_info)(struct text *text, struct cursor info);
    int (*dump_data)(struct text *text, const struct sink *sink, struct cursor info,
                     const struct aux_data *data);
};

extern const struct trace_decoder arm_spe_decoder;
extern const struct trace_decoder cs_etm_decoder;
extern const struct trace_decoder intel_pt_decoder;

/* The row for an AUXTRACE_INFO record, or NULL. Also yields the record's kind and its `info`. */
const struct trace_decoder *trace_decoder_find(const struct record *record, uint32_t *kind,
                                               struct cursor *info);

/* Sets `tracer` to the first event of the PMU. `format` is for the message. */
MUST_CHECK int aux_trace_find_tracer(struct aux_trace *trace, uint64_t pmu_type,
                                     const char *format);

/* Tells the user how far decoding has come, now that so many more bytes are done. */
void aux_trace_add_progress(struct aux_trace *trace, uint64_t bytes);

/* What the events that are synthesized from a trace have in common. */
struct perf_event_attr aux_trace_common_attr(const struct aux_trace *trace);

/* Without a `name`, it gets that of its attr. */
MUST_CHECK int aux_trace_add_event(const struct aux_trace *trace,
                                   const struct perf_event_attr *attr, const char *name,
                                   const struct event **added);

/* Fills in the code, and the message if it has none, and feeds it unless such errors are hidden. */
MUST_CHECK int aux_trace_report_error(const struct aux_trace *trace, enum flow_error error,
                                      struct trace_error_record record);
