#include "views/browse/listing.h"

void listing_free(struct listing *listing)
{
    if (listing->section)
        section_free(listing->section);
    labeler_release(&listing->labeler);
    vec_release(&listing->sections);
    vec_release(&listing->rows);
    vec_release(&listing->entries);
    free(listing->totals);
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

/* Where entries tell their binary or level, hiding some leaves the sums of the others right. */
static struct focus summed_part(unsigned details, struct focus focus)
{
    if (details & (DETAIL_BINARY | DETAIL_FUNCTION))
        focus.binary = NULL;
    if (details & DETAIL_FUNCTION)
        focus.only_kernel = false;
    return focus;
}

static uint64_t focus_id(struct focus focus)
{
    const char *names[] = {focus.thread.name ?: "", focus.binary ?: ""};
    const uint64_t parts[] = {focus.thread.match, (uint64_t)focus.thread.id, focus.only_kernel,
                              hash_bytes(names[0], strlen(names[0])),
                              hash_bytes(names[1], strlen(names[1]))};

    return hash_bytes(parts, sizeof(parts));
}

bool listing_serves(const struct listing *listing, const struct listing_request *request)
{
    return request->section == listing->sections.items[listing->section_number] &&
           listing->summed_id == focus_id(summed_part(listing->layout.details, *request->focus));
}

static void add_row(const struct section *section, const struct profile_row *row,
                    struct weight *sums)
{
    weight_add(&sums[section_member_of(section, row) - section->events.items], row_weight(row));
}

static int sum(struct listing *listing, const struct focus *focus)
{
    struct section *section = listing->section;
    struct focus summed = summed_part(listing->layout.details, *focus);
    size_t kept = 0;

    listing->summed_id = focus_id(summed);
    vec_each(row, &section->rows) {
        if (focus_keeps(&summed, *row))
            section->rows.items[kept++] = *row;
        else
            add_row(section, *row, listing->totals);
    }
    section->rows.count = kept;

    TRY(section_prepare(section, &listing->labeler));
    for (size_t i = 0; i < section->events.count; i++)
        weight_add(&listing->totals[i], section->events.items[i].total);
    return 0;
}

int listing_new(const struct profile *profile, const struct listing_request *request,
                struct listing **listing)
{
    AUTO(listing) struct listing *made = TRY_MEMORY(mem_new(struct listing));

    made->options = *request->options;
    TRY(layout_plan(&made->options, &made->layout));
    TRY(labeler_init(&made->labeler, profile, &made->layout));
    TRY(choose_section(made, profile, request->section));
    TRY(layout_hide_chosen(&made->layout, profile->session, NULL));

    made->totals = TRY_MEMORY(mem_zeroed(made->section->events.count, sizeof(*made->totals)));
    made->in_focus = TRY_MEMORY(mem_zeroed(made->section->events.count, sizeof(*made->in_focus)));
    TRY(sum(made, request->focus));
    TRY(table_measure(&made->layout, made->section, 1, &made->table));
    *listing = TAKE(made);
    return 0;
}

/* With children, a binary's entries count the rows that only pass through it. */
static int choose_rows(struct listing *listing, const struct focus *focus)
{
    const struct section *section = listing->section;
    AUTO_FREE bool *in_binary = NULL;

    if (focus->binary && listing->options.children)
        TRY(locations_in_binary(listing->labeler.frames.session, focus->binary, &in_binary));
    listing->rows.count = 0;
    memset(listing->in_focus, 0, section->events.count * sizeof(*listing->in_focus));
    vec_each(each, &section->rows) {
        const struct profile_row *row = *each;
        bool is_kept = focus_keeps(focus, row);

        for (uint32_t i = 0; in_binary && !is_kept && i < row->depth; i++)
            is_kept = in_binary[row->stack[i]];
        if (!is_kept)
            continue;
        TRY(vec_push(&listing->rows, row));
        add_row(section, row, listing->in_focus);
    }
    return 0;
}

static bool is_in_focus(const struct listing *listing, const struct focus *focus,
                        const struct entry *entry)
{
    const struct site_key *site = &entry->key.site->key;

    if (focus->only_kernel && site->level && site->level != 'k')
        return false;
    return !focus->binary || !(listing->layout.details & (DETAIL_BINARY | DETAIL_FUNCTION)) ||
           strcmp(site->binary ?: "[unknown]", focus->binary) == 0;
}

int listing_narrow(struct listing *listing, const struct listing_request *request)
{
    struct section *section = listing->section;

    listing->options.percent_limit = request->options->percent_limit;
    listing->options.graph.threshold = request->options->graph.threshold;
    TRY(choose_rows(listing, request->focus));
    for (size_t i = 0; i < section->events.count; i++)
        section->events.items[i].total =
            request->is_relative ? listing->in_focus[i] : listing->totals[i];

    listing->entries.count = 0;
    vec_each(entry, &section->entries)
        if (is_in_focus(listing, request->focus, *entry))
            TRY(vec_push(&listing->entries, *entry));
    return 0;
}

struct line_subject listing_subject(const struct listing *listing, const struct entry *entry,
                                    const struct graph_node *node)
{
    const struct site *at =
        node ? intern_at(&listing->labeler.frames.sites, node->site) : entry->key.site;
    const struct site_key *site = &at->key;
    const struct entry_task *task = entry->key.task;
    unsigned details = listing->layout.details;
    struct line_subject subject = {
        .binary = site->binary ?: (details & DETAIL_BINARY ? "[unknown]" : NULL),
        .function = node && !(details & DETAIL_FUNCTION) ? node->step->label : site->function,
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
