/* The calls that act on all of a meter's counters. */
#include "kernel/meter/state.h"

static int each_leader(struct perk_meter *meter, int (*act)(struct perk_counter *, unsigned flags),
                       unsigned flags)
{
    TRY(meter_check_open(meter));
    vec_each(counter, &meter->counters) {
        if (counter->is_leader)
            TRY(act(counter, flags));
    }
    return 0;
}

int perk_meter_enable(struct perk_meter *meter)
{
    return each_leader(meter, perk_counter_enable, PERF_IOC_FLAG_GROUP);
}

/* Members stop with their leader. Left enabled, they also start with it again, all at once. */
int perk_meter_disable(struct perk_meter *meter)
{
    return each_leader(meter, perk_counter_disable, 0);
}

int perk_meter_reset(struct perk_meter *meter)
{
    return each_leader(meter, perk_counter_reset, PERF_IOC_FLAG_GROUP);
}

struct perk_counter *perk_meter_counter(struct perk_meter *meter, size_t event, size_t index)
{
    if (event >= meter->events.count || index >= meter->events.items[event].counters.count)
        return NULL;
    return meter->events.items[event].counters.items[index];
}

/* A thread's counters on several CPUs are enabled together, and run by turns. */
static void add_to_subtotal(const struct perk_counter *counter, const struct perk_count *count)
{
    struct perk_count *subtotal = &counter->meter->events.items[counter->event->index].subtotal;

    subtotal->value += count->value;
    subtotal->time_enabled = MAX(subtotal->time_enabled, count->time_enabled);
    subtotal->time_running += count->time_running;
    subtotal->id = subtotal->id ?: count->id;
    subtotal->lost += count->lost;
}

/* Each thread or CPU is scaled by itself, since each has its own rate and its own turns. */
static void add_subtotals(struct perk_meter *meter, struct perk_count *totals)
{
    vec_each(metered, &meter->events) {
        const struct perk_count *part = &metered->subtotal;
        struct perk_count *total = &totals[metered - meter->events.items];

        total->value += part->value;
        total->scaled += count_scale(part->value, part->time_enabled, part->time_running);
        total->time_enabled += part->time_enabled;
        total->time_running += MIN(part->time_running, part->time_enabled ?: UINT64_MAX);
        total->id = total->id ?: part->id;
        total->lost += part->lost;
        metered->subtotal = (struct perk_count){0};
    }
}

/* Returns how many counters, from this one on, the read has served. */
static int read_from(struct perk_counter *first)
{
    struct perk_count count;

    if (!first->is_leader || first->member_count == 1) {
        TRY(perk_counter_read(first, &count));
        add_to_subtotal(first, &count);
        return 1;
    }
    TRY(counter_read_words(first));
    for (size_t member = 0; member < first->member_count; member++) {
        counts_decode(first->words, first->read_format, member, &count);
        add_to_subtotal(first + member, &count);
    }
    return (int)first->member_count;
}

static bool is_same_subject(const struct perk_counter *a, const struct perk_counter *b)
{
    return a->thread == b->thread && (a->thread != -1 || a->cpu == b->cpu);
}

int perk_meter_read(struct perk_meter *meter, struct perk_count *counts, size_t capacity)
{
    TRY(meter_check_open(meter));
    if (capacity < meter->events.count)
        return failure(ENOSPC, "the meter has %zu events, and there is room for %zu counts",
                       meter->events.count, capacity);
    if (meter->events.count == 1 && meter->counters.count == 1)
        return perk_counter_read(meter->counters.items, counts);

    struct perk_counter *end = meter->counters.items + meter->counters.count;
    memset(counts, 0, meter->events.count * sizeof(*counts));
    for (struct perk_counter *counter = meter->counters.items; counter < end;) {
        int served = read_from(counter);
        if (served < 0 || counter + served == end || !is_same_subject(counter, counter + served))
            add_subtotals(meter, counts);
        TRY(served);
        counter += served;
    }
    return 0;
}
