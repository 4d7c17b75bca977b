/* Deals a profile's rows out to a section for each event or group. */
#include "views/report/hierarchy.h"

void sections_release(struct sections *sections)
{
    for (size_t i = 0; i < sections->count; i++)
        if (sections->items[i])
            section_free(sections->items[i]);
    free(sections->items);
}

/* As in perf, an event that is there only to lead mem-loads makes no group. */
static uint32_t section_index(const struct header *header, const struct event *event,
                              enum report_grouping grouping)
{
    if (grouping == GROUP_ALL)
        return 0;
    while (grouping != GROUP_NONE && event->leader != event->index &&
           !strstr(header->events.items[event->leader]->name, "mem-loads-aux"))
        event = header->events.items[event->leader]->shown;
    return event->index;
}

int sections_divide(const struct profile *profile, enum report_grouping grouping,
                    struct sections *sections)
{
    const struct header *header = session_header(profile->session);

    sections->items = TRY_MEMORY(mem_zeroed(header->events.count, sizeof(*sections->items)));
    sections->count = header->events.count;

    vec_each(event, &header->events) {
        if (event_is_later_part(*event))
            continue;
        struct section **section = &sections->items[section_index(header, *event, grouping)];
        if (!*section) {
            *section = TRY_MEMORY(mem_new(struct section));
            intern_init(&(*section)->tasks, 0);
        }
        TRY(vec_push(&(*section)->events, (struct section_event){.event = (*event)->shown}));
    }
    vec_each(row, &profile->rows) {
        struct section *section = sections->items[section_index(header, row->event, grouping)];
        TRY(vec_push(&section->rows, row));
        if (profile->traits & TRAIT_PARALLELISM)
            section_member_of(section, row)->latency +=
                row->period / profile_parallelism(profile, row);
    }
    return 0;
}

int section_drop_empty_events(struct section *section, const struct session *session)
{
    AUTO_FREE bool *has_rows = TRY_MEMORY(mem_zeroed(section->events.count, sizeof(*has_rows)));
    size_t kept = 1;

    for (size_t i = 0; section->events.count > 1 && i < section->rows.count; i++)
        has_rows[section_member_of(section, section->rows.items[i]) - section->events.items] = true;
    for (size_t i = 1; i < section->events.count; i++)
        if (has_rows[i] || session_mismatched(session, section->events.items[i].event).samples)
            section->events.items[kept++] = section->events.items[i];
    section->events.count = kept;
    return 0;
}

void section_add_name(const struct section *section, const struct header *header, struct text *text)
{
    const struct event *first = section->events.items[0].event;
    bool is_group =
        section->events.count > 1 && vec_last(&section->events)->event->leader == first->index;

    if (is_group) {
        text_add_name(text, header_group_name(header, first));
        text_add(text, " { ");
    }
    vec_each(member, &section->events) {
        text_add(text, member->event == first ? "" : ", ");
        text_add_name(text, member->event->name);
    }
    text_add(text, is_group ? " }" : "");
}

/* A tracepoint can have an entry for nearly every sample, so each is made in one piece. */
struct trace_entry {
    struct entry entry;
    struct entry_sums sums;
    struct entry_task task;
    const struct label *labels[1];
    struct label label;
};

static bool has_only_trace(const struct section *section, const struct layout *layout)
{
    return layout->traits == TRAIT_TRACE && layout->labelled.count == 1 && !layout->details &&
           section->events.count == 1 && !layout->options->children &&
           layout->options->graph.shape == GRAPH_NONE;
}

static int add_trace_entry(struct section *section, const char *text, struct entry **entry)
{
    static struct site nowhere;
    struct trace_entry *made =
        TRY_MEMORY(arena_new(&section->parts.items->entries, struct trace_entry));

    made->label = (struct label){text, .width = intern_key_size(text)};
    made->labels[0] = &made->label;
    made->task.labels = made->labels;
    made->entry = (struct entry){&made->sums, .key = {&made->task, &nowhere}};
    *entry = &made->entry;
    return vec_push(&section->entries, *entry);
}

/* The profile has already told the texts apart, so it takes no search to find a row's entry. */
static int sum_by_trace(struct section *section, const struct profile *profile)
{
    AUTO_FREE struct entry **by_id =
        TRY_MEMORY(mem_zeroed(intern_count(&profile->strings), sizeof(*by_id)));

    TRY(vec_push(&section->parts, (struct section_part){0}));
    vec_each(each, &section->rows) {
        const struct profile_row *row = *each;
        uint32_t id = (uint32_t)profile_trait(profile, row, TRAIT_TRACE);
        unsigned mode = row->location->key.cpumode;

        if (!by_id[id])
            TRY(add_trace_entry(section, intern_at(&profile->strings, id), &by_id[id]));
        struct entry_sums *sums = by_id[id]->sums;
        weight_add(&section->events.items->total, row_weight(row));
        weight_add(&sums->self, row_weight(row));
        sums->with_children += row->period;
        sums->in_kernel += mode == PERF_RECORD_MISC_KERNEL ? row->period : 0;
        sums->in_user += mode == PERF_RECORD_MISC_USER ? row->period : 0;
    }
    return 0;
}

static void keep_named_entries(struct section *section, const struct report_options *options)
{
    size_t kept = 0;

    vec_each(entry, &section->entries) {
        const char *function = (*entry)->key.site->key.function;
        bool is_kept = function && strstr(function, options->name_part);

        for (size_t i = 0; !is_kept && options->is_relative && i < section->events.count; i++) {
            struct section_event *member = &section->events.items[i];
            member->total.period -= (*entry)->sums[i].self.period;
            member->latency -= (*entry)->sums[i].latency;
        }
        if (is_kept)
            section->entries.items[kept++] = *entry;
    }
    section->entries.count = kept;
}

int section_prepare(struct section *section, struct labeler *labeler)
{
    const struct session *session = labeler->profile->session;
    const struct layout *layout = labeler->layout;
    const struct report_options *options = layout->options;

    TRY(has_only_trace(section, layout) ? sum_by_trace(section, labeler->profile)
                                        : section_sum(section, labeler));
    source_totals_name(&section->shares);
    if (options->name_part)
        keep_named_entries(section, options);
    /* Absolute percentages also count the samples that the selection hid. */
    for (size_t i = 0; !options->is_relative && i < section->events.count; i++) {
        struct section_event *member = &section->events.items[i];
        struct sample_sum sum = session_mismatched(session, member->event);
        struct weight more = {options->by_memory ? sum.weight : sum.period, sum.samples};
        if (options->branches == BRANCHES_COUNTED)
            more = (struct weight){sum.branches, sum.branches};
        weight_add(&member->total, more);
        member->latency += sum.latency;
    }
    return options->is_hierarchy
               ? hierarchy_arrange(layout, section)
               : order_entries(layout, section, labeler, session_workers(session));
}
