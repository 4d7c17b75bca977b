/* `-D`: each record as bytes and as fields. A view that dumps needs records and ips. */
#pragma once

#include "session/session.h"
#include "session/trace/trace_dump.h"

/* Set the session and the sink, and zero the rest. */
struct dump {
    const struct session *session;
    const struct sink *sink;            /* the view's: the text of a trace is too long to hold */
    const struct record *last_counters; /* the record that was printed last, if it had counters */
    uint64_t last_offset;
    struct trace_dump trace;
};

/* Whether the view has to be a fold, since how a record is printed can depend on earlier ones. */
bool dump_needs_order(const struct session *session);

/* A record that stands for several samples is printed with the first. */
MUST_CHECK int dump_print(struct dump *dump, const struct delivery *delivery, struct text *text);

static inline void dump_decimal(struct text *text, const char *before, uint64_t value)
{
    text_add(text, before);
    text_add_unsigned(text, value, 0);
}

/* As "%#x", which gives zero no prefix. */
static inline void dump_hex(struct text *text, const char *before, uint64_t value)
{
    text_add(text, before);
    if (value)
        text_add(text, "0x");
    text_add_hex(text, value, 0);
}

/* The fields of a sample record, without the heading. */
void dump_sample(const struct sample *sample, const char *architecture, struct text *text);
