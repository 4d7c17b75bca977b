#include "views/report/sections.h"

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

    sections->items = mem_zeroed(header->events.count, sizeof(*sections->items));
    if (!sections->items)
        return -ENOMEM;
    sections->count = header->events.count;

    vec_each(event, &header->events) {
        if (event_is_later_part(*event))
            continue;
        struct section **section = &sections->items[section_index(header, *event, grouping)];
        if (!*section)
            TRY(section_new(section));
        TRY(vec_push(&(*section)->events, (struct section_event){.event = (*event)->shown}));
    }
    vec_each(row, &profile->rows) {
        struct section *section = sections->items[section_index(header, row->event, grouping)];
        TRY(vec_push(&section->rows, row));
    }
    return 0;
}

void section_add_mismatched(const struct session *session, const struct report_options *options,
                            struct section *section)
{
    vec_each(member, &section->events) {
        struct sample_sum sum = session_mismatched(session, member->event);
        struct weight more = {options->by_memory ? sum.weight : sum.period, sum.samples};
        if (options->branches == BRANCHES_COUNTED)
            more = (struct weight){sum.branches, sum.branches};
        weight_add(&member->total, more);
    }
}
