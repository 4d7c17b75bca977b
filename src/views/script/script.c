#include "views/script/script.h"

#include "format/record_text.h"
#include "views/cgroup_paths.h"
#include "views/inspect/dump.h"
#include "views/script/event_files.h"
#include "views/script/fields.h"

#include <inttypes.h>

struct script {
    struct view view;
    struct planner planner;
    struct dump dump;
    bool is_plain; /* each sample is a line of the output, and there is no more to it */

    /* Only a fold uses these. */
    struct script_past past;
    struct event_files files;
};

static void worker_release(struct script_worker *worker)
{
    for (size_t padded = 0; padded < COUNT_OF(worker->comms); padded++)
        rendered_cache_release(&worker->comms[padded]);
    vec_each(cache, &worker->places)
        rendered_cache_release(&cache->rendered);
    vec_release(&worker->places);
    known_traces_free(worker->known_traces);
    free(worker->headings);
    rendered_cache_release(&worker->heading_texts);
    free(worker->tails);
    rendered_cache_release(&worker->tail_texts);
}

static void script_release(struct script *script)
{
    struct planner *planner = &script->planner;

    for (unsigned i = 0; planner->workers && i < session_workers(planner->session); i++)
        worker_release(&planner->workers[i]);
    free(planner->workers);
    vec_each(plan, &planner->plans)
        text_release(&plan->event_label);
    vec_release(&planner->plans);
    map_release(&script->past.cgroups);
    arena_release(&script->past.strings);
    source_cache_release(&script->past.sources);
    map_release(&script->past.last_source_lines);
    map_release(&script->past.entry_levels);
    event_files_release(&script->files);
}

static bool gate_is_wanted(const struct script_options *options)
{
    return options->graph_functions || options->checks_order;
}

/* Only the innermost frames are apt to miss the cache. */
static void prefetch_places(const struct line *line, bool contents)
{
    enum {
        INNERMOST = 3
    };
    const struct delivery *delivery = line->delivery;
    const struct line_plan *plan = line->plan;
    const struct rendered_cache *cache = &line->worker->places.items[plan->place_style].rendered;

    if (!plan->with_stacks && !plan->resolves_ip)
        rendered_prefetch(cache, delivery->ip.location_id, contents);
    for (size_t i = 0; plan->with_stacks && i < MIN(delivery->stack.depth, INNERMOST); i++)
        rendered_prefetch(cache, delivery->stack.frames[i].location_id, contents);
}

static inline int print_line(const struct line *line)
{
    if (line->plan->repeats)
        return repeats_print(line);
    if (UNLIKELY(!line->plan->fields))
        return 0;

    TRY(heading_print(line));
    if (UNLIKELY(line->plan->resolves_ip))
        return print_resolved(line, line->output);
    TRY(print_fields(line, line->plan->printers + line->plan->heading_count, NULL));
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

static int handle_record(struct script *script, const struct line *line)
{
    const struct record *record = line->delivery->sample.record;

    if (record->type == PERF_RECORD_CGROUP && script->view.fold)
        TRY(cgroup_paths_note(&script->past.cgroups, &script->past.strings, record));
    if (record->type == RECORD_AUXTRACE_ERROR)
        print_trace_error(record, line->output);
    return record->type < RECORD_TYPE_LIMIT && line->plan->options->shows_records[record->type]
               ? print_record(line)
               : 0;
}

static int handle_delivery(struct script *script, struct line *line)
{
    const struct script_options *options = script->planner.options;

    if (options->dumps)
        TRY(dump_print(&script->dump, line->delivery, line->output));
    if (line->delivery->form == ITEM_OTHER_RECORD)
        return handle_record(script, line);

    int is_admitted = gate_is_wanted(options) ? gate_admits(script->planner.session, line) : 1;
    if (is_admitted <= 0)
        return is_admitted;
    if (!options->splits_by_event || !line->plan->fields)
        return print_line(line);

    struct event_file *file = event_file_of(&script->files, line->delivery->sample.event);
    line->output = &file->pending;
    TRY(print_line(line));
    return event_file_count_sample(file);
}

static int print_group(struct view *view, const struct delivery_group *group)
{
    struct script *script = CONTAINER_OF(view, struct script, view);
    struct line lines[GROUP_SIZE];

    for (size_t i = 0; i < group->count; i++) {
        const struct delivery *delivery = &group->items[i];
        lines[i] = (struct line){delivery,
                                 &delivery->ip,
                                 &script->planner.plans.items[delivery->sample.event->index],
                                 &script->planner.workers[group->worker],
                                 &script->past,
                                 group->output};
    }
    if (view->needs_ips || view->needs_stacks) {
        for (size_t i = 0; i < group->count; i++)
            prefetch_places(&lines[i], false);
        for (size_t i = 0; i < group->count; i++)
            prefetch_places(&lines[i], true);
    }
    for (size_t i = 0; i < group->count; i++)
        TRY(script->is_plain && group->items[i].form != ITEM_OTHER_RECORD
                ? print_line(&lines[i])
                : handle_delivery(script, &lines[i]));
    return 0;
}

static int add_event(struct view *view, const struct event *event)
{
    struct script *script = CONTAINER_OF(view, struct script, view);

    TRY(planner_add(&script->planner, event, view));
    if (!script->planner.options->splits_by_event)
        return 0;

    const char *input = session_options(script->planner.session)->input;
    return event_files_add(&script->files, strcmp(input, "-") == 0 ? "pipe" : input, event);
}

static struct view view_for(const struct session *session, const struct script_options *options,
                            struct sink sink)
{
    field_set named = field_selection_named(&options->fields);
    bool needs_order = named & (FIELD(CGROUP) | FIELD(SRCCODE)) || options->times_since_first ||
                       options->times_since_previous || gate_is_wanted(options) ||
                       options->splits_by_event || (options->dumps && dump_needs_order(session));

    return (struct view){.add_event = add_event,
                         .map = needs_order ? NULL : print_group,
                         .fold = needs_order ? print_group : NULL,
                         .sink = sink,
                         .needs_records =
                             options->dumps || named & FIELD(CGROUP) ||
                             memchr(options->shows_records, true, sizeof(options->shows_records)),
                         .lists_samples = true,
                         .needs_call_depths = named & FIELD(CALLINDENT) || options->graph_functions,
                         .shows_stored = options->dumps,
                         .needs_ips = options->dumps};
}

int script_print(struct session *session, const struct script_options *options, struct sink sink)
{
    if (options->times_since_first && options->times_since_previous)
        return failure(EINVAL, "--reltime and --deltatime exclude each other");

    AUTO(trace_printer) struct trace_printer *traces = NULL;
    TRY(trace_printer_new(session, &traces));

    CLEANUP(script_release)
    struct script script = {
        view_for(session, options, sink), {session, options, .traces = traces}, {session, &sink}};
    script.is_plain = !options->dumps && !gate_is_wanted(options) && !options->splits_by_event;
    script.planner.workers =
        TRY_MEMORY(mem_aligned(session_workers(session), sizeof(struct script_worker)));
    TRY(session_run(session, &script.view));
    if (options->checks_order)
        notify(session_options(session)->notifier, "Misordered timestamps: %" PRIu64,
               script.past.misordered);
    return options->splits_by_event ? event_files_commit(&script.files, &sink) : 0;
}
