/* One sample on its way to a view, with what the machine knows about it. */
#pragma once

#include "format/sample.h"
#include "machine/location.h"

/* Interned for the whole session: labels compare by pointer and have an intern_id(). */
struct thread_label {
    const char *comm; /* interned too; ":TID" if the recording never named the thread */
    int32_t pid;
    int32_t tid;
    const struct thread_label *by_name; /* stands for all threads of this name, with ids of -1 */
};

/* A thread at one moment. A rename or a new mapping makes a new one for later samples. */
struct thread_state {
    const struct thread_label *label;
    struct address_space *user_space;
    struct address_space *kernel_space;
    bool has_exited;      /* it can still be sampled on its way out */
    uint32_t parallelism; /* the threads on a CPU, at least 1; 1 unless the view needs it */

    /* The thread that ended the sample's wait, if the view needs it and there is one. */
    const struct thread_state *waker;
};

/* Innermost first. */
struct call_stack {
    const struct frame *frames;
    size_t depth;     /* 0 if the sample has none */
    bool cut;         /* its outer frames are missing; inner ones that may be have a marker frame */
    bool outran_copy; /* it is cut because its stack copy was too small */
};

enum item_form {
    ITEM_SAMPLE_RECORD,
    ITEM_PARSED_SAMPLE,    /* one counter of several in a record, or a synthesized sample */
    ITEM_FLOW_SAMPLE,      /* a branch or an instruction from a trace */
    ITEM_OPERATION_SAMPLE, /* an operation that a trace has sampled, with its memory access */
    ITEM_OTHER_RECORD,     /* no sample: `sample` holds the record and what its sample_id says */
};

#define NOT_STORED UINT64_MAX

struct delivery {
    struct sample sample;
    enum item_form form;
    const struct thread_state *thread;
    uint64_t number;           /* grows in time order, with gaps that differ from run to run */
    uint64_t offset;           /* of its record in the input, or NOT_STORED */
    struct resolver *resolver; /* this worker's, for other addresses; see resolver.h */
    struct frame ip;           /* if the view needs it */
    struct call_stack stack;   /* likewise */
};
