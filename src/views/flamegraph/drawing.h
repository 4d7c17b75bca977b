/* From sessions to a flame graph, for the command and the library alike. */
#pragma once

#include "session/filter/lists.h"
#include "views/flamegraph/doubts.h"
#include "views/flamegraph/source.h"

struct flame_drawing {
    bool is_picture;                     /* of one event, with no choice of threads or time */
    const char *event_name;              /* NULL for the first with samples */
    size_t old_count;                    /* the old recordings of a diff come first */
    bool has_several;                    /* recordings */
    bool needs_samples;                  /* otherwise an empty graph is drawn, with a note */
    const struct annotate_options *code; /* NULL for a page without source and instructions */
    const struct notifier *notifier;
    struct text title;

    /* The rest starts zeroed. */
    struct flame_source source;
    struct flame_content content; /* the one to draw */
    const char *weight;           /* the field that the sessions weigh by, or NULL */
    bool lacks_samples;
    const char *name; /* of the recording at hand */
    struct flame_doubts doubts;
    struct selection_options selection; /* the sessions' */
    VEC(struct range) times;            /* of the first session's --time */
    bool hides_flags;   /* they cannot repeat the selection, or would hold an address */
    const char *advice; /* for a graph without samples; NULL if a selection left none */
};

void flame_drawing_release(struct flame_drawing *drawing);

/* Begins a recording. Returns the notifier that its session is to have, and its recorder if any. */
const struct notifier *flame_drawing_begin(struct flame_drawing *drawing, const char *name);

/* Runs that session, which can then be freed. */
MUST_CHECK int flame_drawing_add(struct flame_drawing *drawing, struct session *session);
MUST_CHECK int flame_drawing_write(struct flame_drawing *drawing, const struct sink *sink);

/* For flame_drawing_write(). Without an `event_name`, the page also holds the other events. */
MUST_CHECK int flamegraph_write_html(struct flame_drawing *drawing, const struct sink *sink);
MUST_CHECK int flamegraph_write_svg(struct flame_drawing *drawing, const struct sink *sink);
