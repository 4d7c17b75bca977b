/*
 * A session goes through a recording once, in time order. It follows processes and their mappings,
 * unwinds stacks and finds names, and hands each sample to a callback or to one of <perk/views.h>.
 *
 * A callback returns 0 to go on. Any other value ends the run, which then returns that value;
 * perk_last_error() explains it only if it is that of a failed call. What a callback is given is
 * valid until it returns, but names of threads, functions, binaries and source files last as long
 * as the session.
 *
 * Threads: one at a time may use a session. It works on threads of its own too, but calls every
 * callback on the one that runs it, except for on_note.
 */
#ifndef PERK_SESSION_H
#define PERK_SESSION_H

#include <perk/header.h>

PERK_BEGIN_DECLARATIONS

struct perk_session;

/* A recording names files to open, so without this it must belong to the user or to root. */
#define PERK_SESSION_ANY_OWNER 1U
/* A recording that was cut short fails the run with ENODATA, at its end. Otherwise it is a note. */
#define PERK_SESSION_STRICT 2U
/* Names of C++, Rust and D stay mangled. */
#define PERK_SESSION_MANGLED 4U

struct perk_session_options {
    size_t size;
    uint64_t flags;     /* PERK_SESSION_* */
    uint64_t jobs;      /* threads to work on; 0 for one on each CPU, and 1 starts none */
    uint64_t max_stack; /* the innermost so many frames; 0 for all */
    const char *itrace; /* what to make of a hardware trace, as for --itrace; NULL for the usual */
    /* What a user should hear of, such as lost samples. Any thread may call it, several at once. */
    void (*on_note)(const char *message, void *context);
    void *note_context;

    /* Which samples to keep, each as for the flag of its name. NULL keeps all. */
    const char *comms;
    const char *pid;
    const char *tid;
    const char *cpu;
    const char *dsos;
    const char *symbols;
    const char *time;
    const char *event;
    const char *weigh_by; /* this field becomes the period; events that lack it are left out */
};

/* Takes what perk_reader_open() takes. `options` may be NULL. On failure *session is NULL. */
PERK_API int perk_session_open(const char *path, const struct perk_session_options *options,
                               struct perk_session **session);
PERK_API int perk_session_open_fd(int fd, const struct perk_session_options *options,
                                  struct perk_session **session);

/* Not from a callback. Accepts NULL. */
PERK_API void perk_session_free(struct perk_session *session);

/* It gains the events that are synthesized. */
PERK_API const struct perk_header *perk_session_header(const struct perk_session *session);

/* Only the library makes these, and it may add members. */
struct perk_record {
    const struct perf_event_header *header; /* the whole record */
    uint64_t time;                          /* 0 if it has none */
    const void *payload;                    /* the trace of a PERK_RECORD_AUXTRACE, or NULL */
    size_t payload_size;
};

typedef int perk_sample_callback(struct perk_session *session, const struct perk_sample *sample,
                                 void *context);
typedef int perk_record_callback(struct perk_session *session, const struct perk_record *record,
                                 void *context);

/*
 * Also gives perk_session_run() the records that are not samples: the kernel's in time order among
 * the samples, and those of tools as they are read. Call it before the run.
 */
PERK_API int perk_session_on_record(struct perk_session *session, perk_record_callback *on_record,
                                    void *context);

/* perk_session_frames() gives whole stacks, from call chains or unwound from stack copies. */
#define PERK_RUN_STACKS 1U
/* It gives source lines and inlined calls. That reads debug information, which takes longer. */
#define PERK_RUN_SOURCES 2U

/*
 * Calls `on_sample`, which may be NULL, for each sample, and returns 0 at the end. Damage fails
 * with EBADMSG after all that came before it. `flags` are PERK_RUN_*. A session runs once.
 */
PERK_API int perk_session_run(struct perk_session *session, unsigned flags,
                              perk_sample_callback *on_sample, void *context);

/* In a callback of the run: the thread's name at that moment, or ":TID". Elsewhere NULL. */
PERK_API const char *perk_session_thread_name(const struct perk_session *session);

#define PERK_FRAME_KERNEL 1U
/* The function was inlined into that of the next frame, which has the same address. */
#define PERK_FRAME_INLINED 2U
/*
 * It is no code. The function "[cut]" ends a stack that lacks its outer frames, and "[gap]" stands
 * where callers may be missing. The address is 0.
 */
#define PERK_FRAME_MARKER 4U

/* Only the library makes these, and it may add members. Strings are raw bytes, not escaped. */
struct perk_frame {
    uint64_t address;
    const char *binary;       /* as in "/usr/bin/sort" or "[kernel.kallsyms]"; NULL if unmapped */
    uint64_t offset;          /* in that file; the address itself in the kernel and in JIT code */
    const char *function;     /* NULL if unknown */
    uint64_t function_offset; /* from the start of the function that was compiled, if known */
    const char *file;         /* NULL if unknown, or without PERK_RUN_SOURCES */
    uint32_t line;
    uint32_t flags; /* PERK_FRAME_* */
};

/*
 * In on_sample: looks up the sample's frames, innermost first, and returns their number. Without
 * PERK_RUN_STACKS, or a recorded stack, they are those of its ip. There is at least one.
 */
PERK_API int perk_session_frames(struct perk_session *session,
                                 const struct perk_frame *const **frames);

/* The number is signed: cast it to int64_t. */
#define PERK_FIELD_SIGNED 1U
/* The value is an array, of characters or of anything else, and its number is 0. */
#define PERK_FIELD_ARRAY 2U

/* Only the library makes these, and it may add members. */
struct perk_field {
    uint64_t number;   /* an integer or a pointer */
    const char *text;  /* NULL unless the field is a string */
    const void *bytes; /* as they were recorded, at any alignment */
    size_t size;
    uint32_t element_size;
    uint32_t flags; /* PERK_FIELD_* */
};

/*
 * In on_sample: reads a field of the sample's tracepoint or probe, such as "count" or "common_pid".
 * It is valid until the next such call. Fails with ENOENT if the sample has no such field.
 */
PERK_API int perk_session_field(struct perk_session *session, const char *name,
                                const struct perk_field **field);

struct perk_totals {
    size_t size;
    uint64_t samples;
    uint64_t synthesized_samples; /* among those */
    uint64_t synthesized_records; /* of other types, from perk_session_deliver() */
    uint64_t lost_samples;        /* by PERF_RECORD_LOST_SAMPLES */
    uint64_t lost_records;        /* by PERF_RECORD_LOST; a recorder may tell of a loss both ways */
    uint64_t trace_errors;
};

/* Set totals->size first. Until a run has reached its end, they are ahead of the callbacks. */
PERK_API int perk_session_totals(const struct perk_session *session, struct perk_totals *totals);

/*
 * Sets a decoder of your own, before the run, in the place of perk's for hardware traces. It is
 * called for each recorded record, samples too, just before that takes effect: the kernel's in time
 * order, and those of tools as they are read. It should then deliver what it has up to
 * record->time. The last call has a NULL record->header and a time of UINT64_MAX.
 *
 * Events are delivered in the order of the calls. A recorder may store a trace after the records of
 * its time, so for an exact merge, collect the traces with a reader first.
 */
PERK_API int perk_session_set_decoder(struct perk_session *session, perk_record_callback *decode,
                                      void *context);

/*
 * Adds an event for synthesized samples, before the run or in a decoder, and returns its number.
 * attr->size must be set, and attr->sample_type says which fields views show. A NULL name gives
 * perf's for the attr.
 */
PERK_API int perk_session_add_event(struct perk_session *session,
                                    const struct perf_event_attr *attr, const char *name);

/*
 * In a decoder: delivers a copy of a record or of a parsed sample; the other is NULL. From here on
 * it is like a recorded one: counted, named from its process's mappings at this moment, and shown.
 *
 * The record may be of a tool's type or the kernel's. One of the kernel's ends with the recording's
 * sample_id, and takes effect: a PERF_RECORD_COMM renames its thread.
 */
PERK_API int perk_session_deliver(struct perk_session *session,
                                  const struct perf_event_header *record,
                                  const struct perk_sample *sample);

PERK_END_DECLARATIONS

#endif
