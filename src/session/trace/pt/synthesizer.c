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

static inline struct flow_sample sample_at(const struct pt_synthesizer *synthesizer, uint64_t ip,
                                           uint64_t target, uint16_t flags, uint8_t length)
{
    return flow_sampler_at(&synthesizer->pt->sampler, &synthesizer->place, ip, target, flags,
                           length);
}

/* `since` is where this event's last count of cycles ended, or NULL if it has none. */
static int emit_full_sample(struct pt_synthesizer *synthesizer, const struct event *event,
                            const struct flow_sample *brief, struct cycle_mark *since,
                            const void *raw, size_t raw_size)
{
    struct feed *feed = synthesizer->pt->aux->feed;
    struct sample sample;

    TRY(flow_sampler_expand(&synthesizer->pt->sampler, &synthesizer->place, event, brief, &sample));
    if (since && synthesizer->cycles_are_exact && synthesizer->now.cycles != since->cycles) {
        sample.ipc_instructions = synthesizer->now.instructions - since->instructions;
        sample.ipc_cycles = synthesizer->now.cycles - since->cycles;
        *since = synthesizer->now;
    }
    if (raw_size) {
        void *copy = TRY_MEMORY(feed_allocate(feed, raw_size));
        sample.raw = memcpy(copy, raw, raw_size);
        sample.raw_size = (uint32_t)raw_size;
    }
    return feed_synthesized_sample(feed, &sample, synthesizer->place.thread);
}

static inline int emit_sample(struct pt_synthesizer *synthesizer, const struct event *event,
                              struct flow_sample brief, struct cycle_mark *since)
{
    struct flow_sampler *sampler = &synthesizer->pt->sampler;

    if (LIKELY(!synthesizer->cycles_are_exact))
        return flow_sampler_feed(sampler, &synthesizer->place, event, brief);
    return flow_sampler_skips(sampler)
               ? 0
               : emit_full_sample(synthesizer, event, &brief, since, NULL, 0);
}

/* The raw data is `word` and, unless it is EXSTOP's, `payload`. */
static int emit_synthetic(struct pt_synthesizer *synthesizer, enum synthetic_kind kind, uint64_t ip,
                          uint32_t word, uint64_t payload)
{
    const struct event *event = synthesizer->pt->synthetic[kind];
    struct flow_sample brief = sample_at(synthesizer, ip, 0, 0, 0);
    uint8_t raw[sizeof(word) + sizeof(payload)];

    if (!event || (kind != SYNTHETIC_CBR && flow_sampler_skips(&synthesizer->pt->sampler)))
        return 0;
    memcpy(mempcpy(raw, &word, sizeof(word)), &payload, sizeof(payload));
    return emit_full_sample(synthesizer, event, &brief, NULL, raw,
                            kind == SYNTHETIC_EXSTOP ? sizeof(word) : sizeof(raw));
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
    if (pt->period_ticks) {
        uint64_t period = estimated_ticks(synthesizer) & ~(pt->period_ticks - 1);
        synthesizer->last_sampled_period =
            MAX(period, synthesizer->last_sampled_period + pt->period_ticks);
    }
    if (pt->sampler.instructions)
        TRY(emit_sample(synthesizer, pt->sampler.instructions, sample,
                        &synthesizer->at_last_instruction));
    sample.period = synthesizer->now.cycles - synthesizer->at_last_cycles.cycles;
    if (!pt->cycles || !synthesizer->cycles_are_exact || !sample.period)
        return 0;
    return emit_sample(synthesizer, pt->cycles, sample, &synthesizer->at_last_cycles);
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

        const struct block *block = cursor.block;
        struct flow_sample sample = sample_at(synthesizer, cursor.ip, 0, 0, 0);
        if (!left && event->kind == FLOW_BRANCH && event->length)
            sample = sample_at(synthesizer, event->ip, event->value, event->flags, event->length);
        else if (block)
            sample = sample_at(synthesizer, cursor.ip, 0,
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

static int on_unusual_branch(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    struct pt_trace *pt = synthesizer->pt;

    synthesizer->is_running = !(event->flags & BRANCH_TRACE_END);
    synthesizer->lacks_code = false;
    synthesizer->period_has_begun &= synthesizer->is_running;
    if (!(event->flags & BRANCH_TX_ABORT) || !pt->transactions)
        return 0;
    return emit_sample(synthesizer, pt->transactions,
                       sample_at(synthesizer, event->ip, event->value, event->flags, 0), NULL);
}

static inline int on_branch(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    struct pt_trace *pt = synthesizer->pt;
    uint64_t kernel_start = pt->sampler.kernel_start;

    if (UNLIKELY(event->ip - 1 >= kernel_start - 1) && event->value && event->value < kernel_start)
        estimate_time(synthesizer, event->instructions);
    if (UNLIKELY(!synthesizer->ratio_was_reported))
        TRY(report_ratio(synthesizer, event->ip));
    TRY(run_instructions(synthesizer, event));
    if (UNLIKELY(event->flags & UNUSUAL_BRANCH))
        TRY(on_unusual_branch(synthesizer, event));
    if (synthesizer->place.flow)
        TRY(thread_flow_follow(synthesizer->place.flow, event));

    synthesizer->ip = event->value;
    if (pt->sampler.branches && event->flags & pt->sampler.branch_filter)
        TRY(emit_sample(
            synthesizer, pt->sampler.branches,
            sample_at(synthesizer, event->ip, event->value, event->flags, event->length),
            &synthesizer->at_last_branch));
    synthesizer->cycles_are_exact = false;
    return 0;
}

static int on_error(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    synthesizer->is_running = synthesizer->period_has_begun = false;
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
        TRY(emit_synthetic(synthesizer, SYNTHETIC_PSB, event->ip, 0, event->value));
        return synthesizer->ratio_was_reported ? 0 : report_ratio(synthesizer, event->ip);
    case FLOW_TRANSACTION:
        return transactions
                   ? emit_sample(synthesizer, transactions,
                                 sample_at(synthesizer, event->ip, 0, event->flags, 0), NULL)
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

static int on_note(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    const struct event *instructions = synthesizer->pt->sampler.instructions;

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
        return flow_sampler_enter_thread(&synthesizer->pt->sampler, &synthesizer->place,
                                         code_context_thread(event->value));
    case FLOW_HOP:
        return instructions
                   ? emit_sample(synthesizer, instructions,
                                 sample_at(synthesizer, event->ip, event->value, event->flags, 0),
                                 NULL)
                   : 0;
    default:
        return on_sync(synthesizer, event);
    }
}

static inline bool is_plain(const struct pt_trace *pt, const struct flow_event *event)
{
    if (LIKELY(event->kind == FLOW_PATH))
        return !pt->sampler.branches || pt->sampler.branch_filter == BRANCH_TAKEN;
    return event->kind == FLOW_BRANCH && !(event->flags & UNUSUAL_BRANCH) &&
           (event->ip < pt->sampler.kernel_start || event->value >= pt->sampler.kernel_start);
}

static inline int feed_plain(struct pt_synthesizer *synthesizer, const struct flow_event *event)
{
    const struct pt_trace *pt = synthesizer->pt;
    bool is_path = event->kind == FLOW_PATH;
    struct flow_sample sample =
        sample_at(synthesizer, is_path ? 0 : event->ip, event->value, event->flags, event->length);

    if (is_path) {
        sample.ip = event->ip;
        sample.path_length = event->length;
    } else if (!(event->flags & pt->sampler.branch_filter)) {
        return 0;
    }
    return feed_flow_sample(pt->aux->feed, pt->sampler.branches, synthesizer->place.thread, sample);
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
        (pt->period_ticks && !synthesizer->period_has_begun))
        return 0;

    uint64_t until_sample = pt->is_periodic ? instructions_until_sample(synthesizer) : UINT64_MAX;
    uint64_t counted = 0;
    for (; event != end && is_plain(pt, event) && counted + event->instructions < until_sample;
         event++) {
        /* A worker wrote these, so they are in another CPU's cache. */
        prefetch((const void *)((uintptr_t)event + (size_t)32 * CACHE_LINE_SIZE));
        counted += event->instructions;
        if (pt->sampler.branches)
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
