#include "session/repeat_counters.h"

#include "machine/resolver.h"
#include "session/batch.h"

enum {
    FEWEST_SLOTS = 1 << 10,
    MOST_SLOTS = 1 << 16,

    /* A slot's owner is a context, an event and a cpumode. Others are never counted here. */
    EVENT_SHIFT = 3,
    CONTEXT_SHIFT = 11,
    MOST_EVENTS = 1 << (CONTEXT_SHIFT - EVENT_SHIFT),
    MOST_CONTEXTS = 1 << 16,

    RECORDS_AHEAD = 12, /* whose slots are on their way into the cache */
    RECENT_THREADS = 256,
};

struct repeat_context {
    const struct thread_label *label;
    uint64_t user_lineage;
    uint64_t kernel_lineage;
};

/* It has the sums itself, as a second cache miss would double the cost of a sample. */
struct repeat_slot {
    uint64_t ip;
    uint32_t owner; /* 0 in a free slot */
    uint32_t samples;
    uint64_t period;
    struct weight *counter;
};

void repeat_counters_init(struct repeat_counters *repeats, struct thread_cache *threads)
{
    *repeats = (struct repeat_counters){.threads = threads};
    intern_init(&repeats->contexts, 0);
}

void repeat_counters_release(struct repeat_counters *repeats)
{
    free(repeats->slots);
    intern_release(&repeats->contexts);
}

static void flush_slot(struct repeat_slot *slot)
{
    if (slot->samples) {
        slot->counter->samples += slot->samples;
        slot->counter->period += slot->period;
        slot->period = slot->samples = 0;
    }
}

void repeat_counters_flush(struct repeat_counters *repeats)
{
    for (size_t i = 0; repeats->slots && i <= repeats->mask; i++)
        flush_slot(&repeats->slots[i]);
}

static struct repeat_context context_of_thread(const struct repeat_counters *repeats,
                                               const struct thread_state *thread)
{
    return (struct repeat_context){repeats->key == REPEATS_BY_THREAD ? thread->label
                                                                     : thread->label->by_name,
                                   thread->user_space->lineage, thread->kernel_space->lineage};
}

static inline uint32_t owner_of(uint32_t context_id, const struct event *event, uint16_t misc)
{
    return (context_id + 1) << CONTEXT_SHIFT | event->index << EVENT_SHIFT |
           (misc & PERF_RECORD_MISC_CPUMODE_MASK);
}

/* The cpumode has no part in it, so a slot can be prefetched by its ip alone. */
static inline struct repeat_slot *slot_for(const struct repeat_counters *repeats, uint32_t owner,
                                           uint64_t ip)
{
    return &repeats->slots[hash_mix((uint64_t)(owner >> EVENT_SHIFT) << 32, ip) & repeats->mask];
}

static int grow(struct repeat_counters *repeats)
{
    size_t old_size = repeats->slots ? repeats->mask + 1 : 0;
    size_t size = MAX(8 * old_size, FEWEST_SLOTS);
    struct repeat_slot *slots = TRY_MEMORY(mem_aligned(size, sizeof(*slots)));

    AUTO_FREE struct repeat_slot *old = repeats->slots;
    repeats->slots = slots;
    repeats->mask = size - 1;
    for (size_t i = 0; i < old_size; i++) /* those that were apart stay apart */
        if (old[i].owner)
            *slot_for(repeats, old[i].owner, old[i].ip) = old[i];
    return 0;
}

static bool is_brief(enum item_form form)
{
    return form == ITEM_FLOW_SAMPLE || form == ITEM_OPERATION_SAMPLE;
}

int repeat_counters_add(struct repeat_counters *repeats, const struct delivery *delivery,
                        struct weight *counter)
{
    const struct sample *sample = &delivery->sample;
    const struct address_space *space = space_of(delivery->thread, sample_cpumode(sample));
    bool can_repeat =
        repeats->is_for_trace ? is_brief(delivery->form) : delivery->form == ITEM_SAMPLE_RECORD;

    /* A JIT's addresses, and unmapped ones, can change their meaning within a lineage. */
    if (!can_repeat || !space || space->jit[0].dump ||
        location_is_unmapped(delivery->ip.location) || sample->event->index >= MOST_EVENTS ||
        intern_count(&repeats->contexts) == MOST_CONTEXTS)
        return 0;
    if (!repeats->slots || (++repeats->added > repeats->mask / 4 && repeats->mask + 1 < MOST_SLOTS))
        TRY(grow(repeats));

    const struct repeat_context key = context_of_thread(repeats, delivery->thread);
    const struct repeat_context *context =
        TRY_MEMORY(intern(&repeats->contexts, &key, sizeof(key)));
    uint32_t owner = owner_of(intern_id(context), sample->event, sample->misc);
    struct repeat_slot *slot = slot_for(repeats, owner, sample->ip);
    flush_slot(slot);
    *slot = (struct repeat_slot){sample->ip, owner, .counter = counter};
    return 0;
}

/* Yields MOST_CONTEXTS, which no slot has, if none of its samples has been counted. */
static uint32_t find_context(const struct repeat_counters *repeats,
                             const struct thread_state *thread)
{
    const struct repeat_context wanted = context_of_thread(repeats, thread);
    const struct repeat_context *context = intern_find(&repeats->contexts, &wanted, sizeof(wanted));

    return context ? intern_id(context) : MOST_CONTEXTS;
}

struct possible_repeat {
    struct repeat_slot *slot;
    uint64_t ip;
    uint64_t period;
    uint32_t owner;
};

static inline bool count_repeat(struct possible_repeat sample)
{
    struct repeat_slot *slot = sample.slot;

    if (UNLIKELY(slot->ip != sample.ip || slot->owner != sample.owner ||
                 slot->samples == UINT32_MAX))
        return false;
    slot->samples++;
    slot->period += sample.period;
    return true;
}

struct recent_thread {
    const struct thread_state *thread;
    uint32_t context_id;
};

/* Its slot is NULL if it cannot be one, and else on its way into the cache. */
static inline struct possible_repeat possible_repeat_of(const struct repeat_counters *repeats,
                                                        struct recent_thread *recent,
                                                        const struct batch_item *item)
{
    const struct operation_sample *operation = item->data;
    const struct flow_sample *flow = item->data;
    const struct event *event = item->event;
    bool is_flow = item->form == ITEM_FLOW_SAMPLE;

    if (UNLIKELY(!is_brief(item->form) || event->index >= MOST_EVENTS))
        return (struct possible_repeat){0};

    struct recent_thread *known = &recent[hash_u64((uintptr_t)item->thread) % RECENT_THREADS];
    if (UNLIKELY(known->thread != item->thread))
        *known = (struct recent_thread){item->thread, find_context(repeats, item->thread)};

    struct possible_repeat sample = {
        .ip = is_flow ? flow->ip : operation->ip,
        .period = is_flow ? flow->period : event->attr.sample_period,
        .owner = owner_of(known->context_id, event, is_flow ? flow->misc : operation->misc)};
    prefetch(sample.slot = slot_for(repeats, sample.owner, sample.ip));
    return sample;
}

size_t repeat_counters_sift(struct repeat_counters *repeats, struct batch_item *items, size_t count)
{
    struct recent_thread recent[RECENT_THREADS] = {0};
    struct possible_repeat group[GROUP_SIZE];
    size_t kept = 0;

    for (size_t first = 0; first < count; first += GROUP_SIZE) {
        size_t size = MIN(count - first, GROUP_SIZE);

        for (size_t i = 0; i < size; i++)
            group[i] = possible_repeat_of(repeats, recent, &items[first + i]);
        for (size_t i = 0; i < size; i++)
            if (UNLIKELY(!group[i].slot || !count_repeat(group[i])))
                items[kept++] = items[first + i];
    }
    return kept;
}

/* Passes the repeats that have the next sample's thread and event. Returns false at the run's end.
 */
static bool count_alike(struct repeat_counters *repeats, const struct header *header,
                        struct run *run, uint32_t context_id, uint64_t last_time, uint64_t *time)
{
    const struct event *event = run->event;
    const struct sample_layout layout = event->layout;
    uint64_t ids = sample_thread_ids(event, (const struct record *)run->next);
    uint32_t owner = owner_of(context_id, event, 0);

    do {
        const struct record *record = (const struct record *)run->next;
        if (UNLIKELY(record->size < layout.fixed_size || sample_thread_ids(event, record) != ids) ||
            (layout.has_varying_fields && sample_parse(event, record, &repeats->checked) < 0))
            break;

        size_t ahead = RECORDS_AHEAD * (size_t)record->size + layout.ip;
        if (ahead + sizeof(uint64_t) <= (size_t)(run->end - run->next))
            prefetch(slot_for(repeats, owner, load_u64(run->next + ahead)));
        uint64_t ip = load_u64(run->next + layout.ip);
        uint64_t period =
            layout.period ? load_u64(run->next + layout.period) : event->attr.sample_period;
        if (!count_repeat((struct possible_repeat){slot_for(repeats, owner, ip), ip, period,
                                                   owner_of(context_id, event, record->misc)}))
            break;
        if (!run_advance(run, header, time))
            return false;
    } while (*time <= last_time && run->event == event);
    return true;
}

int repeat_counters_count(struct repeat_counters *repeats, const struct header *header,
                          run_heap *runs, struct order_key key, uint64_t epoch)
{
    struct waiting_run first = runs->items[0];
    struct run run = *first.run;
    const struct thread_state *thread;

    TRY(thread_cache_find(repeats->threads,
                          sample_thread_ids(run.event, (const struct record *)run.next), epoch,
                          &thread));
    uint32_t context_id = find_context(repeats, thread);
    if (context_id == MOST_CONTEXTS || !run.event->layout.ip || run.event->index >= MOST_EVENTS)
        return 0;

    bool goes_on = count_alike(repeats, header, &run, context_id,
                               key.time - (run.serial >= key.serial), &first.time);
    if (run.next == first.run->next)
        return 0;
    *first.run = run;
    run_heap_settle_first(runs, first, goes_on);
    return 1;
}
