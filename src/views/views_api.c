#include "base/sized.h"
#include "session/session_api.h"
#include "views/flamegraph/flamegraph.h"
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
        .children = !(given.flags & PERK_REPORT_NO_CHILDREN),
        .graph = {.shape = given.flags & PERK_REPORT_NO_GRAPHS ? GRAPH_NONE : GRAPH_TREE,
                  .threshold = DEFAULT_THRESHOLD},
    };
    return session_outcome(
        session, report_write(session->session, &report, &(struct sink){write_to_descriptor, &fd}));
}

/* The first of the header's events that has samples, and that name unless it is NULL. */
static int pick_event(const struct stack_sums *sums, const char *name,
                      const struct summed_event **picked)
{
    vec_each(event, &sums->events) {
        if (event->samples && (name ? strcmp(event->name, name) == 0 : !event->is_bookkeeping)) {
            *picked = event;
            return 0;
        }
    }
    return failure(ENODATA, "the recording has no samples%s%s, so there is nothing to draw",
                   name ? " of " : "", name ?: "");
}

int perk_session_flamegraph(struct perk_session *session,
                            const struct perk_flamegraph_options *options, int fd)
{
    struct perk_flamegraph_options given = {0};
    struct sink sink = {write_to_descriptor, &fd};
    AUTO(flame_source) struct flame_source *source = NULL;
    AUTO(profile) struct profile *profile = NULL;

    TRY(check_ready(session));
    if (options)
        TRY(sized_import(&given, options));
    TRY(session_check_flags(given.flags, PERK_FLAMEGRAPH_SVG));

    bool is_picture = given.flags & PERK_FLAMEGRAPH_SVG;
    TRY(flame_source_new(!is_picture, &source));
    session_show_inlines(session->session);
    session_part_cores_for(session->session, given.event);
    int result = flame_source_collect(source, session->session, &profile);
    if (result < 0)
        return session_outcome(session, result);

    const char *name = basename(session_options(session->session)->input);
    struct flamegraph_options drawing = {given.title ?: name, .offers_other_events = !given.event};
    TRY(flame_source_add(source, profile, name, false));
    TRY(flame_source_finish(source));
    TRY(pick_event(source->sums, given.event, &drawing.event));
    return (is_picture ? flamegraph_write_svg : flamegraph_write_html)(source, &drawing, &sink);
}
