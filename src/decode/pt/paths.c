/*
 * A program takes the same few paths over and over, and each time the trace has the same bytes. So
 * what a few packets did to the decoder is remembered, and from then on done in one step.
 */
#include "decode/pt/walk.h"

#include <endian.h>

enum {
    PATH_SLOTS = 1 << 15,
    MAX_PATHS = PATH_SLOTS / 2,
    MAX_POPS = 6,
    MAX_PUSHES = 6,
    FOLLOWER_BITS = 3,
};

/* With the returns that it pops, all that decides what the packets do. */
struct path_start {
    struct block *block;
    uint64_t packets; /* TNTs, a TIP, or both, in the high bytes */
    uint64_t last_ip;
    uint32_t instructions;
};

struct path {
    struct path_start start;
    struct path_start end;
    uint16_t in_tx;
    uint8_t needed_count;
    uint8_t pops;
    uint8_t pushes;
    struct flow_event summary;
    uint64_t pushed[MAX_PUSHES];
    uint64_t needed[MAX_POPS]; /* from the top; the last is 0 if it found the stack empty */
    struct path *followers[1 << FOLLOWER_BITS]; /* the last that came next, by its packets */
};

struct path_table {
    struct path *first_paths[1 << FOLLOWER_BITS]; /* as `followers`, where no path came before */
    struct path *slots[PATH_SLOTS];
    uint8_t sightings[PATH_SLOTS]; /* more bits of the hash that missed last */
};

/* A path that is about to be walked for the second time. Most that come once never come again. */
struct path_draft {
    struct path_start start;
    struct path **slot; /* NULL if there is none */
    unsigned size;
};

/* How many of these bytes are short TNTs and the short TIP after them. It does not branch. */
static inline unsigned measure_packets(uint64_t bytes, bool takes_tip)
{
    static const uint8_t tip_sizes[256] = {[PT_TIP_OF_2_BYTES] = 3, [PT_TIP_OF_4_BYTES] = 5};
    const uint32_t each_byte = 0x01010101 >> 8 * (4 - PT_MAX_JOINED_TNTS);
    uint32_t is_above_3 = ((bytes >> 2 & 0x3f * each_byte) + 0x3f * each_byte) >> 6;
    uint32_t is_tnt = is_above_3 & ~bytes & each_byte;
    unsigned tnt_bits = (unsigned)__builtin_ctz(is_tnt ^ 0x01010101);

    return tnt_bits / 8 + (takes_tip ? tip_sizes[bytes >> tnt_bits & 0xff] : 0);
}

static inline bool fits(const struct path *path, const struct path_start *start,
                        const uint64_t *top, uint16_t in_tx)
{
    if (path->start.block != start->block || path->start.packets != start->packets ||
        path->start.last_ip != start->last_ip || path->start.instructions != start->instructions ||
        path->in_tx != in_tx)
        return false;
    for (int i = 0; i < path->needed_count; i++)
        if (path->needed[i] != top[-i])
            return false;
    return true;
}

/* NULL if the path is not known. */
static ALWAYS_INLINE struct path *look_up(const struct pt_decoder *decoder, struct path_start at,
                                          const uint64_t *top, unsigned size,
                                          struct path_draft *draft)
{
    struct path_table *table = decoder->code.cache->paths;
    uint64_t hash = hash_mix((uintptr_t)at.block ^ top[0] << 12, at.packets);
    size_t index = hash % PATH_SLOTS;

    for (; table->slots[index]; index = (index + 1) % PATH_SLOTS)
        if (fits(table->slots[index], &at, top, decoder->in_tx))
            return table->slots[index];
    if (table->sightings[index] == hash >> 56 && decoder->code.cache->path_count < MAX_PATHS)
        *draft = (struct path_draft){at, &table->slots[index], size};
    table->sightings[index] = (uint8_t)(hash >> 56);
    return NULL;
}

/* Nearly all of a trace goes through this loop, which keeps its state in locals. */
static void replay(struct pt_decoder *decoder, const struct flow_event *limit,
                   struct path_draft *draft)
{
    /* After a TIP in the kernel, the decoder has to ask whose code runs. */
    const bool takes_tips = decoder->ip < decoder->code.provider->kernel_start;
    const uint8_t *next = decoder->input.next;
    const uint8_t *end = next + pt_input_left_in_span(&decoder->input);
    struct path **followers = decoder->code.cache->paths->first_paths;
    struct flow_event *event = decoder->events->items + decoder->events->count;
    struct path_start at = {decoder->block, 0, decoder->last_ip, decoder->instructions};
    uint64_t *const below = decoder->returns + PT_RETURN_PADDING - 1;
    uint64_t *top = below + decoder->return_count;

    /* A path must not fill the stack of returns, which would drop the oldest. */
    while (end - next >= (ptrdiff_t)sizeof(uint64_t) && event < limit &&
           top <= below + PT_RETURN_STACK_SIZE - FLOW_MAX_PATH_BRANCHES) {
        uint64_t bytes = le64toh(load_u64(next));
        unsigned size = measure_packets(bytes, takes_tips);
        if (!size)
            break;
        at.packets = bytes << (64 - 8 * size);

        struct path **follower = &followers[hash_u64(at.packets) >> (64 - FOLLOWER_BITS)];
        if (UNLIKELY(!*follower || !fits(*follower, &at, top, decoder->in_tx)) &&
            !(*follower = look_up(decoder, at, top, size, draft)))
            break;

        struct path *path = *follower;
        followers = path->followers;
        top -= path->pops;
        memcpy(top + 1, path->pushed, sizeof(path->pushed));
        top += path->pushes;
        at = path->end;
        *event = path->summary;
        event += path->summary.length != 0;
        next += size;
    }
    decoder->events->count = (size_t)(event - decoder->events->items);
    decoder->input.next = next;
    decoder->block = at.block;
    decoder->ip = at.block->start;
    decoder->last_ip = at.last_ip;
    decoder->instructions = at.instructions;
    decoder->return_count = (unsigned)(top - below);
}

static bool are_plain_branches(const struct pt_decoder *decoder, size_t first, uint64_t start)
{
    const uint64_t border = decoder->code.provider->kernel_start;

    for (size_t i = first; i < decoder->events->count; i++) {
        const struct flow_event *event = &decoder->events->items[i];
        if (event->kind != FLOW_BRANCH || !event->ip || (event->ip < border) != (start < border) ||
            (event->value < border) != (start < border))
            return false;
    }
    return decoder->events->count - first <= FLOW_MAX_PATH_BRANCHES;
}

static int keep_path(struct pt_decoder *decoder, const struct path *walked, size_t first,
                     struct path **slot)
{
    struct block_cache *cache = decoder->code.cache;
    size_t count = decoder->events->count - first;
    struct path *path = TRY_MEMORY(arena_copy(&cache->blocks, walked, sizeof(*path)));
    struct flow_event *branches =
        TRY_MEMORY(arena_array(&cache->path_branches, MAX(count, 1), sizeof(*branches)));

    path->end = (struct path_start){decoder->block, 0, decoder->last_ip, decoder->instructions};
    memcpy(path->pushed,
           decoder->returns + PT_RETURN_PADDING + decoder->return_count - path->pushes,
           path->pushes * sizeof(*path->pushed));
    path->summary =
        (struct flow_event){(uintptr_t)branches, .length = (uint8_t)count, .kind = FLOW_PATH};
    for (size_t i = 0; i < count; i++) {
        branches[i] = decoder->events->items[first + i];
        path->summary.value = branches[i].value;
        path->summary.instructions += branches[i].instructions;
    }
    cache->path_count++;
    *slot = path;
    return 0;
}

/* Keeps the path only if nothing but its start decided what happened. */
static int walk_draft(struct pt_decoder *decoder, const struct path_draft *draft)
{
    const int depth = decoder->deepest_return = (int)decoder->return_count;
    const size_t first = decoder->events->count;
    struct path path = {draft->start, .in_tx = decoder->in_tx};
    struct pt_input end = decoder->input;

    for (int i = 0; i < MIN(depth, MAX_POPS); i++)
        path.needed[i] = decoder->returns[PT_RETURN_PADDING + depth - 1 - i];
    for (end.next += draft->size;
         !decoder->is_finished && pt_input_is_before(&decoder->input, &end);)
        TRY(pt_decode_packet(decoder));

    int untouched = MAX(decoder->deepest_return, 0);
    path.needed_count = (uint8_t)(depth - decoder->deepest_return);
    path.pops = (uint8_t)(depth - untouched);
    path.pushes = (uint8_t)((int)decoder->return_count - untouched);
    if (decoder->input.next != end.next || !decoder->block ||
        decoder->block->tag != path.start.block->tag || path.needed_count > MAX_POPS ||
        path.pushes > MAX_PUSHES || !are_plain_branches(decoder, first, path.start.block->start))
        return 0;
    return keep_path(decoder, &path, first, draft->slot);
}

int pt_follow_paths(struct pt_decoder *decoder, size_t enough)
{
    struct block_cache *cache = decoder->code.cache;
    flow_events *events = decoder->events;
    struct path_draft draft = {0};

    if (!decoder->block || decoder->needs_psb || decoder->has_new_time || decoder->clock.cycles ||
        decoder->input.block_item_size || decoder->code.mode != decoder->next_mode)
        return pt_decode_packet(decoder);
    if (!cache->paths)
        cache->paths = TRY_MEMORY(mem_new(struct path_table));
    TRY(vec_reserve(events, 1));
    replay(decoder, events->items + MIN(enough, events->capacity), &draft);
    return draft.slot ? walk_draft(decoder, &draft) : pt_decode_packet(decoder);
}
