#include "views/flamegraph/drawing.h"

#include "format/reader.h"
#include "session/hindsight.h"
#include "views/advice.h"
#include "views/flamegraph/graph.h"
#include "views/omissions.h"

void flame_drawing_release(struct flame_drawing *drawing)
{
    flame_doubts_release(&drawing->doubts);
    text_release(&drawing->title);
    vec_release(&drawing->times);
    flame_source_release(&drawing->source);
}

const struct notifier *flame_drawing_begin(struct flame_drawing *drawing, const char *name)
{
    drawing->name = name;
    return flame_doubts_listen(&drawing->doubts, drawing->notifier,
                               drawing->has_several ? name : NULL);
}

/* The page repeats these in the flags that it offers for `perk report`. */
static int keep_selection(struct flame_drawing *drawing, const struct session *session)
{
    const struct range_list *times = session_chosen_times(session);

    drawing->selection = session_options(session)->selection;
    drawing->hides_flags =
        session_options(session)->plugins.count || strstr(drawing->selection.symbols ?: "", "0x");
    if (times && !drawing->source.recordings.count)
        vec_each(range, &times->ranges)
            TRY(vec_push(&drawing->times, *range));
    return 0;
}

int flame_drawing_add(struct flame_drawing *drawing, struct session *session)
{
    AUTO(profile) struct profile *profile = NULL;
    bool is_old = drawing->source.recordings.count < drawing->old_count;

    drawing->doubts.path = session_reader(session)->name;
    drawing->source.has_times = !drawing->is_picture;
    drawing->weight = session_options(session)->selection.weight;
    drawing->content.hides_idle = session_options(session)->selection.hides_idle;
    session_part_cores_for(session, drawing->event_name);
    struct profile_options wanted = {
        .stacks = true, .lines = !drawing->is_picture, .times = !drawing->is_picture};
    wanted.finds_idle = !drawing->is_picture && header_has_waits(session_header(session));
    TRY(profile_collect(session, &wanted, &profile));
    if (!session_has_filters(session))
        drawing->advice = advice_when_empty(session);

    drawing->lacks_samples |= omissions_find(session) & ~OMITS_OVERWRITTEN_SAMPLES;
    TRY(keep_selection(drawing, session));
    TRY(flame_source_add(&drawing->source, profile, drawing->name, is_old));
    if (drawing->code)
        TRY(flame_code_add(&drawing->source, profile, drawing->code));
    return flame_doubts_finish(&drawing->doubts, profile);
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

/* One that can be drawn comes before one that merely has samples. NULL if there is neither. */
static const struct summed_event *first_event(const struct flame_source *source)
{
    const struct summed_event *first = stack_sums_first_event(source->sums);

    if (first && first->has_all_operations)
        return first;
    vec_each(event, &source->sums->events)
        if (!event->is_bookkeeping && flame_source_can_draw(source, event))
            return event;
    return first;
}

static int pick_event(const struct flame_drawing *drawing, const struct summed_event **event)
{
    const struct flame_source *source = &drawing->source;

    if (drawing->event_name)
        TRY(stack_sums_find_event(source->sums, drawing->event_name, event));
    else
        *event = first_event(source);
    if (!*event && drawing->needs_samples)
        return failure(ENODATA, "the recording has no samples, so there is nothing to draw");
    if (*event && !(*event)->samples)
        return failure(ENODATA, "the recording has no samples of %s, so there is nothing to draw",
                       (*event)->name);
    if (*event)
        return flame_source_can_draw(source, *event) ? 0 : refuse_unshared_events(source, *event);

    if (drawing->advice)
        notify(&drawing->doubts.listener, "the recording has no samples, so the graph is empty; %s",
               drawing->advice);
    else
        notify(&drawing->doubts.listener, "no sample matches the selection, so the graph is empty");
    *event = source->sums->events.items;
    return 0;
}

static void note_what_is_left_out(const struct flame_drawing *drawing)
{
    const struct flame_source *source = &drawing->source;

    for (size_t i = 0; drawing->content.event->samples && i < source->recordings.count; i++)
        if (!flame_source_sampling(source, i, drawing->content.event).samples)
            notify(&drawing->doubts.listener, "%s has no samples of %s",
                   source->recordings.items[i].name, drawing->content.event->name);
    if (!drawing->is_picture || drawing->event_name)
        return;
    vec_each(event, &source->sums->events) {
        if (!flame_content_has(source, drawing->content, event) && !event->is_bookkeeping &&
            flame_source_can_draw(source, event)) {
            notify(&drawing->doubts.listener,
                   "drawing only %s; --event picks another, and a page holds all",
                   drawing->content.event->name);
            return;
        }
    }
}

int flame_drawing_write(struct flame_drawing *drawing, const struct sink *sink)
{
    /* A picture has no room for notes. */
    if (drawing->weight)
        text_printf(&drawing->title, ", by %s", drawing->weight);
    text_add(&drawing->title, drawing->lacks_samples ? " (samples are missing)" : "");
    TRY(text_status(&drawing->title));
    flame_doubts_listen(&drawing->doubts, drawing->notifier, NULL);
    TRY(flame_source_finish(&drawing->source));
    TRY(pick_event(drawing, &drawing->content.event));
    if (!drawing->event_name)
        drawing->content.adds_waits =
            flame_source_can_add_waits(&drawing->source, drawing->content.event);
    note_what_is_left_out(drawing);
    if (drawing->doubts.has_failed)
        return out_of_memory();

    notify_progress(drawing->notifier, "drawing", 0, 0);
    int result = drawing->is_picture ? flamegraph_write_svg(drawing, sink)
                                     : flamegraph_write_html(drawing, sink);
    notify_progress(drawing->notifier, NULL, 0, 0);
    return result;
}
