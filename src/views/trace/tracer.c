#include "views/trace/tracing.h"

#include <inttypes.h>

enum {
    MAX_CAPTURED = 64 << 10, /* for one call; more means damage */
};

/* Lines */

static void start_line(struct tracer *tracer, const struct traced_thread *thread, uint64_t time,
                       uint64_t duration, int32_t cpu)
{
    const struct tracer_options *options = tracer->options;

    if (time != NO_TIME)
        time -= MIN(time, tracer->base_time);
    line_add_heading(&tracer->out,
                     (struct line_heading){time, duration, options->shows_cpus ? cpu : -1,
                                           options->omits_comms ? NULL : thread->label->comm,
                                           thread->tid});
}

static int count_line(struct tracer *tracer)
{
    return ++tracer->shown == tracer->options->max_events ? -ECANCELED : 0;
}

void tracer_show_waiting(struct tracer *tracer, const char *end)
{
    struct traced_thread *thread = TAKE(tracer->waiting);

    if (thread) {
        start_line(tracer, thread, thread->start, NO_DURATION, thread->cpu);
        line_add_call(&tracer->out, &thread->now, false, true, end);
        thread->was_shown = true;
    }
}

/* Calls */

static void identify(struct tracer *tracer, struct traced_thread *thread, int64_t number)
{
    struct invoked_call *now = &thread->now;

    traced_thread_end_call(thread);
    now->abi = thread->process->abi;
    now->number = number;
    now->call = &tracer->options->table->calls[now->abi][MIN((uint64_t)number, SYSCALL_LIMIT)];
}

static int see_entry(struct tracer *tracer, struct traced_thread *thread,
                     const struct sample *sample, int64_t number, const uint64_t *values)
{
    const struct tracer_options *options = tracer->options;
    struct invoked_call *now = &thread->now;
    struct interval *interval;

    if (tracer->waiting == thread)
        tracer_show_waiting(tracer, " ...\n");
    identify(tracer, thread, number);
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        now->registers[i] = now->abi == ABI_I386 ? (uint32_t)values[i] : values[i];
    thread->start = sample->time;
    thread->cpu = sample->cpu;
    thread->is_new = false;
    if (tracer->names_descriptors)
        descriptors_enter(&thread->process->descriptors, now);
    if (now->call->is_chosen && options->lists && !options->shows_only_failures &&
        !options->min_duration && !options->min_frames && !tracer->is_hidden) {
        tracer_show_waiting(tracer, " ...\n");
        tracer->waiting = thread;
        if (now->call->effect == EFFECT_ENDS) {
            tracer_show_waiting(tracer, " = ?\n");
            return count_line(tracer);
        }
    }
    return intervals_begin(&tracer->calls, thread->tid, 0, sample->time, &interval);
}

static int prepare_sums(struct tracer *tracer, struct traced_thread *thread)
{
    if (!thread->sums && !tracer->options->sums_threads && tracer->sums.count)
        thread->sums = tracer->sums.items[0];
    if (!thread->sums) {
        TRY(vec_reserve(&tracer->sums, 1));
        thread->sums = TRY_MEMORY(mem_new(struct call_sums));
        thread->sums->tid = thread->tid;
        tracer->sums.items[tracer->sums.count++] = thread->sums;
    }
    thread->sums->comm = tracer->options->sums_threads ? thread->label->comm : NULL;
    return 0;
}

static bool is_too_shallow(const struct tracer *tracer, const struct call_stack *stack,
                           bool with_kernel)
{
    uint64_t lacking = tracer->options->min_frames;

    for (size_t i = 0; lacking && i < stack->depth; i++)
        lacking -= with_kernel || !location_is_in_kernel(stack->frames[i].location);
    return lacking;
}

static int show_exit(struct tracer *tracer, struct traced_thread *thread,
                     const struct delivery *item, uint64_t duration, bool returns_file)
{
    const struct tracer_options *options = tracer->options;
    const struct invoked_call *now = &thread->now;
    bool has_entry = duration != NO_DURATION;

    if (!options->lists || (options->shows_only_failures && !result_error(now->result)) ||
        (options->min_duration && (!has_entry || duration < options->min_duration)) ||
        is_too_shallow(tracer, &item->stack, options->shows_kernel_frames))
        return 0;
    if (tracer->waiting != thread)
        tracer_show_waiting(tracer, " ...\n");
    tracer->waiting = NULL;
    start_line(tracer, thread, has_entry ? thread->start : NO_TIME, duration,
               has_entry ? thread->cpu : item->sample.cpu);
    line_add_call(&tracer->out, now, thread->was_shown || !has_entry, has_entry, " = ");
    call_add_result(now,
                    returns_file ? descriptors_find(&thread->process->descriptors, (int)now->result)
                                 : NULL,
                    &tracer->out);
    text_add_char(&tracer->out, '\n');
    TRY(line_add_stack(&tracer->out, &item->stack, options->shows_kernel_frames));
    return count_line(tracer);
}

/* An exec returns with the number that the new program has for it. */
static bool is_exit_of(const struct traced_thread *thread, int64_t number)
{
    const struct syscall *call = thread->now.call;

    return call &&
           (number == thread->now.number || (call->effect == EFFECT_RESUMES && number < 0) ||
            (call->effect == EFFECT_EXECS && thread->has_execed));
}

static int see_exit(struct tracer *tracer, struct traced_thread *thread,
                    const struct delivery *item, int64_t number, int64_t result)
{
    struct invoked_call *now = &thread->now;
    const struct interval *interval =
        intervals_end(&tracer->calls, thread->tid, 0, item->sample.time);
    uint64_t duration = NO_DURATION;
    int returns_file = 0;

    /* The CPU that it came from may have lost the real exit, and have yet to say so. */
    bool is_doubtful = thread->start < tracer->doubt_end && thread->cpu != item->sample.cpu;
    if (interval && is_exit_of(thread, number) && !is_doubtful) {
        duration = item->sample.time - interval->start;
    } else {
        if (tracer->waiting == thread)
            tracer_show_waiting(tracer, " ...\n");
        identify(tracer, thread, number);
    }
    now->result = now->abi == ABI_I386 ? (int32_t)result : result;
    if (duration != NO_DURATION && tracer->names_descriptors)
        TRY(returns_file = descriptors_return(&thread->process->descriptors, now));

    /* A filter passes each exit of sigreturn. A fork is counted in the parent. */
    if (now->call->is_chosen && !tracer->is_hidden && (duration != NO_DURATION || number >= 0)) {
        bool is_birth = thread->is_new && now->call->effect == EFFECT_FORKS;
        tracer->unmatched += duration == NO_DURATION && !is_birth && tracer->doubt_end;
        if (tracer->options->sums && !is_birth)
            TRY(prepare_sums(tracer, thread) ?: call_sums_add(thread->sums, now, duration));
        TRY(show_exit(tracer, thread, item, duration, returns_file));
    }
    traced_thread_end_call(thread);
    now->captures.size = 0;
    return 0;
}

static int keep_capture(struct traced_thread *thread, struct cursor raw)
{
    const struct capture *capture = cursor_take(&raw, sizeof(*capture));
    struct text *captures = &thread->now.captures;

    if (!capture || !cursor_take(&raw, capture->size))
        return failure(EBADMSG, "a sample of " CAPTURE_EVENT_NAME " is too short");
    if (capture->serial != thread->serial)
        captures->size = 0;
    thread->serial = capture->serial;
    if (captures->size < MAX_CAPTURED)
        text_add_bytes(captures, capture, sizeof(*capture) + capture->size);
    return text_status(captures);
}

static int show_other(struct tracer *tracer, struct traced_thread *thread,
                      const struct delivery *item)
{
    if (!tracer->options->lists || tracer->is_hidden || is_too_shallow(tracer, &item->stack, true))
        return 0;
    tracer_show_waiting(tracer, " ...\n");
    start_line(tracer, thread, item->sample.time, NO_DURATION, item->sample.cpu);
    text_add_name(&tracer->out, item->sample.event->name);
    text_add_char(&tracer->out, '(');
    TRY(trace_print(tracer->printer, item, &tracer->out));
    text_add(&tracer->out, ")\n");
    TRY(line_add_stack(&tracer->out, &item->stack, true));
    return count_line(tracer);
}

static int see_fault(struct tracer *tracer, struct traced_thread *thread,
                     const struct delivery *item)
{
    bool is_major = item->sample.event->attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ;

    if (tracer->is_hidden)
        return 0;
    TRY(prepare_sums(tracer, thread));
    thread->sums->events++;
    thread->sums->major_faults += is_major;
    thread->sums->minor_faults += !is_major;
    if (!tracer->options->lists || is_too_shallow(tracer, &item->stack, true))
        return 0;
    tracer_show_waiting(tracer, " ...\n");
    start_line(tracer, thread, item->sample.time, 0, item->sample.cpu);
    TRY(line_add_fault(&tracer->out, item, is_major));
    TRY(line_add_stack(&tracer->out, &item->stack, true));
    return count_line(tracer);
}

static int see_run_time(struct tracer *tracer, struct traced_thread *thread,
                        const struct traced_event *event, const struct sample *sample)
{
    int32_t runner = (int32_t)trace_field_first_number(event->number, sample);
    int32_t reporter = (int32_t)trace_field_first_number(event->reporter, sample);

    /* A waker reports the time of what runs on the other CPU. In a namespace its id is unknown. */
    if (runner != reporter)
        thread = reporter == sample->tid ? map_get_pointer(&tracer->threads, runner) : NULL;
    if (tracer->is_hidden || !thread || !thread->label)
        return 0;
    TRY(prepare_sums(tracer, thread));
    thread->sums->run_time += trace_field_first_number(event->values, sample);
    return 0;
}

/* For the flags that hide samples, and the one that shows each. */
static void screen_sample(struct tracer *tracer, const struct delivery *item)
{
    const struct tracer_options *options = tracer->options;
    const struct sample *sample = &item->sample;
    const char *awaited = tracer->is_switched_off ? options->switch_on : options->switch_off;
    bool switches = awaited && strcmp(awaited, sample->event->name) == 0;

    tracer->is_hidden = map_get(&options->hidden_ids, (uint32_t)sample->pid) ||
                        map_get(&options->hidden_ids, (uint32_t)sample->tid);
    if (tracer->is_hidden)
        return;
    if (switches)
        tracer_show_waiting(tracer, " ...\n");
    tracer->is_switched_off ^= switches;
    tracer->is_hidden = switches ? !options->shows_switch_events : tracer->is_switched_off;
    if (options->shows_samples && !tracer->is_hidden)
        line_add_sample(&tracer->out, item);
}

static int see_sample(struct tracer *tracer, const struct delivery *item)
{
    const struct sample *sample = &item->sample;
    const struct traced_event *event = &tracer->events.items[sample->event->index];
    struct traced_thread *thread;

    if (sample->pid == tracer->options->own_pid && sample->pid)
        return 0;
    TRY(tracer_find_thread(tracer, sample->pid, sample->tid, &thread));
    thread->label = item->thread->label;
    if (UNLIKELY(tracer->screens_samples))
        screen_sample(tracer, item);
    if (!tracer->base_time && !tracer->options->shows_full_times && !tracer->is_hidden)
        tracer->base_time = sample->time;
    switch (event->role) {
    case ROLE_OTHER:
        return show_other(tracer, thread, item);
    case ROLE_CAPTURE:
        return keep_capture(thread, cursor_over(sample->raw, sample->raw_size, false));
    case ROLE_FAULT:
        return see_fault(tracer, thread, item);
    case ROLE_RUN_TIME:
        return see_run_time(tracer, thread, event, sample);
    default:
        break;
    }

    struct cursor id = trace_field_value(event->number, sample);
    struct cursor rest = trace_field_value(event->values, sample);
    int64_t number = (int64_t)trace_field_take(event->number, &id);
    uint64_t values[CALL_ARGUMENTS];

    for (size_t i = 0; i < (event->role == ROLE_ENTRY ? CALL_ARGUMENTS : 1); i++)
        values[i] = trace_field_take(event->values, &rest);
    if (id.overrun || rest.overrun)
        return failure(EBADMSG, "a sample of %s is too short for its fields", sample->event->name);
    return event->role == ROLE_ENTRY ? see_entry(tracer, thread, sample, number, values)
                                     : see_exit(tracer, thread, item, number, (int64_t)values[0]);
}

static int fold(struct view *view, const struct delivery_group *group)
{
    struct tracer *tracer = CONTAINER_OF(view, struct tracer, view);

    for (const struct delivery *item = group->items; item < group->items + group->count; item++) {
        if (item->form == ITEM_OTHER_RECORD) {
            TRY(tracer_see_record(tracer, &item->sample));
            continue;
        }
        if (tracer->samples++ == 0)
            TRY(tracer_read_attached(tracer, descriptors_confirm));
        TRY(see_sample(tracer, item));
    }
    return sink_flush_if_large(&tracer->options->sink, &tracer->out);
}

static bool is_fault(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event_samples(event, PERF_SAMPLE_ADDR) &&
           (event->attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ||
            event->attr.config == PERF_COUNT_SW_PAGE_FAULTS_MIN);
}

static int check_switch(const struct header *header, const char *name)
{
    bool is_known = !name;

    vec_each(event, &header->events)
        is_known = is_known || strcmp((*event)->name, name) == 0;
    return is_known ? 0
                    : failure(EINVAL, "there is no event '%s' to switch at; add it with -e", name);
}

static int bind_run_time(struct tracer *tracer, const struct event *event,
                         struct traced_event *traced)
{
    static const char *const names[] = {"pid", "runtime", "common_pid"};
    const struct trace_field *fields[COUNT_OF(names)];

    TRY(trace_formats_bind(&tracer->formats, event, names, COUNT_OF(names), fields));
    *traced = (struct traced_event){ROLE_RUN_TIME, fields[0], fields[1], fields[2]};
    return 0;
}

static int add_event(struct view *view, const struct event *event)
{
    struct tracer *tracer = CONTAINER_OF(view, struct tracer, view);
    struct traced_event traced = {ROLE_OTHER};

    TRY(trace_printer_add_event(tracer->printer, event));
    const struct trace_field *fields = trace_fields(tracer->printer, event);
#define FIELD(name) trace_field_find(fields, name, strlen(name))
    if (starts_with(event->name, ENTRY_TRACEPOINT) && FIELD("id") && FIELD("args"))
        traced = (struct traced_event){ROLE_ENTRY, FIELD("id"), FIELD("args")};
    else if (starts_with(event->name, EXIT_TRACEPOINT) && FIELD("id") && FIELD("ret"))
        traced = (struct traced_event){ROLE_EXIT, FIELD("id"), FIELD("ret")};
    else if (starts_with(event->name, CAPTURE_EVENT_NAME))
        traced.role = ROLE_CAPTURE;
    else if (is_fault(event))
        traced.role = ROLE_FAULT;
    else if (tracer->options->sums_run_time && starts_with(event->name, RUN_TIME_TRACEPOINT))
        TRY(bind_run_time(tracer, event, &traced));

    view->needs_ips |= tracer->options->lists && traced.role == ROLE_FAULT;
    tracer->names_descriptors |= strcmp(event->name, CAPTURE_EVENT_NAME) == 0;
    view->needs_stacks |= tracer->options->lists && event_samples(event, PERF_SAMPLE_CALLCHAIN);
    while (tracer->events.count <= event->index)
        TRY(vec_push(&tracer->events, traced));
    tracer->events.items[event->index] = traced;
    return 0;
}

static void note_losses(const struct tracer *tracer)
{
    const struct session_totals *totals = session_totals(tracer->session);
    uint64_t lost = MAX(totals->lost_records, totals->lost_samples);

    if (lost || tracer->unmatched)
        notify(session_options(tracer->session)->notifier,
               "lost %" PRIu64 " events to full buffers, so calls are missing, and %" PRIu64
               " have no duration; use a larger -m, or choose fewer calls with -e",
               lost, tracer->unmatched);
}

static void tracer_release(struct tracer *tracer)
{
    vec_each(sums, &tracer->sums)
        call_sums_free(*sums);
    if (tracer->printer)
        trace_printer_free(tracer->printer);
    tracer_release_threads(tracer);
    trace_formats_release(&tracer->formats);
    intervals_release(&tracer->calls);
    vec_release(&tracer->sums);
    vec_release(&tracer->events);
    text_release(&tracer->out);
}

int tracer_run(struct session *session, const struct tracer_options *options)
{
    enum abi abi = abi_of_machine(header_string(session_header(session), FEATURE_ARCH));
    CLEANUP(tracer_release)
    struct tracer tracer = {{add_event, .fold = fold, .needs_records = true},
                            session,
                            options,
                            .formats.header = session_header(session),
                            .abi = abi,
                            .is_foreign = abi != abi_of_machine(""),
                            .names_descriptors = options->own_pid && options->names_descriptors,
                            .screens_samples = options->switch_on || options->switch_off ||
                                               options->hidden_ids.count || options->shows_samples,
                            .is_switched_off = options->switch_on};
    bool has_tracepoint = options->own_pid;

    vec_each(event, &session_header(session)->events)
        has_tracepoint |= (*event)->attr.type == PERF_TYPE_TRACEPOINT || is_fault(*event);
    if (!has_tracepoint)
        return failure(ENODATA,
                       "the recording has no system calls; make one with 'perk trace record'");
    TRY(check_switch(session_header(session), options->switch_on));
    TRY(check_switch(session_header(session), options->switch_off));
    TRY(trace_printer_new(session, &tracer.printer));
    TRY(tracer_read_attached(&tracer, descriptors_read));
    if (options->runs_command && options->names_descriptors)
        TRY(descriptors_read(&tracer.inherited, getpid()));

    int result = session_run(session, &tracer.view);
    if (result != -ECANCELED)
        TRY(result);
    if (result == 0)
        tracer_show_waiting(&tracer, " ...\n");
    if (options->sums)
        TRY(call_sums_print(tracer.sums.items, tracer.sums.count, options->max_rows, &tracer.out));
    TRY(sink_flush(&options->sink, &tracer.out));
    note_losses(&tracer);
    return session_check_damage(session);
}
