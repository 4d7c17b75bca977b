/* The page: its files, with the graphs as JSON. stacks.js describes and reads that data. */
#include "base/map.h"
#include "views/flamegraph/flamegraph.h"
#include "views/flamegraph/graph.h"

static const char page_markup[] = {
#include "embedded/page.html.inc"
};
static const char page_style[] = {
#include "embedded/page.css.inc"
};
/* The first turns on strict mode, and the last uses all the others. */
static const char page_script[] = {
#include "embedded/common.js.inc"

#include "embedded/canvas.js.inc"
#include "embedded/layout.js.inc"
#include "embedded/stacks.js.inc"

#include "embedded/page.js.inc"
};

/* `string` has no control characters. Without a '<', nothing in it can end the script element. */
static void add_json_string(struct text *out, const char *string)
{
    text_add_char(out, '"');
    for (; *string; string++) {
        if (*string == '"' || *string == '\\')
            text_add_char(out, '\\');
        if (*string == '<')
            text_add(out, "\\u003c");
        else
            text_add_char(out, *string);
    }
    text_add_char(out, '"');
}

/* Five bits a character, lowest first; the sixth says that more follow. */
static void add_packed(struct text *out, uint64_t value)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (; value >= 32; value >>= 5)
        text_add_char(out, digits[32 | (value & 31)]);
    text_add_char(out, digits[value]);
}

static void add_labels(struct text *out, const struct flame_graph *graph)
{
    vec_each(label, &graph->labels) {
        text_add(out, label == graph->labels.items ? "[" : ",[");
        add_json_string(out, label->name);
        text_add_char(out, ',');
        add_json_string(out, label->binary);
        text_printf(out, ",%d,\"#%06x\"]", label->kind, label->colour);
    }
}

static int add_stacks(struct text *out, const struct flame_graph *graph, const struct sink *sink)
{
    const struct flame_stack *previous = &(struct flame_stack){0};

    vec_each(stack, &graph->stacks) {
        uint32_t shared = flame_stacks_shared_depth(previous, stack);
        add_packed(out, stack->samples);
        add_packed(out, stack->period);
        add_packed(out, stack->depth);
        add_packed(out, shared);
        for (uint32_t row = shared; row < stack->depth; row++)
            add_packed(out, stack->labels[row]);
        previous = stack;
        TRY(sink_flush_if_large(sink, out));
    }
    return 0;
}

static int add_graph(struct text *out, const struct profile *profile, const struct event *event,
                     const struct event *blocked, const struct sink *sink)
{
    AUTO(flame_graph) struct flame_graph *graph = NULL;
    size_t entry_count = 0;

    TRY(flame_graph_new(profile, event, blocked, &graph));
    vec_each(stack, &graph->stacks)
        entry_count += stack->depth;

    text_add(out, "{\"event\":");
    add_json_string(out, graph->event_name);
    text_printf(out, ",\"countsNanoseconds\":%s,\"hasCallers\":%s",
                graph->counts_nanoseconds ? "true" : "false",
                graph->has_callers ? "true" : "false");
    text_printf(out, ",\"stackCount\":%zu,\"entryCount\":%zu,\n\"labels\":[", graph->stacks.count,
                entry_count);
    add_labels(out, graph);
    text_add(out, "],\n\"stacks\":\"");
    TRY(add_stacks(out, graph, sink));
    text_add(out, "\"}");
    return 0;
}

static int add_other_graphs(struct text *out, const struct profile *profile,
                            const struct event *first, const struct sink *sink)
{
    CLEANUP(map_release) struct map added = {0};

    vec_each(row, &profile->rows) {
        if (row->event == first || map_get(&added, row->event->index))
            continue;
        TRY(map_put(&added, row->event->index, true));
        text_add(out, ",\n");
        TRY(add_graph(out, profile, row->event, NULL, sink));
    }
    return 0;
}

static int add_data(struct text *out, const struct profile *profile,
                    const struct flamegraph_options *options, const struct sink *sink)
{
    enum label_kind count = label_kind_count(profile);
    AUTO_TEXT struct text title = {0};

    text_add_name(&title, options->title);
    text_add(out, "{\"title\":");
    add_json_string(out, text_string(&title));
    text_add(out, ",\"kinds\":[");
    for (enum label_kind kind = 0; kind < count; kind++)
        text_printf(out, "%s[\"%s\",\"#%06x\"]", kind ? "," : "", label_kind_name(kind),
                    label_kind_colour(kind));
    text_add(out, "],\"graphs\":[\n");
    TRY(add_graph(out, profile, options->event, options->blocked, sink));
    if (options->offers_other_events)
        TRY(add_other_graphs(out, profile, options->blocked ? NULL : options->event, sink));
    text_add(out, "]}");
    return text_status(&title);
}

int flamegraph_write_html(const struct profile *profile, const struct flamegraph_options *options,
                          const struct sink *sink)
{
    AUTO_TEXT struct text out = {0};

    text_add_bytes(&out, page_markup, sizeof(page_markup));
    text_add(&out, "<style>\n");
    text_add_bytes(&out, page_style, sizeof(page_style));
    text_add(&out, "</style>\n<script id=\"data\" type=\"application/json\">");
    TRY(add_data(&out, profile, options, sink));
    text_add(&out, "</script>\n<script>\n");
    text_add_bytes(&out, page_script, sizeof(page_script));
    text_add(&out, "</script>\n</body>\n</html>\n");
    return sink_flush(sink, &out);
}
