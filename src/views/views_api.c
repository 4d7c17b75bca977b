#include "base/sized.h"
#include "session/session_api.h"
#include "views/flamegraph/drawing.h"
#include "views/report/report.h"
#include "views/script/script.h"

#include <perk/views.h>

static int write_to_descriptor(void *fd, const void *bytes, size_t size)
{
    return file_write_all(*(int *)fd, bytes, size, "the output");
}

static int check_ready(const struct perk_session *session)
{
    if (session->on_record.call)
        return failure(EINVAL,
                       "only perk_session_run() calls on_record; a decoder sees records too");
    return session_check_unstarted(session);
}

int perk_session_script(struct perk_session *session, const struct perk_script_options *options,
                        int fd)
{
    struct perk_script_options given = {0};
    struct script_options script = {0};

    TRY(check_ready(session));
    if (options)
        TRY(sized_import(&given, options));
    if (given.fields)
        TRY(field_selection_apply(&script.fields, given.fields));
    return session_outcome(
        session, script_print(session->session, &script, (struct sink){write_to_descriptor, &fd}));
}

int perk_session_report(struct perk_session *session, const struct perk_report_options *options,
                        int fd)
{
    struct perk_report_options given = {0};

    TRY(check_ready(session));
    if (options)
        TRY(sized_import(&given, options));
    TRY(session_check_flags(given.flags, PERK_REPORT_NO_CHILDREN | PERK_REPORT_NO_GRAPHS));

    struct report_options report = {
        .sort = given.sort,
        .fields = given.fields,
        .latency = LATENCY_IF_PARALLEL,
        .children = !(given.flags & PERK_REPORT_NO_CHILDREN),
        .graph = {.shape = given.flags & PERK_REPORT_NO_GRAPHS ? GRAPH_NONE : GRAPH_TREE,
                  .threshold = DEFAULT_THRESHOLD},
    };
    return session_outcome(
        session, report_write(session->session, &report, &(struct sink){write_to_descriptor, &fd}));
}

int perk_session_flamegraph(struct perk_session *session,
                            const struct perk_flamegraph_options *options, int fd)
{
    struct perk_flamegraph_options given = {0};

    TRY(check_ready(session));
    if (options)
        TRY(sized_import(&given, options));
    TRY(session_check_flags(given.flags, PERK_FLAMEGRAPH_SVG));
    if (strcmp(given.event ?: "", WALL_TIME_EVENT_NAME) == 0 &&
        !session_shows_wall_time(session->session))
        return failure(EINVAL, "give " WALL_TIME_EVENT_NAME " as the session's event");

    const char *name = basename(session_options(session->session)->input);
    const struct notifier own = session->notifier;
    CLEANUP(flame_drawing_release)
    struct flame_drawing drawing = {.is_picture = given.flags & PERK_FLAMEGRAPH_SVG,
                                    .event_name = given.event,
                                    .needs_samples = true,
                                    .notifier = &own};

    text_add(&drawing.title, given.title ?: name);
    session_show_inlines(session->session);
    session->notifier = *flame_drawing_begin(&drawing, name);
    int result = flame_drawing_add(&drawing, session->session);
    session->notifier = own;
    if (result < 0)
        return session_outcome(session, result);

    result = flame_drawing_write(&drawing, &(struct sink){write_to_descriptor, &fd});
    if (result == -ENOENT) /* an event that the recording lacks has no samples either */
        return failure(ENODATA, "the recording has no samples of %s, so there is nothing to draw",
                       given.event);
    flame_doubts_say_rest(&drawing.doubts);
    return result;
}
