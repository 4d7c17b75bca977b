#include "record/rewrite/off_cpu.h"

#include "base/clock.h"
#include "format/attribution.h"
#include "format/encode.h"
#include "format/sample_encode.h"
#include "record/rewrite/call_chain.h"

/* A thread's last. It belongs to the wait, if any, that includes these times. */
struct seen_stack {
    call_chain chain;
    struct cut_tally cut;
    uint64_t from;
    uint64_t until;
};

static void seen_stack_free(struct seen_stack *stack)
{
    vec_release(&stack->chain);
    free(stack);
}

static void forget_all_stacks(struct off_cpu *off_cpu)
{
    map_each(slot, &off_cpu->stacks)
        seen_stack_free((struct seen_stack *)(uintptr_t)slot->value);
    map_release(&off_cpu->stacks);
}

void off_cpu_release(struct off_cpu *off_cpu)
{
    forget_all_stacks(off_cpu);
    intervals_release(&off_cpu->waits);
    text_release(&off_cpu->stack_copy);
}

static int find_stack(struct off_cpu *off_cpu, uint32_t tid, struct seen_stack **found)
{
    if ((*found = map_get_pointer(&off_cpu->stacks, tid)))
        return 0;

    AUTO_FREE struct seen_stack *stack = TRY_MEMORY(mem_new(struct seen_stack));
    TRY(map_put_pointer(&off_cpu->stacks, tid, stack));
    *found = TAKE(stack);
    return 0;
}

/* The idle task waits for nothing, and the last switch of a thread looks like a wait. */
static bool can_wait(const struct delivery *delivery)
{
    return delivery->sample.tid > 0 && !delivery->thread->has_exited;
}

/* The kernel's own switches have no cpumode. */
static enum off_cpu_cue_kind cue_of(const struct record *record)
{
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static void forget_stack(struct seen_stack *stack)
{
    *stack = (struct seen_stack){stack->chain};
    stack->chain.count = 0;
}

int off_cpu_note_stack(struct off_cpu *off_cpu, const struct sample *sample, struct cut_tally cut)
{
    struct seen_stack *stack;

    intervals_abandon(&off_cpu->waits, (uint32_t)sample->tid); /* it has run */
    TRY(find_stack(off_cpu, (uint32_t)sample->tid, &stack));
    forget_stack(stack);
    stack->cut = cut;
    return call_chain_copy(&stack->chain, sample);
}

/*
 * Records arrive late, so the thread may have gone on to another wait. Which one shows when the
 * records catch up, and until then there is nothing to gain from looking again.
 */
static int look_at_stack(struct off_cpu *off_cpu, struct seen_stack *stack,
                         const struct delivery *delivery)
{
    clockid_t clock = off_cpu->event->attr.clockid;

    if (delivery->sample.time <= stack->from)
        return 0;
    forget_stack(stack);
    stack->from = clock_now(clock);
    TRY(blocked_stack_read(delivery, &off_cpu->stack_copy, &stack->chain));
    stack->until = clock_now(clock);
    return 0;
}

static int begin_wait(struct off_cpu *off_cpu, const struct delivery *delivery)
{
    const struct sample *sample = &delivery->sample;
    bool is_guess = cue_of(sample->record) == OFF_CPU_GUESS;
    uint32_t tid = (uint32_t)sample->tid;
    struct seen_stack *stack;
    struct interval *wait;

    if (is_guess && intervals_find(&off_cpu->waits, tid))
        return 0;
    TRY(find_stack(off_cpu, tid, &stack));
    if (is_guess || off_cpu_reads_stacks(off_cpu->event))
        TRY(look_at_stack(off_cpu, stack, delivery));
    if (is_guess && !stack->chain.count)
        return 0;
    TRY(intervals_begin(&off_cpu->waits, tid, 0, sample->time, &wait));
    memcpy(wait->payload, sample, sizeof(*sample));
    return 0;
}

/* Every wait ends in the scheduler, so the place that counts is the last in user space. */
static void set_stack(struct sample *sample, const call_chain *chain)
{
    size_t marker = 0;

    while (marker + 1 < chain->count && chain->items[marker] != PERF_CONTEXT_USER)
        marker++;
    bool has_user_frames =
        marker + 1 < chain->count && chain->items[marker + 1] != PERF_CONTEXT_USER;
    sample->ip = chain->items[has_user_frames ? marker + 1 : 1];
    sample->misc = has_user_frames ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL;
    sample->callchain = chain->items;
    sample->callchain_count = (uint32_t)chain->count;
}

static int write_wait(void *context, const struct interval *wait, uint64_t end)
{
    struct off_cpu *off_cpu = context;
    const struct seen_stack *stack = map_get_pointer(&off_cpu->stacks, wait->key);
    struct sample sample;

    memcpy(&sample, wait->payload, sizeof(sample));
    sample.event = off_cpu->event;
    sample.period = end - wait->start;
    sample.time = end;
    sample.misc = PERF_RECORD_MISC_USER;
    if (stack->until <= end && stack->chain.count > 1) {
        set_stack(&sample, &stack->chain);
        cut_tally_add(&off_cpu->cuts, stack->cut);
    }
    return sample.period ? sample_encode(off_cpu->out, &sample) : 0;
}

static int cut_waits(struct off_cpu *off_cpu, const struct sample *cue)
{
    enum off_cpu_cue_kind kind = cue_of(cue->record);

    TRY(intervals_cut(&off_cpu->waits, cue->time, write_wait, off_cpu));
    if (kind == OFF_CPU_CUT)
        return 0;
    off_cpu->is_in_gap = kind == OFF_CPU_GAP;
    intervals_abandon_all(&off_cpu->waits);
    forget_all_stacks(off_cpu);
    return 0;
}

static void mark_running(struct off_cpu *off_cpu, struct seen_stack *stack,
                         const struct sample *sample)
{
    intervals_abandon(&off_cpu->waits, (uint32_t)sample->tid);
    if (stack->until <= sample->time)
        forget_stack(stack);
}

int off_cpu_follow(struct off_cpu *off_cpu, const struct delivery *delivery, struct text *out)
{
    const struct sample *sample = &delivery->sample;
    const struct record *record = sample->record;
    bool is_switch = record_is_switch(record) && sample->event->index == off_cpu->event->index;
    bool leaves = is_switch && record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    uint32_t tid = (uint32_t)sample->tid;

    off_cpu->out = out;
    if (is_switch && cue_of(record) > OFF_CPU_GUESS)
        return cut_waits(off_cpu, sample);
    if (leaves && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) && can_wait(delivery) &&
        !off_cpu->is_in_gap)
        return begin_wait(off_cpu, delivery);

    struct seen_stack *stack = map_get_pointer(&off_cpu->stacks, tid);
    if (!stack)
        return 0;
    if (delivery->thread->has_exited) {
        intervals_abandon(&off_cpu->waits, tid);
        map_remove(&off_cpu->stacks, tid);
        seen_stack_free(stack);
    } else if (is_switch) {
        const struct interval *wait =
            leaves ? NULL : intervals_end(&off_cpu->waits, tid, 0, sample->time);
        if (wait)
            TRY(write_wait(off_cpu, wait, sample->time));
        mark_running(off_cpu, stack, sample);
    } else if (record->type == PERF_RECORD_SAMPLE && intervals_find(&off_cpu->waits, tid) &&
               sample_cpumode(sample) == PERF_RECORD_MISC_USER) {
        mark_running(off_cpu, stack, sample); /* the record of its waking was lost */
    } else if (record->type == PERF_RECORD_MMAP2 && stack->from > sample->time) {
        forget_stack(stack); /* it was unwound without this mapping */
    }
    return 0;
}

void off_cpu_encode_cue(struct text *out, const struct event *event, struct off_cpu_cue cue)
{
    size_t start = begin_record(out, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT | cue.kind);

    encode_u32(out, cue.thread.pid);
    encode_u32(out, cue.thread.tid);
    encode_u64(out, cue.time);
    if (event_samples(event, PERF_SAMPLE_ID))
        encode_u64(out, event->ids.items[0]);
    if (event_samples(event, PERF_SAMPLE_CPU))
        encode_u64(out, 0);
    encode_u64(out, event->ids.items[0]); /* there are several events, so each has an identifier */
    end_record(out, start);
}
