/* One sample on its way to a view, with what the machine knows about it. */
#pragma once

#include "format/sample.h"
#include "machine/location.h"
#include "machine/thread.h"

struct resolver;

/* Innermost first. */
struct call_stack {
    const struct frame *frames;
    size_t depth;     /* 0 if the sample has none */
    bool cut;         /* its outer frames are missing; inner ones that may be have a marker frame */
    bool outran_copy; /* it is cut because its stack copy was too small */
};

enum item_form {
    ITEM_SAMPLE_RECORD,
    ITEM_PARSED_SAMPLE, /* one counter of several in a record, or a synthesized sample */
    ITEM_FLOW_SAMPLE,   /* a branch or an instruction from a trace */
    ITEM_OTHER_RECORD,  /* no sample: `sample` holds the record and what its sample_id says */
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
