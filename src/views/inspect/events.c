#include "format/attr_text.h"
#include "profile/trace_printer.h"
#include "views/inspect/inspect.h"

static void add_group(const struct header *header, const struct event *leader, struct text *text)
{
    size_t end = leader->index + 1;

    while (end < header->events.count && header->events.items[end]->leader == leader->index)
        end++;
    bool is_group = end > leader->index + 1;
    for (size_t i = leader->index; i < end; i++) {
        text_add(text, i > leader->index ? "," : is_group ? "{" : "");
        text_add_name(text, header->events.items[i]->name);
    }
    text_add(text, is_group ? "}" : "");
}

static int add_event(const struct event *event, const struct event_list_options *options,
                     struct trace_printer *traces, struct text *text)
{
    text_add_name(text, event->name);
    if (options->with_attrs) {
        text_add(text, ": ");
        attr_describe(event, ": ", options->shows_zero_config, text);
    } else if (options->with_rates) {
        text_add(text, event->attr.freq ? ": sample_freq=" : ": sample_period=");
        text_add_unsigned(text, event->attr.sample_period, 0);
    }
    if (!options->with_trace_fields)
        return 0;

    text_add(text, options->with_attrs || options->with_rates ? ", " : ": ");
    text_add(text,
             event->attr.type == PERF_TYPE_TRACEPOINT ? "trace_fields: " : "(not a tracepoint)");
    TRY(trace_printer_add_event(traces, event));
    trace_list_fields(traces, event, text);
    return 0;
}

int inspect_events(const struct session *session, const struct event_list_options *options,
                   const struct sink *sink)
{
    const struct header *header = session_header(session);
    AUTO(trace_printer) struct trace_printer *traces = NULL;
    AUTO_TEXT struct text text = {0};

    TRY(trace_printer_new(session, &traces));
    vec_each(event, &header->events) {
        if (!options->in_groups)
            TRY(add_event(*event, options, traces, &text));
        else if ((*event)->leader == (*event)->index)
            add_group(header, *event, &text);
        else
            continue;
        text_add_char(&text, '\n');
    }
    return sink_flush(sink, &text);
}
