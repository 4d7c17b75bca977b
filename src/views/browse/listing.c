#include "views/browse/listing.h"

#include "views/report/chosen.h"
#include "views/report/order.h"
#include "views/report/sections.h"

void listing_free(struct listing *listing)
{
    if (listing->section)
        section_free(listing->section);
    if (listing->labeler.profile)
        labeler_release(&listing->labeler);
    if (listing->frames)
        frame_table_free(listing->frames);
    vec_release(&listing->sections);
    free(listing->in_focus);
    free(listing);
}

static int choose_section(struct listing *listing, const struct profile *profile, size_t wanted)
{
    CLEANUP(sections_release) struct sections sections = {0};

    TRY(sections_divide(profile, listing->options.grouping, &sections));
    for (size_t i = 0; i < sections.count; i++) {
        if (!sections.items[i] || (i != wanted && sections.items[i]->rows.count == 0))
            continue;
        if (i == wanted)
            listing->section_number = listing->sections.count;
        TRY(vec_push(&listing->sections, i));
    }
    if (sections.count == 0 || !sections.items[0])
        return failure(ENODATA, "the recording has no events");
    if (listing->sections.count == 0)
        TRY(vec_push(&listing->sections, 0));
    listing->section = TAKE(sections.items[listing->sections.items[listing->section_number]]);
    return 0;
}

static size_t member_of(const struct section *section, const struct event *event)
{
    size_t member = 0;
    while (section->events.items[member].event != event)
        member++;
    return member;
}

/* Then a binary's callers have entries of their own, whose children must keep all their rows. */
static bool lists_callers_by_binary(const struct listing *listing)
{
    return listing->options.children && listing->layout.details & (DETAIL_BINARY | DETAIL_FUNCTION);
}

static void drop_rows(struct listing *listing, const struct focus *focus)
{
    struct section *section = listing->section;
    bool by_callers = lists_callers_by_binary(listing);
    size_t kept = 0;

    vec_each(each, &section->rows) {
        const struct profile_row *row = *each;
        if (focus_keeps(focus, listing->frames->session, row, by_callers))
            section->rows.items[kept++] = row;
        else if (!listing->options.is_relative)
            weight_add(&section->events.items[member_of(section, row->event)].total,
                       (struct weight){row->period, row->samples});
    }
    section->rows.count = kept;
}

static bool is_in_focus(const struct listing *listing, const struct focus *focus,
                        const struct entry *entry)
{
    const struct site_key *site = &entry->key.site->key;

    if (focus->only_kernel && site->level && site->level != 'k')
        return false;
    return !focus->binary || !lists_callers_by_binary(listing) ||
           strcmp(site->binary ?: "[unknown]", focus->binary) == 0;
}

static void drop_entries(struct listing *listing, const struct focus *focus)
{
    struct section *section = listing->section;
    size_t kept = 0;

    vec_each(entry, &section->entries)
        if (is_in_focus(listing, focus, *entry))
            section->entries.items[kept++] = *entry;
    section->entries.count = kept;
}

static int sum_rows_in_focus(struct listing *listing)
{
    const struct section *section = listing->section;

    listing->in_focus = mem_zeroed(section->events.count, sizeof(*listing->in_focus));
    if (!listing->in_focus)
        return -ENOMEM;
    vec_each(row, &section->rows)
        weight_add(&listing->in_focus[member_of(section, (*row)->event)],
                   (struct weight){(*row)->period, (*row)->samples});
    return 0;
}

int listing_new(const struct profile *profile, const struct listing_request *request,
                struct listing **listing)
{
    AUTO(listing) struct listing *made = mem_new(struct listing);
    AUTO_TEXT struct text unused_heading = {0};
    if (!made)
        return -ENOMEM;

    made->options = *request->options;
    TRY(layout_plan(&made->options, &made->layout));
    TRY(frame_table_new(profile->session, made->layout.details, &made->options, &made->frames));
    TRY(labeler_init(&made->labeler, profile, &made->layout, made->frames));
    TRY(choose_section(made, profile, request->section));
    TRY(chosen_hide_columns(profile->session, &made->layout, &unused_heading));

    drop_rows(made, request->focus);
    TRY(section_sum(made->section, &made->labeler));
    TRY(sum_rows_in_focus(made));
    if (request->knows_mismatched && !made->options.is_relative)
        section_add_mismatched(profile->session, &made->options, made->section);
    drop_entries(made, request->focus);
    TRY(order_entries(&made->layout, made->section, session_workers(profile->session)));
    made->table = table_measure(&made->layout, made->section);
    *listing = TAKE(made);
    return 0;
}

static struct line_subject subject_at(const struct listing *listing, const struct task *task,
                                      const struct site_key *site)
{
    unsigned details = listing->layout.details;
    struct line_subject subject = {
        .binary = site->binary ?: (details & DETAIL_BINARY ? "[unknown]" : NULL),
        .function = site->function,
        .address = site->address,
        .is_inlined = site->inlined,
    };

    if (details & DETAIL_THREAD)
        subject.thread = (struct thread_choice){BY_TID, task->tid, task->thread_name};
    else if (details & DETAIL_PROCESS)
        subject.thread = (struct thread_choice){BY_PID, task->pid, task->process_name};
    else if (details & DETAIL_COMM)
        subject.thread = (struct thread_choice){BY_NAME, -1, task->comm};
    return subject;
}

struct line_subject listing_entry_subject(const struct listing *listing, const struct entry *entry)
{
    return subject_at(listing, entry->key.task, &entry->key.site->key);
}

struct line_subject listing_step_subject(const struct listing *listing, const struct entry *entry,
                                         const struct step *step)
{
    const struct intern_table *frames = &listing->frames->frames;
    const struct report_frame *frame = intern_at(frames, 0);

    for (uint32_t id = 1; frame->step != step; id++)
        frame = intern_at(frames, id);

    struct line_subject subject = subject_at(listing, entry->key.task, &frame->site->key);
    if (!(listing->layout.details & DETAIL_FUNCTION))
        subject.function = step->label;
    return subject;
}
