#include "record/rewrite/off_cpu.h"

#include "base/clock.h"
#include "format/attribution.h"
#include "format/encode.h"
#include "format/sample_encode.h"
#include "record/rewrite/blocked_stack.h"

struct waiter {
    bool is_blocked;
    struct sample switch_out;

    /* The last stack seen. It belongs to the wait, if any, that includes these times. */
    call_chain chain;
    struct cut_tally cut;
    uint64_t seen_from;
    uint64_t seen_until;
};

static void waiter_free(struct waiter *waiter)
{
    vec_release(&waiter->chain);
    free(waiter);
}

void off_cpu_release(struct off_cpu *off_cpu)
{
    map_each(slot, &off_cpu->threads)
        waiter_free((struct waiter *)(uintptr_t)slot->value);
    map_release(&off_cpu->threads);
    text_release(&off_cpu->stack_copy);
}

static int find_waiter(struct off_cpu *off_cpu, int32_t tid, struct waiter **found)
{
    if ((*found = map_get_pointer(&off_cpu->threads, (uint32_t)tid)))
        return 0;

    AUTO_FREE struct waiter *waiter = mem_new(struct waiter);
    if (!waiter)
        return -ENOMEM;
    TRY(map_put_pointer(&off_cpu->threads, (uint32_t)tid, waiter));
    *found = TAKE(waiter);
    return 0;
}

/* The idle task waits for nothing, and the last switch of a thread looks like a wait. */
static bool can_wait(const struct delivery *delivery)
{
    return delivery->sample.tid > 0 && !delivery->thread->has_exited;
}

/* The kernel's own switches have no cpumode. */
static enum off_cpu_cue cue_of(const struct record *record)
{
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static void forget_stack(struct waiter *waiter)
{
    waiter->chain.count = 0;
    waiter->cut = (struct cut_tally){0};
    waiter->seen_from = waiter->seen_until = 0;
}

int off_cpu_note_stack(struct off_cpu *off_cpu, const struct sample *sample, struct cut_tally cut)
{
    struct waiter *waiter;

    TRY(find_waiter(off_cpu, sample->tid, &waiter));
    waiter->is_blocked = false;
    forget_stack(waiter);
    waiter->cut = cut;
    TRY(vec_reserve(&waiter->chain, sample->callchain_count));
    for (uint32_t i = 0; i < sample->callchain_count; i++)
        waiter->chain.items[waiter->chain.count++] = sample->callchain[i];
    return 0;
}

/*
 * Records arrive late, so the thread may have gone on to another wait. Which one shows when the
 * records catch up, and until then there is nothing to gain from looking again.
 */
static int look_at_stack(struct off_cpu *off_cpu, struct waiter *waiter,
                         const struct delivery *delivery)
{
    clockid_t clock = off_cpu->event->attr.clockid;

    if (delivery->sample.time <= waiter->seen_from)
        return 0;
    forget_stack(waiter);
    waiter->seen_from = clock_now(clock);
    TRY(blocked_stack_read(delivery, &off_cpu->stack_copy, &waiter->chain));
    waiter->seen_until = clock_now(clock);
    return 0;
}

static int begin_wait(struct off_cpu *off_cpu, const struct delivery *delivery)
{
    bool is_guess = cue_of(delivery->sample.record) == OFF_CPU_GUESS;
    struct waiter *waiter;

    TRY(find_waiter(off_cpu, delivery->sample.tid, &waiter));
    if (is_guess && waiter->is_blocked)
        return 0;
    if (is_guess || off_cpu_reads_stacks(off_cpu->event))
        TRY(look_at_stack(off_cpu, waiter, delivery));
    waiter->is_blocked = !is_guess || waiter->chain.count;
    waiter->switch_out = delivery->sample;
    return 0;
}

static int end_wait(struct off_cpu *off_cpu, struct waiter *waiter, uint64_t time, struct text *out)
{
    struct sample sample = waiter->switch_out;
    const call_chain *chain = &waiter->chain;

    if (!waiter->is_blocked || time <= sample.time)
        return 0;
    sample.event = off_cpu->event;
    sample.period = time - sample.time;
    sample.time = waiter->switch_out.time = time;
    sample.misc = PERF_RECORD_MISC_USER;
    if (waiter->seen_until <= time && chain->count > 1) {
        sample.callchain = chain->items;
        sample.callchain_count = (uint32_t)chain->count;
        cut_tally_add(&off_cpu->cuts, waiter->cut);

        /* Every wait ends in the scheduler, so the place that counts is the last in user space. */
        size_t marker = 0;
        while (marker + 1 < chain->count && chain->items[marker] != PERF_CONTEXT_USER)
            marker++;
        bool has_user_frames =
            marker + 1 < chain->count && chain->items[marker + 1] != PERF_CONTEXT_USER;
        sample.ip = chain->items[has_user_frames ? marker + 1 : 1];
        sample.misc = has_user_frames ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL;
    }
    return sample_encode(out, &sample);
}

static void mark_running(struct waiter *waiter, uint64_t time)
{
    waiter->is_blocked = false;
    if (waiter->seen_until <= time)
        forget_stack(waiter);
}

static int cut_waits(struct off_cpu *off_cpu, const struct sample *cue, struct text *out)
{
    enum off_cpu_cue kind = cue_of(cue->record);

    if (kind != OFF_CPU_CUT)
        off_cpu->is_in_gap = kind == OFF_CPU_GAP;
    map_each(slot, &off_cpu->threads) {
        struct waiter *waiter = (struct waiter *)(uintptr_t)slot->value;

        TRY(end_wait(off_cpu, waiter, cue->time, out));
        if (kind != OFF_CPU_CUT) {
            waiter->is_blocked = false;
            forget_stack(waiter);
        }
    }
    return 0;
}

int off_cpu_follow(struct off_cpu *off_cpu, const struct delivery *delivery, struct text *out)
{
    const struct sample *sample = &delivery->sample;
    const struct record *record = sample->record;
    bool is_switch = record_is_switch(record) && sample->event->index == off_cpu->event->index;
    bool leaves = is_switch && record->misc & PERF_RECORD_MISC_SWITCH_OUT;

    if (is_switch && cue_of(record) > OFF_CPU_GUESS)
        return cut_waits(off_cpu, sample, out);
    if (leaves && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) && can_wait(delivery) &&
        !off_cpu->is_in_gap)
        return begin_wait(off_cpu, delivery);

    struct waiter *waiter = map_get_pointer(&off_cpu->threads, (uint32_t)sample->tid);
    if (!waiter)
        return 0;
    if (delivery->thread->has_exited) {
        map_remove(&off_cpu->threads, (uint32_t)sample->tid);
        waiter_free(waiter);
    } else if (is_switch) {
        if (!leaves)
            TRY(end_wait(off_cpu, waiter, sample->time, out));
        mark_running(waiter, sample->time);
    } else if (record->type == PERF_RECORD_SAMPLE && waiter->is_blocked &&
               sample_cpumode(sample) == PERF_RECORD_MISC_USER) {
        mark_running(waiter, sample->time); /* the record of its waking was lost */
    } else if (record->type == PERF_RECORD_MMAP2 && waiter->seen_from > sample->time) {
        forget_stack(waiter); /* it was unwound without this mapping */
    }
    return 0;
}

void off_cpu_encode_cue(struct text *out, const struct event *event, enum off_cpu_cue cue,
                        struct target_thread thread, uint64_t time)
{
    size_t start = begin_record(out, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT | cue);

    encode_u32(out, thread.pid);
    encode_u32(out, thread.tid);
    encode_u64(out, time);
    if (event_samples(event, PERF_SAMPLE_ID))
        encode_u64(out, event->ids.items[0]);
    if (event_samples(event, PERF_SAMPLE_CPU))
        encode_u64(out, 0);
    encode_u64(out, event->ids.items[0]); /* there are several events, so each has an identifier */
    end_record(out, start);
}
