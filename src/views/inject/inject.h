/* Copies a recording into another form: a file or a stream, compressed or not, and always sound. */
#pragma once

#include "format/reader.h"
#include "format/writer.h"
#include "session/session.h"

struct inject_options {
    bool adds_sampled_build_ids;
    bool adds_all_build_ids;
    bool puts_ids_in_mappings;
    const char *known_ids;           /* "ID PATH,ID PATH", or NULL */
    struct intern_table *used_paths; /* if set, the code of other files loses its mappings */
    bool converts_jit_dumps;
    bool converts_stack_copies; /* this and the next two need a session */
    bool hides_addresses;
    bool merges_sleeps;
    bool is_strict;            /* fail on damaged or unfinished input, rather than repair it */
    bool strips;               /* keep no samples but the synthesized ones */
    struct cursor attachments; /* in place of the input's, unless empty */
    struct writer_options output;
};

MUST_CHECK int inject_copy(struct reader *reader, const struct inject_options *options);

/* Writes the samples that the session delivers, and all other records, in time order. */
MUST_CHECK int inject_session(struct session *session, const struct inject_options *options);

/* Changes the reader's file, at `path`. `given` has any known offsets: "OFFSET:VMCS,VMCS". */
MUST_CHECK int inject_host_times(const struct reader *reader, const char *path, const char *given,
                                 bool is_dry_run, const struct notifier *notifier);
