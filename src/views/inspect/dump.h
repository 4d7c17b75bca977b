/* `-D`: each record as bytes and as fields. A view that dumps needs records and ips. */
#pragma once

#include "session/session.h"

/* Set the session and the sink, and zero the rest. */
struct dump {
    const struct session *session;
    const struct sink *sink; /* the view's: the text of a trace is too long to hold */
    bool has_intel_pt;
    struct map offsets; /* plus one, by the address of a record that is on its way */
};

void dump_release(struct dump *dump);

/* For the view's see_stored(). */
MUST_CHECK int dump_remember(struct dump *dump, const struct record *record, uint64_t offset);

/* A record that stands for several samples is printed with the first. */
MUST_CHECK int dump_print(struct dump *dump, const struct delivery *delivery, struct text *text);

/* The fields of a sample record, without the heading. */
void dump_sample(const struct sample *sample, const char *architecture, struct text *text);
