/* Decides, once for each event, which printers make its lines. */
#include "format/synthetic.h"
#include "views/script/fields.h"

#include <stdio.h>

/* A plan repeats only if it has no others. */
static const field_set REPEATING_FIELDS = HEADING_FIELDS | FIELD(FLAGS) | FIELD(CALLINDENT) |
                                          FIELD(ADDR) | PLACE_FIELDS | INSTRUCTION_FIELDS |
                                          FIELD(IPC);

/* Events that print addresses the same way share what has been rendered. */
static int find_place_style(struct planner *planner, struct place_style style, size_t *index)
{
    const struct script_worker *first = &planner->workers[0];

    style.fields &= PLACE_FIELDS;
    style.full_source_paths = planner->options->full_source_paths;
    for (*index = 0; *index < first->places.count; ++*index) {
        const struct place_style *known = &first->places.items[*index].style;
        if (known->fields == style.fields && known->in_stack == style.in_stack &&
            known->inlines == style.inlines)
            return 0;
    }
    for (unsigned i = 0; i < session_workers(planner->session); i++)
        TRY(vec_push(&planner->workers[i].places, (struct place_cache){.style = style}));
    return 0;
}

static bool shows_stacks(const struct planner *planner, const struct event *event)
{
    return event_samples(event, PERF_SAMPLE_CALLCHAIN) && !planner->options->hides_stacks;
}

/* Events that come after the one being planned have a say too, as far as they are known. */
static void see_new_events(struct planner *planner)
{
    const struct header *header = session_header(planner->session);

    for (; planner->seen_events < header->events.count; planner->seen_events++) {
        const struct event *event = header->events.items[planner->seen_events];
        kind_leaders_add(&planner->leaders, event, shows_stacks(planner, event));
        planner->name_width = MAX(planner->name_width, strlen(event->name));
    }
}

static int label_events(struct planner *planner, size_t first)
{
    for (unsigned i = 0; first == 0 && i < session_workers(planner->session); i++)
        headings_clear(&planner->workers[i]);
    for (size_t i = first; i < planner->plans.count; i++) {
        const char *name = session_header(planner->session)->events.items[i]->name;
        struct text *label = &planner->plans.items[i].event_label;

        label->size = 0;
        pad_to(label, planner->name_width - MIN(strlen(name), planner->name_width));
        text_add_name(label, name);
        text_add(label, ": ");
        TRY(text_status(label));
    }
    return 0;
}

/* Appends the printers of those `fields` that the plan has, in the order of the table. */
static void add_printers(struct line_plan *plan, size_t *count, field_set fields)
{
    for (fields &= plan->fields; fields; fields &= fields - 1) {
        field_printer *print = field_table[__builtin_ctzll(fields)].print;
        if (print && (!*count || plan->printers[*count - 1] != print))
            plan->printers[(*count)++] = print;
    }
}

static void choose_printers(struct line_plan *plan, bool is_branch)
{
    size_t count = 0;

    add_printers(plan, &count, HEADING_FIELDS);
    plan->heading_count = count;
    if (!is_branch) {
        add_printers(plan, &count, ~(HEADING_FIELDS | FIELD(SRCLINE)));
        return;
    }
    add_printers(plan, &count, FIELD(FLAGS) | FIELD(CALLINDENT) | FIELD(IP));
    if (plan->fields & FIELD(ADDR))
        plan->printers[count++] = print_branch_target;
    add_printers(plan, &count, FIELD(IPC));
    if (plan->fields & FIELD(IP) && !plan->with_stacks)
        add_printers(plan, &count, FIELD(SRCLINE));
    add_printers(plan, &count, INSTRUCTION_FIELDS | LISTING_FIELDS | FIELD(SRCCODE));
}

static int prepare_fields(struct planner *planner, struct line_plan *plan,
                          const struct event *event)
{
    field_set decoded = plan->fields & (INSTRUCTION_FIELDS | LISTING_FIELDS);

    for (; decoded; decoded &= decoded - 1)
        TRY(machine_code_check_support(plan->architecture,
                                       field_table[__builtin_ctzll(decoded)].name));
    if (plan->fields & LISTING_FIELDS && !event->is_synthesized &&
        !(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY))
        return failure(ENODATA,
                       "the samples of %s have only some kinds of branches, so the "
                       "instructions between them are not known; record them with -b",
                       event->name);
    if (plan->fields & FIELD(TOD) &&
        !header_wall_clock_offset(session_header(planner->session), &plan->wall_clock_offset))
        return failure(ENODATA, "the recording has no time of day for the field 'tod'; "
                                "record with -k monotonic");
    return plan->fields & FIELD(TRACE) ? trace_printer_add_event(planner->traces, event) : 0;
}

int planner_add(struct planner *planner, const struct event *event, struct view *view)
{
    const struct script_options *options = planner->options;
    bool is_branch = event_is_branch_trace(event);
    /* A trace that only samples, as Arm SPE does, repeats no more than any profile. */
    bool is_sampled = event->is_synthesized && event_samples(event, PERF_SAMPLE_WEIGHT);
    size_t old_width = planner->name_width;

    see_new_events(planner);
    TRY(vec_push(&planner->plans,
                 (struct line_plan){.options = options, .traces = planner->traces}));
    struct line_plan *plan = vec_last(&planner->plans);
    plan->has_relative_times = options->times_since_first || options->times_since_previous;
    snprintf(plan->architecture, sizeof(plan->architecture), "%s",
             header_string(session_header(planner->session), FEATURE_ARCH));

    /* With --itrace=L its samples go to a twin with branches, so it may lack them. */
    struct event shown = *event;
    if (session_options(planner->session)->itrace.added_last_branch_size &&
        !event->is_synthesized) {
        shown.attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        shown.attr.branch_sample_type |= PERF_SAMPLE_BRANCH_ANY;
    }
    TRY(field_selection_for_event(&options->fields, &planner->leaders, &shown, &plan->fields));
    if (options->disassembles && plan->fields & FIELD(INSN))
        plan->fields = (plan->fields & ~FIELD(INSN)) | FIELD(DISASM);
    TRY(prepare_fields(planner, plan, &shown));

    /* Names are aligned, so a longer one that comes late changes the labels of all. */
    TRY(label_events(planner, planner->name_width > old_width ? 0 : planner->plans.count - 1));

    plan->cut_marker = session_cut_marker(planner->session);
    plan->with_stacks = shows_stacks(planner, event) && plan->fields & FIELD(IP);
    plan->repeats = (is_branch || event->is_synthesized) && !is_sampled && plan->fields &&
                    !plan->with_stacks && !plan->has_relative_times &&
                    !(plan->fields & ~REPEATING_FIELDS);
    plan->copies_headings = !plan->has_relative_times && !(plan->fields & FIELD(TOD));
    plan->shown_modes = plan->fields & FIELD(MISC) ? PERF_RECORD_MISC_CPUMODE_MASK : 0;
    choose_printers(plan, is_branch);

    field_set at_ip = (plan->with_stacks ? 0 : FIELD(IP)) | FIELD(CALLINDENT) | INSTRUCTION_FIELDS |
                      FIELD(SRCCODE);
    view->needs_stacks |= plan->with_stacks;
    plan->resolves_ip =
        plan->fields & at_ip && !is_sampled &&
        (plan->repeats || header_has_feature(session_header(planner->session), FEATURE_AUXTRACE));
    view->needs_ips |= plan->fields & at_ip && !plan->resolves_ip;

    struct place_style bare = {plan->fields & ~FIELD(SRCLINE)};
    struct place_style style = {plan->fields, plan->with_stacks,
                                plan->with_stacks &&
                                    session_shows_inlines(planner->session, event)};
    view->needs_names |= plan->fields & FIELD(SYM) && !session_has_filters(planner->session);
    view->needs_sources |= style.inlines;
    if (is_branch)
        TRY(find_place_style(planner, bare, &plan->target_style));
    return find_place_style(planner, is_branch && !plan->with_stacks ? bare : style,
                            &plan->place_style);
}
