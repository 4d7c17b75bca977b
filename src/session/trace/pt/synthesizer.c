#include "session/trace/pt/synthesizer.h"

#include "base/clock.h"
#include "session/trace/pt/samples.h"

enum {
    UNUSUAL_BRANCH = BRANCH_TRACE_BEGIN | BRANCH_TRACE_END | BRANCH_TX_ABORT
};

void pt_synthesizer_restart(struct pt_synthesizer *synthesizer)
{
    synthesizer->is_running = synthesizer->period_has_begun = false;
    if (synthesizer->flow)
        synthesizer->flow->calls.count = synthesizer->flow->branch_count = 0;
}

static int report_ratio(struct pt_synthesizer *synthesizer, uint64_t ip)
{
    const struct pt_recording *recording = &synthesizer->pt->recording;
    uint32_t base = recording->clock.max_non_turbo_ratio;
    uint64_t bus_khz = base ? ns_to_ticks(&recording->conversion, NS_PER_SECOND) / base / 1000 : 0;

    synthesizer->ratio_was_reported = true;
    return pt_feed_synthetic(synthesizer, SYNTHETIC_CBR, ip, synthesizer->ratio | base << 16,
                             (uint32_t)(synthesizer->ratio * bus_khz));
}

static inline int run_instructions(struct pt_synthesizer *synthesizer,
                                   const struct flow_event *event)
{
    if (synthesizer->pt->instructions && event->instructions) {
        uint64_t until_sample = pt_instructions_until_sample(synthesizer);
        if (until_sample <= event->instructions)
            return pt_sample_instructions(synthesizer, event, until_sample);
    }
    synthesizer->now.instructions += event->instructions;
    return 0;
}

static void set_tsc(struct pt_synthesizer *synthesizer, uint64_t tsc)
{
    const struct pt_recording *recording = &synthesizer->pt->recording;

    synthesizer->tsc = tsc;
    if (synthesizer->pt->aux->is_timed)
        synthesizer->time = tsc_to_ns(&recording->conversion, tsc);
}

/* As in perf, on the way into user code, so that the time follows that of side-band records. */
static void estimate_time(struct pt_synthesizer *synthesizer, uint64_t more_instructions)
{
    uint8_t base = synthesizer->pt->recording.clock.max_non_turbo_ratio;
    uint64_t ticks = 2 * (synthesizer->now.instructions + more_instructions -
                          synthesizer->instructions_at_packet);

    if (synthesizer->packet_tsc)
        set_tsc(synthesizer,
                synthesizer->packet_tsc +
                    (synthesizer->ratio && base ? ticks * base / synthesizer->ratio : ticks));
}

static int on_unusual_branch(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    struct pt_trace *pt = synthesizer->pt;

    synthesizer->is_running = !(event->flags & BRANCH_TRACE_END);
    synthesizer->lacks_code = false;
    synthesizer->period_has_begun &= synthesizer->is_running;
    if (!(event->flags & BRANCH_TX_ABORT) || !pt->transactions)
        return 0;
    return pt_feed_sample(synthesizer, pt->transactions,
                          pt_sample_at(synthesizer, event->ip, event->value, event->flags, 0),
                          NULL);
}

static inline int on_branch(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    struct pt_trace *pt = synthesizer->pt;
    uint64_t kernel_start = pt->recording.kernel_start;

    if (UNLIKELY(event->ip - 1 >= kernel_start - 1) && event->value && event->value < kernel_start)
        estimate_time(synthesizer, event->instructions);
    if (UNLIKELY(!synthesizer->ratio_was_reported))
        TRY(report_ratio(synthesizer, event->ip));
    TRY(run_instructions(synthesizer, event));
    if (UNLIKELY(event->flags & UNUSUAL_BRANCH))
        TRY(on_unusual_branch(synthesizer, event));
    if (synthesizer->flow)
        TRY(thread_flow_follow(synthesizer->flow, event));

    synthesizer->ip = event->value;
    if (pt->branches && event->flags & pt->branch_filter)
        TRY(pt_feed_sample(
            synthesizer, pt->branches,
            pt_sample_at(synthesizer, event->ip, event->value, event->flags, event->length),
            &synthesizer->at_last_branch));
    synthesizer->cycles_are_exact = false;
    return 0;
}

static int on_error(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    const struct thread_label *label = synthesizer->thread ? synthesizer->thread->label : NULL;

    synthesizer->is_running = synthesizer->period_has_begun = false;
    synthesizer->lacks_code = event->value == FLOW_NO_CODE;
    return aux_trace_report_error(synthesizer->pt->aux, (enum flow_error)event->value,
                                  (struct trace_error_record){.cpu = synthesizer->cpu,
                                                              .pid = label ? label->pid : -1,
                                                              .tid = label ? label->tid : -1,
                                                              .ip = event->ip,
                                                              .time = synthesizer->time});
}

static int on_milestone(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    static const enum synthetic_kind kinds[] = {[FLOW_PTWRITE] = SYNTHETIC_PTWRITE,
                                                [FLOW_MWAIT] = SYNTHETIC_MWAIT,
                                                [FLOW_PWRE] = SYNTHETIC_PWRE,
                                                [FLOW_EXSTOP] = SYNTHETIC_EXSTOP,
                                                [FLOW_PWRX] = SYNTHETIC_PWRX};
    const struct event *transactions = synthesizer->pt->transactions;
    bool tells_exactness = event->kind == FLOW_PTWRITE || event->kind == FLOW_EXSTOP;

    TRY(run_instructions(synthesizer, event));
    if (event->instructions)
        synthesizer->ip = event->ip;
    switch (event->kind) {
    case FLOW_ADVANCE:
        return 0;
    case FLOW_CLOCK:
        synthesizer->packet_tsc = event->value;
        synthesizer->instructions_at_packet = synthesizer->now.instructions;
        return 0;
    case FLOW_TIME:
        set_tsc(synthesizer, MAX(synthesizer->tsc, event->value));
        return 0;
    case FLOW_ERROR:
        return on_error(synthesizer, event);
    case FLOW_PSB:
        TRY(pt_feed_synthetic(synthesizer, SYNTHETIC_PSB, event->ip, 0, event->value));
        return synthesizer->ratio_was_reported ? 0 : report_ratio(synthesizer, event->ip);
    case FLOW_TRANSACTION:
        return transactions
                   ? pt_feed_sample(synthesizer, transactions,
                                    pt_sample_at(synthesizer, event->ip, 0, event->flags, 0), NULL)
                   : 0;
    default:
        return pt_feed_synthetic(synthesizer, kinds[event->kind], event->ip,
                                 tells_exactness && event->flags, event->value);
    }
}

/* Missing code is one error, however many addresses in it follow. */
static int on_sync(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    const struct flow_event begin = {0, event->ip, .flags = BRANCH_TAKEN | BRANCH_TRACE_BEGIN,
                                     .kind = FLOW_BRANCH};

    if (!event->value && synthesizer->lacks_code)
        return 0;
    if (!synthesizer->is_running || synthesizer->ip != event->ip)
        TRY(on_branch(synthesizer, &begin));
    return event->value ? 0 : on_error(synthesizer, &(struct flow_event){event->ip, FLOW_NO_CODE});
}

static int on_context(struct pt_synthesizer *synthesizer, uint64_t id)
{
    struct pt_trace *pt = synthesizer->pt;
    const struct thread_state *thread = code_context_thread(id);
    int32_t tid = thread->label->tid;

    synthesizer->thread = thread;
    if (!pt->follows_threads)
        return 0;

    /* Every CPU has an idle thread, and they all have tid 0. */
    uint64_t key = tid > 0 ? (uint32_t)tid : UINT64_C(1) << 32 | (uint32_t)synthesizer->cpu;
    return thread_flow_find(&pt->thread_flows, key, pt->aux->options.last_branch_size,
                            &synthesizer->flow);
}

static int on_note(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    const struct event *instructions = synthesizer->pt->instructions;

    switch (event->kind) {
    case FLOW_CYCLES:
        synthesizer->now.cycles += event->value;
        synthesizer->cycles_are_exact = event->flags;
        return 0;
    case FLOW_RATIO:
        synthesizer->ratio_was_reported &= synthesizer->ratio == event->value;
        synthesizer->ratio = (uint8_t)event->value;
        return 0;
    case FLOW_MODE:
        synthesizer->mode = (uint8_t)event->value;
        return 0;
    case FLOW_CONTEXT:
        return on_context(synthesizer, event->value);
    case FLOW_HOP:
        return instructions
                   ? pt_feed_sample(
                         synthesizer, instructions,
                         pt_sample_at(synthesizer, event->ip, event->value, event->flags, 0), NULL)
                   : 0;
    default:
        return on_sync(synthesizer, event);
    }
}

static inline bool is_plain(const struct pt_trace *pt, const struct flow_event *event)
{
    if (LIKELY(event->kind == FLOW_PATH))
        return !pt->branches || pt->branch_filter == BRANCH_TAKEN;
    return event->kind == FLOW_BRANCH && !(event->flags & UNUSUAL_BRANCH) &&
           (event->ip < pt->recording.kernel_start || event->value >= pt->recording.kernel_start);
}

static inline int feed_plain(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    const struct pt_trace *pt = synthesizer->pt;
    bool is_path = event->kind == FLOW_PATH;
    struct flow_sample sample = pt_sample_at(synthesizer, is_path ? 0 : event->ip, event->value,
                                             event->flags, event->length);

    if (is_path) {
        sample.ip = event->ip;
        sample.path_length = event->length;
    } else if (!(event->flags & pt->branch_filter)) {
        return 0;
    }
    return feed_flow_sample(pt->aux->feed, pt->branches, synthesizer->thread, sample);
}

/* Nearly every event needs only counting and at most brief samples. This takes those that come
 * next. */
static int take_plain_events(struct pt_synthesizer *synthesizer, const struct flow_event **next,
                             const struct flow_event *end)
{
    const struct pt_trace *pt = synthesizer->pt;
    const struct flow_event *event = *next;

    if (synthesizer->flow || synthesizer->cycles_are_exact || !synthesizer->ratio_was_reported ||
        pt->left_to_skip || (pt->period_ticks && !synthesizer->period_has_begun))
        return 0;

    uint64_t until_sample =
        pt->instructions ? pt_instructions_until_sample(synthesizer) : UINT64_MAX;
    uint64_t counted = 0;
    for (; event != end && is_plain(pt, event) && counted + event->instructions < until_sample;
         event++) {
        /* A worker wrote these, so they are in another CPU's cache. */
        prefetch((const void *)((uintptr_t)event + (size_t)32 * CACHE_LINE_SIZE));
        counted += event->instructions;
        if (pt->branches)
            TRY(feed_plain(synthesizer, event));
    }
    if (event != *next)
        synthesizer->ip = event[-1].value;
    synthesizer->now.instructions += counted;
    *next = event;
    return 0;
}

static int on_path(struct pt_synthesizer *synthesizer, const struct flow_event *path)
{
    const struct flow_event *end = flow_path(path) + path->length;

    for (const struct flow_event *branch = flow_path(path); branch != end;) {
        TRY(take_plain_events(synthesizer, &branch, end));
        if (branch != end)
            TRY(on_branch(synthesizer, branch++));
    }
    return 0;
}

int pt_synthesize(struct pt_synthesizer *synthesizer, const struct flow_event **next,
                  const struct flow_event *end, uint64_t until)
{
    const struct flow_event *event = *next;

    for (; event != end && synthesizer->time <= until; event++) {
        TRY(take_plain_events(synthesizer, &event, end));
        if (event == end)
            break;
        if (event->kind == FLOW_BRANCH)
            TRY(on_branch(synthesizer, event));
        else if (event->kind == FLOW_PATH)
            TRY(on_path(synthesizer, event));
        else
            TRY(event->kind < FLOW_SYNC ? on_milestone(synthesizer, event)
                                        : on_note(synthesizer, event));
    }
    *next = event;
    return 0;
}
