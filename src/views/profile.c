#include "views/profile.h"

#include "base/pool.h"
#include "session/resolver.h"

enum {
    FIRST_TALLY_CAPACITY = 1 << 10
};

/* Hashed as three words. */
struct tally_key {
    const struct thread_label *thread;
    const uint32_t *stack;
    uint32_t location;
    uint16_t event;
    uint16_t cpu; /* plus one */
};

struct tally {
    struct tally_key key;
    uint64_t samples; /* 0 in a free slot */
    uint64_t period;
    uint64_t first; /* the number of its first sample */
};

/* Each worker counts in a table of its own. */
struct tally_table {
    struct tally *slots;
    size_t capacity;
    size_t count;
    VEC(uint32_t) stack;
    char separate_cache_line[64];
};

struct collector {
    struct view view;
    struct profile *profile;
    struct profile_options options;
    struct tally_table *tables;
};

static inline struct tally *probe(const struct tally_table *table, struct tally_key key)
{
    uint64_t rest = key.location | (uint64_t)key.event << 32 | (uint64_t)key.cpu << 48;
    uint64_t hash =
        hash_mix(hash_mix((uintptr_t)key.thread, rest << 16 | rest >> 48), (uintptr_t)key.stack);

    for (size_t mask = table->capacity - 1;; hash++) {
        struct tally *tally = &table->slots[hash & mask];
        if (!tally->samples || memcmp(&tally->key, &key, sizeof(key)) == 0)
            return tally;
    }
}

static int grow(struct tally_table *table)
{
    struct tally_table grown = {.capacity = MAX(table->capacity * 2, FIRST_TALLY_CAPACITY)};
    if (!(grown.slots = mem_zeroed(grown.capacity, sizeof(*grown.slots))))
        return -ENOMEM;

    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].samples)
            *probe(&grown, table->slots[i].key) = table->slots[i];
    free(table->slots);
    table->slots = grown.slots;
    table->capacity = grown.capacity;
    return 0;
}

static inline int add_to(struct tally_table *table, struct tally added)
{
    if (UNLIKELY(table->count >= table->capacity / 2))
        TRY(grow(table));

    struct tally *tally = probe(table, added.key);
    if (UNLIKELY(!tally->samples)) {
        *tally = added;
        table->count++;
        return 0;
    }
    tally->samples += added.samples;
    tally->period += added.period;
    tally->first = MIN(tally->first, added.first);
    return 0;
}

static int add_unnamed_addresses(struct tally_table *table, const struct frames *frames)
{
    vec_each(frame, frames) {
        const struct symbol *symbol;
        TRY(location_symbol(frame->location, &symbol));
        if (!symbol) {
            memcpy(&table->stack.items[table->stack.count], &frame->address, sizeof(uint64_t));
            table->stack.count += 2;
        }
    }
    return 0;
}

/* An interned stack is its depth, its location ids, then two words for each unnamed address. */
static int intern_stack(struct collector *collector, struct tally_table *table,
                        const struct delivery *delivery, const uint32_t **stack)
{
    const struct frames *frames;

    TRY(resolve_stack(delivery, &frames));
    if (!frames->count)
        return 0;
    table->stack.count = 0;
    TRY(vec_reserve(&table->stack, 1 + 3 * frames->count));
    table->stack.items[0] = (uint32_t)frames->count;
    for (size_t i = 0; i < frames->count; i++)
        table->stack.items[1 + i] = location_id(frames->items[i].location);
    table->stack.count = 1 + frames->count;
    if (collector->options.unnamed_addresses)
        TRY(add_unnamed_addresses(table, frames));
    *stack = intern(&collector->profile->stacks, table->stack.items,
                    table->stack.count * sizeof(uint32_t));
    return *stack ? 0 : -ENOMEM;
}

static int count_sample(struct view *view, struct delivery *delivery)
{
    struct collector *collector = CONTAINER_OF(view, struct collector, view);
    struct tally_table *table = &collector->tables[delivery->worker];
    const struct sample *sample = &delivery->sample;
    struct location *location;

    TRY(resolve_ip(delivery, &location));
    struct tally_key key = {.thread = delivery->thread->label,
                            .location = location_id(location),
                            .event = (uint16_t)sample->event->index,
                            .cpu = collector->options.cpus ? (uint16_t)(sample->cpu + 1U) : 0};
    if (!collector->options.threads)
        key.thread = key.thread->by_name;
    if (collector->options.stacks && (sample->callchain_count || sample->stack_size))
        TRY(intern_stack(collector, table, delivery, &key.stack));
    return add_to(table, (struct tally){key, 1, sample->period, delivery->number});
}

static int by_first_sample(const void *a, const void *b)
{
    return COMPARE(((const struct tally *)a)->first, ((const struct tally *)b)->first);
}

static int make_rows(struct collector *collector)
{
    struct profile *profile = collector->profile;
    const struct header *header = session_header(profile->session);
    struct tally_table *all = &collector->tables[0];

    for (unsigned worker = 1; worker < session_workers(profile->session); worker++) {
        const struct tally_table *table = &collector->tables[worker];
        for (size_t i = 0; i < table->capacity; i++)
            if (table->slots[i].samples)
                TRY(add_to(all, table->slots[i]));
    }
    size_t count = 0;
    for (size_t i = 0; i < all->capacity; i++)
        if (all->slots[i].samples)
            all->slots[count++] = all->slots[i];
    if (count)
        qsort(all->slots, count, sizeof(*all->slots), by_first_sample);

    TRY(vec_reserve(&profile->rows, count));
    for (size_t i = 0; i < count; i++) {
        const struct tally *tally = &all->slots[i];
        const uint32_t *stack = tally->key.stack;
        profile->rows.items[profile->rows.count++] = (struct profile_row){
            .event = header->events.items[tally->key.event],
            .thread = tally->key.thread,
            .location = session_location(profile->session, tally->key.location),
            .stack = stack ? stack + 1 : NULL,
            .unnamed_addresses = stack ? (const void *)(stack + 1 + stack[0]) : NULL,
            .depth = stack ? stack[0] : 0,
            .cpu = tally->key.cpu - 1,
            .samples = tally->samples,
            .period = tally->period,
        };
    }
    return 0;
}

struct naming {
    const struct session *session;
    bool with_sources;
};

static int name_location(void *context, size_t id, unsigned worker)
{
    const struct naming *naming = context;
    struct location *location = session_location(naming->session, (uint32_t)id);
    const struct symbol *symbol;
    const struct source_stack *source;

    if (worker == 0 && id % 256 == 0)
        notify_progress(session_options(naming->session)->notifier, "looking up names", id,
                        session_location_count(naming->session));
    TRY(location_symbol(location, &symbol));
    return naming->with_sources ? location_source(location, &source) : 0;
}

static int name_locations(const struct session *session)
{
    struct naming naming = {session};

    vec_each(event, &session_header(session)->events)
        naming.with_sources |= session_shows_inlines(session, *event);

    int result = parallel_for(session_workers(session), session_location_count(session),
                              name_location, &naming);
    notify_progress(session_options(session)->notifier, NULL, 0, 0);
    return result;
}

static int count_samples(struct profile *profile, const struct profile_options *options)
{
    unsigned workers = session_workers(profile->session);
    struct collector collector = {{.sample = count_sample}, profile, *options};

    if (!(collector.tables = mem_zeroed(workers, sizeof(*collector.tables))))
        return -ENOMEM;

    int result = session_run(profile->session, &collector.view) ?: make_rows(&collector);
    for (unsigned i = 0; i < workers; i++) {
        free(collector.tables[i].slots);
        vec_release(&collector.tables[i].stack);
    }
    free(collector.tables);
    return result;
}

int profile_collect(struct session *session, const struct profile_options *options,
                    struct profile **profile)
{
    AUTO(profile) struct profile *collected = mem_new(struct profile);
    if (!collected)
        return -ENOMEM;

    collected->session = session;
    intern_init(&collected->stacks, 0);
    TRY(count_samples(collected, options));
    TRY(name_locations(session));
    *profile = TAKE(collected);
    return 0;
}

void profile_free(struct profile *profile)
{
    vec_release(&profile->rows);
    intern_release(&profile->stacks);
    free(profile);
}
