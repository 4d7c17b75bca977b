#include "record/describe/describe.h"

#include "format/encode.h"
#include "record/sample_fields.h"
#include "record/sampling.h"

static int describe_groups(const struct event_specs *specs, struct header *header)
{
    AUTO_TEXT struct text section = {0};
    uint32_t count = 0;

    encode_u32(&section, count);
    for (size_t leader = 0, size; leader < specs->list.count; leader += size) {
        const char *name = specs->list.items[leader].group_name;
        if ((size = event_specs_group_size(specs, leader)) == 1 ||
            specs->list.items[leader].is_trigger)
            continue;
        encode_string(&section, name ? name : "{anon_group}");
        encode_u32(&section, leader);
        encode_u32(&section, size);
        count++;
    }
    TRY(text_status(&section));
    memcpy(section.bytes, &count, sizeof(count));
    return count ? store_feature(header, FEATURE_GROUP_DESC, &section) : 0;
}

int describe_events(struct header *header, const struct event_specs *specs,
                    const struct counters *counters)
{
    vec_each(spec, &specs->list) {
        struct event_spec shown = *spec;
        struct event *event;

        if (spec->is_trigger || spec->is_stand_in)
            break;
        side_band_event_reunite(specs, &shown, header->events.count);
        TRY(header_add_event(header, &shown.attr, shown.attr.size, &event));
        TRY(event_set_name(event, spec->name));
    }
    vec_each(counter, &counters->list) {
        const struct event_spec *spec = &specs->list.items[counter->event];
        /* A trigger is no event of the file, but the kernel may report a loss under its id. */
        size_t event = spec->is_stand_in  ? side_band_event_principal(specs, spec)
                       : spec->is_trigger ? 0
                                          : counter->event;
        if (counter->fd >= 0)
            TRY(header_add_id(header, header->events.items[event], counter->id));
    }
    TRY(describe_groups(specs, header));
    return tracing_data_store(specs, header);
}

int describe_recording(struct header *header, char *const *command_line)
{
    AUTO_TEXT struct text section = {0};

    encode_event_descriptions(&section, header);
    TRY(store_feature(header, FEATURE_EVENT_DESC, &section));
    if (command_line)
        encode_command_line(&section, command_line);
    TRY(store_feature(header, FEATURE_CMDLINE, &section));
    TRY(sample_fields_describe(header));
    return host_describe(header);
}
