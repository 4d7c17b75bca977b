#include "views/live/entries.h"

#include "views/report/table.h"

static bool has_several_events(const struct header *header)
{
    size_t count = 0;

    vec_each(event, &header->events)
        count += !event_is_dummy(*event) && !event_is_later_part(*event);
    return count > 1;
}

int live_write_entries(const struct profile *profile, const struct report_options *options,
                       size_t limit, struct text *output)
{
    CLEANUP(labeler_release) struct labeler labeler = {0};
    CLEANUP(sections_release) struct sections sections = {0};
    struct report_options plain = *options;
    struct layout layout;

    plain.quiet = true;
    TRY(layout_plan(&plain, &layout));
    TRY(labeler_init(&labeler, profile, &layout));
    TRY(sections_divide(profile, plain.grouping, &sections));
    for (size_t i = 0; i < sections.count; i++) {
        struct section *section = sections.items[i];
        if (!section || section->rows.count == 0)
            continue;
        TRY(section_prepare(section, &labeler));
        section->entries.count = MIN(section->entries.count, limit);

        if (has_several_events(session_header(profile->session))) {
            vec_each(member, &section->events) {
                text_add(output, member == section->events.items ? "# " : ", ");
                text_add_name(output, member->event->name);
            }
            text_add_char(output, '\n');
        }
        TRY(print_section(section, &layout, &labeler.frames, output, NULL));
        while (output->size >= 3 && memcmp(output->bytes + output->size - 3, "\n\n\n", 3) == 0)
            output->size--;
    }
    return text_status(output);
}
