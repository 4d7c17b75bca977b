#include "views/flamegraph/drawing.h"

#include "profile/quality.h"
#include "views/advice.h"
#include "views/omissions.h"

void flame_drawing_release(struct flame_drawing *drawing)
{
    text_release(&drawing->notes);
    text_release(&drawing->title);
    if (drawing->source)
        flame_source_free(drawing->source);
}

static void keep_note(void *context, const char *message)
{
    struct flame_drawing *drawing = context;

    if (drawing->has_several)
        text_printf(&drawing->notes, "%s: ", vec_last(&drawing->source->recordings)->name);
    text_add_bytes(&drawing->notes, message, strlen(message) + 1);
}

int flame_drawing_add(struct flame_drawing *drawing, struct session *session, const char *name)
{
    AUTO(profile) struct profile *profile = NULL;

    if (!drawing->source)
        TRY(flame_source_new(!drawing->is_picture, &drawing->source));
    bool is_old = drawing->source->recordings.count < drawing->old_count;

    drawing->weight = session_options(session)->selection.weight;
    session_part_cores_for(session, drawing->event_name);
    TRY(flame_source_collect(drawing->source, session, &profile));
    if (!session_has_filters(session))
        drawing->advice = advice_when_empty(session);
    drawing->lacks_samples |= omissions_find(session) & ~OMITS_OVERWRITTEN_SAMPLES;
    TRY(flame_source_add(drawing->source, profile, name, is_old));
    return quality_note_to(profile, &(struct notifier){keep_note, .context = drawing});
}

static int refuse_unshared_events(const struct flame_source *source,
                                  const struct summed_event *event)
{
    size_t lacking = 0;

    while (flame_source_sampling(source, lacking, event).is_recorded)
        lacking++;
    return failure(
        ENODATA,
        "%s did not record %s, so there is nothing to compare; record both with the same -e",
        source->recordings.items[lacking].name, event->name);
}

static int pick_event(const struct flame_drawing *drawing, const struct summed_event **event)
{
    const struct flame_source *source = drawing->source;

    if (drawing->event_name)
        TRY(stack_sums_find_event(source->sums, drawing->event_name, event));
    else
        *event = flame_source_first_event(source) ?: stack_sums_first_event(source->sums);
    if (!*event && drawing->needs_samples)
        return failure(ENODATA, "the recording has no samples, so there is nothing to draw");
    if (*event && !(*event)->samples)
        return failure(ENODATA, "the recording has no samples of %s, so there is nothing to draw",
                       (*event)->name);
    if (*event)
        return flame_source_can_draw(source, *event) ? 0 : refuse_unshared_events(source, *event);

    if (drawing->advice)
        notify(drawing->notifier, "the recording has no samples, so the graph is empty; %s",
               drawing->advice);
    else
        notify(drawing->notifier, "no sample matches the selection, so the graph is empty");
    *event = source->sums->events.items;
    return 0;
}

static void note_what_is_left_out(const struct flame_drawing *drawing,
                                  const struct flamegraph_options *options)
{
    const struct flame_source *source = drawing->source;

    for (size_t i = 0; options->event->samples && i < source->recordings.count; i++)
        if (!flame_source_sampling(source, i, options->event).samples)
            notify(drawing->notifier, "%s has no samples of %s", source->recordings.items[i].name,
                   options->event->name);
    if (!drawing->is_picture || drawing->event_name)
        return;
    vec_each(event, &source->sums->events) {
        if (event != options->event && event != options->blocked && !event->is_bookkeeping &&
            flame_source_can_draw(source, event)) {
            notify(drawing->notifier,
                   "drawing only %s; --event picks another, and a page holds all",
                   options->event->name);
            return;
        }
    }
}

int flame_drawing_write(struct flame_drawing *drawing, const struct sink *sink)
{
    /* Those who are sent the graph see no notes. */
    if (drawing->weight)
        text_printf(&drawing->title, ", by %s", drawing->weight);
    text_add(&drawing->title, drawing->lacks_samples ? " (samples are missing)" : "");

    struct flamegraph_options options = {
        .title = text_string(&drawing->title),
        .weight = drawing->weight,
        .offers_other_events = !drawing->event_name,
    };

    TRY(text_status(&drawing->title));
    TRY(text_status(&drawing->notes));
    TRY(flame_source_finish(drawing->source));
    TRY(pick_event(drawing, &options.event));
    if (!drawing->event_name)
        options.blocked = flamegraph_find_blocked_time(drawing->source, options.event);
    note_what_is_left_out(drawing, &options);

    notify_progress(drawing->notifier, "drawing", 0, 0);
    int result = drawing->is_picture ? flamegraph_write_svg(drawing->source, &options, sink)
                                     : flamegraph_write_html(drawing->source, &options, sink);
    notify_progress(drawing->notifier, NULL, 0, 0);
    return result;
}

void flame_drawing_say_notes(const struct flame_drawing *drawing)
{
    for (size_t at = 0; at < drawing->notes.size; at += strlen(drawing->notes.bytes + at) + 1)
        notify(drawing->notifier, "%s", drawing->notes.bytes + at);
}
