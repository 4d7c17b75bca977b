#include "views/script/script.h"

#include "format/record_text.h"
#include "format/synthetic.h"
#include "views/inspect/dump.h"
#include "views/script/flow_fields.h"

struct script {
    struct view view;
    struct session *session;
    const struct script_options *options;
    VEC(struct plan) plans; /* by event index */
    size_t name_width;
    size_t measured_events;
    struct script_worker *workers;
    struct trace_printer *traces;
    struct dump dump;
};

static void script_free(struct script *script)
{
    vec_each(plan, &script->plans)
        text_release(&plan->event_label);
    vec_release(&script->plans);
    for (unsigned i = 0; script->workers && i < session_workers(script->session); i++) {
        struct script_worker *worker = &script->workers[i];
        for (size_t padded = 0; padded < COUNT_OF(worker->comms); padded++)
            rendered_cache_release(&worker->comms[padded]);
        vec_each(cache, &worker->places)
            rendered_cache_release(&cache->rendered);
        vec_release(&worker->places);
    }
    free(script->workers);
    if (script->traces)
        trace_printer_free(script->traces);
    dump_release(&script->dump);
    free(script);
}
DEFINE_AUTO(script)

/* Only the innermost frames are apt to miss the cache. */
static void prefetch_places(const struct line *line, bool contents)
{
    enum {
        INNERMOST = 3
    };
    const struct delivery *delivery = line->delivery;
    const struct plan *plan = line->plan;
    const struct rendered_cache *cache = &line->worker->places.items[plan->place_style].rendered;

    if (!plan->with_stacks)
        rendered_prefetch(cache, delivery->ip.location_id, contents);
    for (size_t i = 0; plan->with_stacks && i < MIN(delivery->stack.depth, INNERMOST); i++)
        rendered_prefetch(cache, delivery->stack.frames[i].location_id, contents);
}

static int print_line(const struct line *line)
{
    if (UNLIKELY(!line->plan->fields))
        return 0;
    for (field_printer *const *print = line->plan->printers; *print; print++)
        TRY((*print)(line));
    text_add_char(line->output, '\n');
    return 0;
}

/* A kernel record starts like a sample of its event, up to the time. */
static int print_record(const struct line *line)
{
    const struct record *record = line->delivery->sample.record;
    field_printer *last = NULL;

    for (unsigned field = 0; field <= FIELD_TIME && record->type < RECORD_FIRST_TOOL_TYPE;
         field++) {
        if (line->plan->fields >> field & 1 && field_table[field].print != last) {
            last = field_table[field].print;
            TRY(last(line));
        }
    }
    record_describe(record, line->output);
    return 0;
}

static int print_sample_or_record(struct script *script, const struct line *line)
{
    if (script->options->dumps)
        TRY(dump_print(&script->dump, line->delivery, line->output));
    if (line->delivery->form != ITEM_OTHER_RECORD)
        return print_line(line);

    uint32_t type = line->delivery->sample.record->type;
    if (type == RECORD_AUXTRACE_ERROR)
        print_trace_error(line->delivery->sample.record, line->output);
    return type < RECORD_TYPE_LIMIT && script->options->shows_records[type] ? print_record(line)
                                                                            : 0;
}

static int remember_offset(struct view *view, const struct record *record, uint64_t offset)
{
    return dump_remember(&CONTAINER_OF(view, struct script, view)->dump, record, offset);
}

static int print_group(struct view *view, const struct delivery_group *group)
{
    struct script *script = CONTAINER_OF(view, struct script, view);
    struct line lines[GROUP_SIZE];

    for (size_t i = 0; i < group->count; i++) {
        const struct delivery *delivery = &group->items[i];
        lines[i] = (struct line){delivery, &script->plans.items[delivery->sample.event->index],
                                 &script->workers[group->worker], group->output};
        prefetch_places(&lines[i], false);
    }
    for (size_t i = 0; i < group->count; i++)
        prefetch_places(&lines[i], true);
    for (size_t i = 0; i < group->count; i++)
        TRY(view->needs_records || group->items[i].form == ITEM_OTHER_RECORD
                ? print_sample_or_record(script, &lines[i])
                : print_line(&lines[i]));
    return 0;
}

/* Events that print addresses the same way share what has been rendered. */
static int find_place_style(struct script *script, struct place_style style, size_t *index)
{
    const struct script_worker *first = &script->workers[0];

    for (*index = 0; *index < first->places.count; ++*index) {
        const struct place_style *known = &first->places.items[*index].style;
        if (known->fields == style.fields && known->in_stack == style.in_stack &&
            known->inlines == style.inlines)
            return 0;
    }
    for (unsigned i = 0; i < session_workers(script->session); i++)
        TRY(vec_push(&script->workers[i].places, (struct place_cache){.style = style}));
    return 0;
}

/* Names are aligned, so a longer one that comes late changes the labels of all. */
static int label_events(struct script *script)
{
    const struct header *header = session_header(script->session);
    size_t first = script->plans.count - 1;

    for (; script->measured_events < header->events.count; script->measured_events++) {
        size_t length = strlen(header->events.items[script->measured_events]->name);
        first = length > script->name_width ? 0 : first;
        script->name_width = MAX(script->name_width, length);
    }
    for (size_t i = first; i < script->plans.count; i++) {
        const char *name = header->events.items[i]->name;
        struct text *label = &script->plans.items[i].event_label;

        label->size = 0;
        text_add_repeated(label, ' ', script->name_width - MIN(strlen(name), script->name_width));
        text_add_name(label, name);
        text_add(label, ": ");
        TRY(text_status(label));
    }
    return 0;
}

static int plan_event(struct view *view, const struct event *event)
{
    struct script *script = CONTAINER_OF(view, struct script, view);
    const struct script_options *options = script->options;
    bool has_stacks = event_samples(event, PERF_SAMPLE_CALLCHAIN) && !options->hides_stacks;

    bool is_branch = event_is_branch_trace(event);

    TRY(vec_push(&script->plans, (struct plan){.nanoseconds = options->nanoseconds}));
    struct plan *plan = vec_last(&script->plans);
    TRY(field_selection_for_event(&options->fields, event, has_stacks, &plan->fields));
    plan->with_stacks = has_stacks && plan->fields & FIELD(IP);
    view->needs_stacks |= plan->with_stacks;
    view->needs_ips |= !plan->with_stacks && plan->fields & FIELD(IP);

    for (size_t field = 0, count = 0; field < FIELD_COUNT; field++) {
        field_printer *print = field_table[field].print;
        if (plan->fields >> field & 1 && print && (!count || plan->printers[count - 1] != print) &&
            !(is_branch && field == FIELD_ADDR))
            plan->printers[count++] = print;
        if (is_branch && field == FIELD_SRCLINE && plan->fields & FIELD(ADDR))
            plan->printers[count++] = print_branch_target;
    }
    plan->traces = script->traces;
    if (plan->fields & FIELD(TRACE))
        TRY(trace_printer_add_event(script->traces, event));
    TRY(label_events(script));

    struct place_style style = {plan->fields, plan->with_stacks};
    style.inlines = plan->with_stacks && session_shows_inlines(script->session, event);
    return find_place_style(script, style, &plan->place_style);
}

int script_print(struct session *session, const struct script_options *options, struct sink sink)
{
    AUTO(script) struct script *script = mem_new(struct script);
    if (!script)
        return -ENOMEM;

    *script = (struct script){{plan_event, print_group, sink}, session, options};
    if (!(script->workers = mem_aligned(session_workers(session), sizeof(*script->workers))))
        return -ENOMEM;
    TRY(trace_printer_new(session, &script->traces));

    script->dump = (struct dump){session, &script->view.sink};
    script->view.lists_samples = true;
    script->view.see_stored = options->dumps ? remember_offset : NULL;
    script->view.needs_ips = options->dumps;
    script->view.needs_records =
        options->dumps || memchr(options->shows_records, true, sizeof(options->shows_records));
    return session_run(session, &script->view);
}
