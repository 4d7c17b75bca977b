#include "session/trace/pt/synthesizer.h"

#include "base/clock.h"

enum {
    UNUSUAL_BRANCH = BRANCH_TRACE_BEGIN | BRANCH_TRACE_END | BRANCH_TX_ABORT
};

void pt_synthesizer_restart(struct pt_synthesizer *synthesizer)
{
    synthesizer->is_running = synthesizer->period_has_begun = false;
    if (synthesizer->place.flow)
        synthesizer->place.flow->calls.count = synthesizer->place.flow->branch_count = 0;
}

/* `since` is where an event's last count of cycles ended. */
static inline bool has_new_cycles(const struct pt_synthesizer *synthesizer,
                                  const struct cycle_mark *since)
{
    return (synthesizer->cycles_are_exact || synthesizer->tells_cycles_anywhere) &&
           synthesizer->settled_cycles != since->cycles;
}

static int emit_with_ipc(struct pt_synthesizer *synthesizer, const struct event *event,
                         struct flow_sample brief, struct cycle_mark *since)
{
    struct flow_sampler *sampler = &synthesizer->pt->sampler;
    struct sample sample;

    if (flow_sampler_skips(sampler))
        return 0;
    TRY(flow_sampler_expand(sampler, &synthesizer->place, event, &brief, &sample));
    sample.ipc_instructions = synthesizer->now.instructions - since->instructions;
    sample.ipc_cycles = synthesizer->settled_cycles - since->cycles;
    *since = (struct cycle_mark){synthesizer->now.instructions, synthesizer->settled_cycles};
    return feed_synthesized_sample(sampler->aux->feed, &sample, synthesizer->place.thread);
}

/* `since` is NULL for an event without IPC. */
static inline int emit_sample(struct pt_synthesizer *synthesizer, const struct event *event,
                              struct flow_sample brief, struct cycle_mark *since)
{
    if (UNLIKELY(since && has_new_cycles(synthesizer, since)))
        return emit_with_ipc(synthesizer, event, brief, since);
    return flow_sampler_feed(&synthesizer->pt->sampler, &synthesizer->place, event, brief);
}

static int emit_synthetic(struct pt_synthesizer *synthesizer, enum synthetic_kind kind, uint64_t ip,
                          uint32_t word, uint64_t payload)
{
    return pt_emit_payload(synthesizer, kind, pt_sample_at(synthesizer, ip, 0, 0, 0), word,
                           payload);
}

/* Between timing packets, an instruction counts as one tick. */
static uint64_t estimated_ticks(const struct pt_synthesizer *synthesizer)
{
    return synthesizer->packet_tsc + synthesizer->now.instructions -
           synthesizer->instructions_at_packet;
}

/* At least 1. */
static uint64_t instructions_until_sample(struct pt_synthesizer *synthesizer)
{
    uint64_t ticks = synthesizer->pt->period_ticks;
    if (!ticks)
        return synthesizer->pt->aux->options.period -
               (synthesizer->now.instructions - synthesizer->instructions_at_sample);

    uint64_t estimate = estimated_ticks(synthesizer) + !synthesizer->period_has_begun;
    uint64_t period = estimate & ~(ticks - 1);
    if (period > synthesizer->last_sampled_period) {
        if (synthesizer->period_has_begun)
            return 1;
        synthesizer->last_sampled_period = period;
        synthesizer->period_has_begun = true;
    }
    return period < synthesizer->last_sampled_period ? ticks : ticks - (estimate - period);
}

static int feed_instruction(struct pt_synthesizer *synthesizer, struct flow_sample sample)
{
    struct pt_trace *pt = synthesizer->pt;

    sample.period = synthesizer->now.instructions - synthesizer->instructions_at_sample;
    synthesizer->instructions_at_sample = synthesizer->now.instructions;
    if (synthesizer->now.instructions == synthesizer->toggling_instruction)
        sample.flow.flags ^= BRANCH_INTERRUPTS_OFF | BRANCH_TOGGLES_INTERRUPTS;
    if (pt->period_ticks) {
        uint64_t period = estimated_ticks(synthesizer) & ~(pt->period_ticks - 1);
        synthesizer->last_sampled_period =
            MAX(period, synthesizer->last_sampled_period + pt->period_ticks);
    }
    if (pt->sampler.instructions)
        TRY(emit_sample(synthesizer, pt->sampler.instructions, sample,
                        &synthesizer->at_last_instruction));
    if (!pt->cycles || !has_new_cycles(synthesizer, &synthesizer->at_last_cycles))
        return 0;
    sample.period = synthesizer->settled_cycles - synthesizer->at_last_cycles.cycles;
    return emit_with_ipc(synthesizer, pt->cycles, sample, &synthesizer->at_last_cycles);
}

/* An instruction of a straight run. */
struct run_cursor {
    struct code_view code;
    struct block *block; /* NULL if the code is gone */
    unsigned index;
    uint64_t ip;
};

static int move_cursor(struct run_cursor *cursor, uint64_t count)
{
    while (cursor->block && count--) {
        struct block *block = cursor->block;
        cursor->ip += block->lengths[cursor->index++];
        if (cursor->index < block->count)
            continue;
        if (!block->follow[0])
            TRY(block_find(&cursor->code, cursor->ip, &block->follow[0]));
        cursor->block = block->follow[0];
        cursor->index = 0;
    }
    return 0;
}

/* Counts the event's instructions, and finds those among them that a sample falls on. */
static int sample_instructions(struct pt_synthesizer *synthesizer, const struct flow_event *event,
                               uint64_t until_sample)
{
    struct run_cursor cursor = {{&synthesizer->pt->blocks, synthesizer->provider,
                                 code_context_of(synthesizer->place.thread), synthesizer->mode},
                                .ip = synthesizer->ip};
    uint64_t left = event->instructions;
    bool exact_at_end = synthesizer->cycles_are_exact;

    block_cache_trim(cursor.code.cache);
    TRY(block_find(&cursor.code, cursor.ip, &cursor.block));
    for (bool is_first = true; until_sample <= left; is_first = false) {
        TRY(move_cursor(&cursor, until_sample - is_first));
        left -= until_sample;
        synthesizer->now.instructions += until_sample;
        synthesizer->cycles_are_exact = exact_at_end && !left;
        if (synthesizer->cycles_are_exact)
            synthesizer->settled_cycles = synthesizer->now.cycles;

        const struct block *block = cursor.block;
        struct flow_sample sample = pt_sample_at(synthesizer, cursor.ip, 0, 0, 0);
        if (!left && event->kind == FLOW_BRANCH && event->length)
            sample =
                pt_sample_at(synthesizer, event->ip, event->value, event->flags, event->length);
        else if (block)
            sample =
                pt_sample_at(synthesizer, cursor.ip, 0,
                             (cursor.ip == block->last ? block->flags : 0) |
                                 (event->kind == FLOW_BRANCH ? event->flags & BRANCH_IN_TX : 0),
                             block->lengths[cursor.index]);
        TRY(feed_instruction(synthesizer, sample));
        until_sample = instructions_until_sample(synthesizer);
    }
    synthesizer->now.instructions += left;
    synthesizer->cycles_are_exact = exact_at_end;
    return 0;
}

static int report_ratio(struct pt_synthesizer *synthesizer, uint64_t ip)
{
    const struct pt_trace *pt = synthesizer->pt;
    uint32_t base = pt->setup.clock.max_non_turbo_ratio;
    uint64_t bus_khz = base ? ns_to_ticks(&pt->conversion, NS_PER_SECOND) / base / 1000 : 0;

    synthesizer->ratio_was_reported = true;
    return emit_synthetic(synthesizer, SYNTHETIC_CBR, ip, synthesizer->ratio | base << 16,
                          (uint32_t)(synthesizer->ratio * bus_khz));
}

static inline int run_instructions(struct pt_synthesizer *synthesizer,
                                   const struct flow_event *event)
{
    if (synthesizer->pt->is_periodic && event->instructions) {
        uint64_t until_sample = instructions_until_sample(synthesizer);
        if (until_sample <= event->instructions)
            return sample_instructions(synthesizer, event, until_sample);
    }
    synthesizer->now.instructions += event->instructions;
    return 0;
}

static void set_tsc(struct pt_synthesizer *synthesizer, uint64_t tsc)
{
    synthesizer->tsc = tsc;
    if (synthesizer->pt->aux->is_timed)
        synthesizer->place.time = tsc_to_ns(&synthesizer->pt->conversion, tsc);
}

/* As in perf, on the way into user code, so that the time follows that of side-band records. */
static void estimate_time(struct pt_synthesizer *synthesizer, uint64_t more_instructions)
{
    uint8_t base = synthesizer->pt->setup.clock.max_non_turbo_ratio;
    uint64_t ticks = 2 * (synthesizer->now.instructions + more_instructions -
                          synthesizer->instructions_at_packet);

    if (synthesizer->packet_tsc)
        set_tsc(synthesizer,
                synthesizer->packet_tsc +
                    (synthesizer->ratio && base ? ticks * base / synthesizer->ratio : ticks));
}

static inline bool enters_user_code(const struct pt_trace *pt, const struct flow_event *branch)
{
    uint64_t kernel_start = pt->sampler.kernel_start;
    return UNLIKELY(branch->ip - 1 >= kernel_start - 1) && branch->value &&
           branch->value < kernel_start;
}

static void settle_inexact_cycles(struct pt_synthesizer *synthesizer)
{
    if (synthesizer->tells_cycles_anywhere)
        synthesizer->settled_cycles = synthesizer->now.cycles;
}

static int on_unusual_branch(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    struct pt_trace *pt = synthesizer->pt;

    synthesizer->is_running = !(event->flags & BRANCH_TRACE_END);
    synthesizer->lacks_code = false;
    if (event->flags & BRANCH_TRACE_BEGIN)
        settle_inexact_cycles(synthesizer);
    synthesizer->period_has_begun &= synthesizer->is_running;
    if (!(event->flags & BRANCH_TX_ABORT) || !pt->transactions)
        return 0;
    return emit_sample(synthesizer, pt->transactions,
                       pt_sample_at(synthesizer, event->ip, event->value, event->flags, 0), NULL);
}

static inline int on_branch(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    struct pt_trace *pt = synthesizer->pt;

    if (enters_user_code(pt, event))
        estimate_time(synthesizer, event->instructions);
    if (UNLIKELY(!synthesizer->ratio_was_reported))
        TRY(report_ratio(synthesizer, event->ip));
    TRY(run_instructions(synthesizer, event));
    if (synthesizer->cycles_are_exact)
        synthesizer->settled_cycles = synthesizer->now.cycles;
    if (UNLIKELY(event->flags & UNUSUAL_BRANCH))
        TRY(on_unusual_branch(synthesizer, event));
    if (synthesizer->place.flow)
        TRY(thread_flow_follow(synthesizer->place.flow, event));

    synthesizer->ip = event->value;
    if (pt->sampler.branches && event->flags & pt->sampler.branch_filter)
        TRY(emit_sample(
            synthesizer, pt->sampler.branches,
            pt_sample_at(synthesizer, event->ip, event->value, event->flags, event->length),
            &synthesizer->at_last_branch));
    synthesizer->cycles_are_exact = false;
    return 0;
}

static int on_branch_with_events(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    struct flow_event branch = *event;

    if (enters_user_code(synthesizer->pt, event))
        estimate_time(synthesizer, event->instructions);
    if (!event->length) { /* all its instructions come before it */
        TRY(run_instructions(synthesizer, event));
        branch.instructions = 0;
    }
    TRY(pt_emit_events_of_branch(synthesizer, &branch));
    TRY(on_branch(synthesizer, &branch));
    if (synthesizer->state_flags & BRANCH_TOGGLES_INTERRUPTS)
        synthesizer->state_flags ^= BRANCH_INTERRUPTS_OFF | BRANCH_TOGGLES_INTERRUPTS;
    return 0;
}

static int on_error(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    struct thread_flow *flow = synthesizer->place.flow;

    /* An interrupt from missing code to missing code returns unseen. */
    if (flow && synthesizer->lacks_code && flow->calls.count &&
        vec_last(&flow->calls)->is_interrupt)
        flow->calls.count--;
    synthesizer->is_running = synthesizer->period_has_begun = false;
    synthesizer->coming_event = synthesizer->event_data.count = 0;
    memset(synthesizer->pebs.present, 0, sizeof(synthesizer->pebs.present));
    synthesizer->lacks_code = event->value == FLOW_NO_CODE;
    return aux_trace_report_error(synthesizer->pt->aux, (enum flow_error)event->value,
                                  flow_place_error(&synthesizer->place, event->ip));
}

static int on_milestone(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    const struct event *transactions = synthesizer->pt->transactions;
    bool tells_exactness = event->kind == FLOW_PTWRITE || event->kind == FLOW_EXSTOP;

    TRY(run_instructions(synthesizer, event));
    if (event->instructions)
        synthesizer->ip = event->ip;
    switch (event->kind) {
    case FLOW_ADVANCE: /* exact cycles here are those of a branch that was not taken */
        if (synthesizer->pt->aux->options.approximates_ipc)
            synthesizer->settled_cycles = synthesizer->now.cycles;
        synthesizer->cycles_are_exact = false;
        return 0;
    case FLOW_EVENT:
        return pt_on_event(synthesizer, event);
    case FLOW_INTERRUPT_FLAG:
        return pt_on_interrupt_flag(synthesizer, event);
    case FLOW_PEBS:
        return pebs_record_feed(&synthesizer->pebs, synthesizer->pt, &synthesizer->place,
                                event->ip);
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
        settle_inexact_cycles(synthesizer);
        TRY(emit_synthetic(synthesizer, SYNTHETIC_PSB, event->ip, 0, event->value));
        return synthesizer->ratio_was_reported ? 0 : report_ratio(synthesizer, event->ip);
    case FLOW_TRANSACTION:
        return transactions
                   ? emit_sample(synthesizer, transactions,
                                 pt_sample_at(synthesizer, event->ip, 0, event->flags, 0), NULL)
                   : 0;
    default:
        return emit_synthetic(synthesizer, SYNTHETIC_PTWRITE + (event->kind - FLOW_PTWRITE),
                              event->ip, tells_exactness && event->flags, event->value);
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

static void on_cycles(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    bool approximates = synthesizer->pt->aux->options.approximates_ipc;

    synthesizer->now.cycles += event->value;
    synthesizer->cycles_are_exact = event->flags & CYCLES_ARE_EXACT;
    synthesizer->tells_cycles_anywhere = approximates || event->flags & CYCLES_ARE_ESTIMATED;
    if (approximates && !synthesizer->cycles_are_exact)
        synthesizer->settled_cycles = synthesizer->now.cycles;
}

static int on_note(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    const struct event *instructions = synthesizer->pt->sampler.instructions;

    switch (event->kind) {
    case FLOW_CYCLES:
        on_cycles(synthesizer, event);
        return 0;
    case FLOW_COMING_EVENT ... FLOW_INTERRUPTS:
        pt_on_event_note(synthesizer, event);
        return 0;
    case FLOW_PEBS_ITEM:
        pebs_record_add(&synthesizer->pebs, event);
        return 0;
    case FLOW_PACKETS:
        return 0;
    case FLOW_RATIO:
        synthesizer->ratio_was_reported &= synthesizer->ratio == event->value;
        synthesizer->ratio = (uint8_t)event->value;
        return 0;
    case FLOW_MODE:
        synthesizer->mode = (uint8_t)event->value;
        return 0;
    case FLOW_CONTEXT:
        return flow_sampler_enter_thread(&synthesizer->pt->sampler, &synthesizer->place,
                                         code_context_thread(event->value));
    case FLOW_HOP:
        return instructions
                   ? emit_sample(
                         synthesizer, instructions,
                         pt_sample_at(synthesizer, event->ip, event->value, event->flags, 0), NULL)
                   : 0;
    default:
        return on_sync(synthesizer, event);
    }
}

static inline bool is_plain(const struct pt_trace *pt, const struct flow_event *event,
                            unsigned special)
{
    if (LIKELY(event->kind == FLOW_PATH))
        return special == UNUSUAL_BRANCH;
    return event->kind == FLOW_BRANCH && !(event->flags & special) &&
           (event->ip < pt->sampler.kernel_start || event->value >= pt->sampler.kernel_start);
}

static ALWAYS_INLINE int feed_plain(struct pt_synthesizer *synthesizer,
                                    const struct flow_event *event)
{
    const struct pt_trace *pt = synthesizer->pt;
    bool is_path = event->kind == FLOW_PATH;
    struct flow_sample sample =
        flow_sampler_at(&pt->sampler, &synthesizer->place, is_path ? 0 : event->ip, event->value,
                        event->flags, event->length);

    if (is_path) {
        sample.ip = event->ip;
        sample.path_length = event->length;
    } else if (!(event->flags & pt->sampler.branch_filter)) {
        return 0;
    }
    return feed_flow_sample(pt->aux->feed, pt->sampler.branches, synthesizer->place.thread, sample);
}

/* With a filter, a path is no single sample. */
static int feed_branches_of_path(struct pt_synthesizer *synthesizer, const struct flow_event *path)
{
    const uint16_t filter = synthesizer->pt->sampler.branch_filter;
    const struct flow_event *end = flow_path(path) + path->length;

    for (const struct flow_event *branch = flow_path(path); branch != end; branch++)
        if (branch->flags & filter)
            TRY(feed_plain(synthesizer, branch));
    return 0;
}

static inline bool has_events_for_branches(const struct pt_synthesizer *synthesizer)
{
    return synthesizer->state_flags | synthesizer->coming_event;
}

/* Nearly every event needs only counting and at most brief samples. This takes those that come
 * next. */
static int take_plain_events(struct pt_synthesizer *synthesizer, const struct flow_event **next,
                             const struct flow_event *end)
{
    const struct pt_trace *pt = synthesizer->pt;
    const struct flow_event *event = *next;

    if (synthesizer->place.flow || synthesizer->cycles_are_exact ||
        !synthesizer->ratio_was_reported || pt->sampler.left_to_skip ||
        (pt->period_ticks && !synthesizer->period_has_begun) ||
        has_events_for_branches(synthesizer))
        return 0;

    /* The next branch that is sampled may have cycles to tell of. */
    unsigned special = UNUSUAL_BRANCH;
    if (pt->sampler.branches && has_new_cycles(synthesizer, &synthesizer->at_last_branch))
        special |= pt->sampler.branch_filter;
    if (special & BRANCH_TAKEN)
        return 0;

    uint64_t until_sample = pt->is_periodic ? instructions_until_sample(synthesizer) : UINT64_MAX;
    const bool is_filtered = pt->sampler.branches && pt->sampler.branch_filter != BRANCH_TAKEN;
    uint64_t counted = 0;
    for (; event != end && is_plain(pt, event, special) &&
           counted + event->instructions < until_sample;
         event++) {
        /* A worker wrote these, so they are in another CPU's cache. */
        prefetch((const void *)((uintptr_t)event + (size_t)32 * CACHE_LINE_SIZE));
        counted += event->instructions;
        if (is_filtered && event->kind == FLOW_PATH)
            TRY(feed_branches_of_path(synthesizer, event));
        else if (pt->sampler.branches)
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

    for (; event != end && synthesizer->place.time <= until; event++) {
        TRY(take_plain_events(synthesizer, &event, end));
        if (event == end)
            break;
        if (event->kind == FLOW_BRANCH)
            TRY(UNLIKELY(has_events_for_branches(synthesizer))
                    ? on_branch_with_events(synthesizer, event)
                    : on_branch(synthesizer, event));
        else if (event->kind == FLOW_PATH)
            TRY(on_path(synthesizer, event));
        else
            TRY(event->kind < FLOW_SYNC ? on_milestone(synthesizer, event)
                                        : on_note(synthesizer, event));
    }
    *next = event;
    return 0;
}
