#include "machine/location.h"

#include "symbols/call_site.h"

/* Stored once a lookup has found nothing, as NULL means that there has been none. */
static const struct symbol no_symbol;

/*
 * A call that never returns may end its function, so a return address can be another function's
 * first byte. But a signal handler or a fiber returns to a first byte that no call precedes.
 */
static int find_named_offset(const struct location_key *key, uint64_t *offset,
                             const struct symbol **symbol)
{
    const struct symbol *next;
    struct call_site call;

    *offset = key->offset - (key->follows_call && key->offset);
    TRY(binary_find_symbol(key->binary, *offset, symbol));
    if (*offset == key->offset || (*symbol && key->offset - (*symbol)->start < (*symbol)->size))
        return 0;
    TRY(binary_find_symbol(key->binary, key->offset, &next));
    if (next == *symbol)
        return 0;

    TRY(binary_find_call_before(key->binary, key->offset, &call));
    if (call.kind == CALL_NONE || (call.kind == CALL_UNKNOWN && !*symbol)) {
        *offset = key->offset;
        *symbol = next;
    }
    return 0;
}

int location_symbol(struct location *location, const struct symbol **symbol)
{
    const struct symbol *found = atomic_load_explicit(&location->symbol, memory_order_acquire);

    if (UNLIKELY(!found)) {
        uint64_t offset;
        TRY(find_named_offset(&location->key, &offset, &found));
        atomic_store_explicit(&location->symbol, found ?: &no_symbol, memory_order_release);
    }
    *symbol = found == &no_symbol ? NULL : found;
    return 0;
}

int location_source(struct location *location, const struct source_stack **source)
{
    *source = atomic_load_explicit(&location->source, memory_order_acquire);
    if (LIKELY(*source))
        return 0;

    uint64_t offset;
    const struct symbol *symbol;
    const struct source_stack *first = NULL;
    TRY(find_named_offset(&location->key, &offset, &symbol));
    TRY(binary_find_source(location->key.binary, offset, source));
    if (!atomic_compare_exchange_strong(&location->source, &first, *source))
        *source = first;
    return 0;
}

int location_expand(struct location *location, enum frame_detail detail,
                    struct location_frames *frames)
{
    const struct source_stack *source;

    *frames = (struct location_frames){.items = &frames->sole, .count = 1};
    TRY(location_symbol(location, &frames->symbol));
    if (detail != FRAMES_SYMBOL) {
        TRY(location_source(location, &source));
        frames->sole = source->frames[0];
    }
    if (detail == FRAMES_INLINED) {
        frames->items = source->frames;
        frames->count = source->count;
    }
    frames->sole.function = frames->symbol ? frames->symbol->name : NULL;
    return 0;
}

int location_is_called(struct location *location, struct binary *binary, uint64_t offset)
{
    const struct symbol *function, *target;
    struct call_site call;

    TRY(binary_find_call_before(binary, offset, &call));
    if (call.kind != CALL_DIRECT)
        return false;
    TRY(location_symbol(location, &function));
    TRY(binary_find_symbol(binary, call.target, &target));
    if (!function || !target)
        return false;
    return target == function || (starts_with(target->name, function->name) &&
                                  strcmp(target->name + strlen(function->name), "@plt") == 0);
}

char location_level(const struct location *location)
{
    static const char levels[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
        [PERF_RECORD_MISC_KERNEL] = 'k',
        [PERF_RECORD_MISC_USER] = '.',
        [PERF_RECORD_MISC_GUEST_KERNEL] = 'g',
        [PERF_RECORD_MISC_GUEST_USER] = 'u',
    };
    return levels[location->key.cpumode & PERF_RECORD_MISC_CPUMODE_MASK] ?: 'H';
}
