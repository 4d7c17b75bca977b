/* Sums accesses in time order, on which perf's "PA cnt" and means depend. */
#include "views/c2c/accesses.h"

enum {
    MOST_SAMPLES_OF_A_LINE = UINT32_MAX / 16, /* one can add several to a count */
    MOST_CACHED_ROWS = 1024,
};

static enum c2c_cost cost_of(const uint32_t *counts, bool shows_peers)
{
    if (counts[C2C_REMOTE_HITM] || counts[C2C_LOCAL_HITM])
        return shows_peers ? COST_COUNT : counts[C2C_REMOTE_HITM] ? COST_REMOTE : COST_LOCAL;
    if (counts[C2C_REMOTE_PEER] || counts[C2C_LOCAL_PEER])
        return !shows_peers ? COST_COUNT : counts[C2C_REMOTE_PEER] ? COST_REMOTE : COST_LOCAL;
    return counts[C2C_LOADS] ? COST_LOAD : COST_COUNT;
}

static int add_kind(struct c2c_lines *lines, uint64_t source, struct c2c_kind **added)
{
    struct c2c_kind *kind = *added = TRY_MEMORY(arena_new(&lines->arena, struct c2c_kind));

    c2c_count_source(source, kind->counts);
    kind->cost = cost_of(kind->counts, lines->options->display == DISPLAY_PEER);
    kind->snoops = (uint32_t)figure_of(kind->counts, lines->snoops);
    kind->use = kind->counts[C2C_LOADS] ? USE_READ : 0;
    if (source >> PERF_MEM_OP_SHIFT & PERF_MEM_OP_STORE || kind->counts[C2C_LOCKED])
        kind->use |= USE_WRITE;
    return map_put_pointer(&lines->kinds, source, kind);
}

static size_t bitmap_size(size_t bits)
{
    return align_up(bits, 64) / 8;
}

/* For what starts with its key. Without a match it yields NULL, and leaves `hash` at a free one. */
static inline void *find_by_hash(const struct map *map, uint64_t *hash, const void *key,
                                 size_t size)
{
    for (;; ++*hash) {
        void *found = map_get_pointer(map, *hash);
        if (!found || LIKELY(memcmp(found, key, size) == 0))
            return found;
    }
}

static int start_backing(struct c2c_lines *lines, struct c2c_backing *backing)
{
    backing->nodes =
        TRY_MEMORY(arena_alloc(&lines->arena, bitmap_size(lines->topology.node_limit)));
    return 0;
}

static uint64_t line_hash(const struct c2c_lines *lines, const struct c2c_access *access)
{
    return c2c_place_hash(&access->key.place, access->key.place.position & -lines->line_size);
}

static int find_line(struct c2c_lines *lines, const struct c2c_access *access,
                     struct c2c_line **found)
{
    struct memory_place place = access->key.place;
    uint64_t hash = line_hash(lines, access);

    place.position &= -lines->line_size;
    *found = find_by_hash(&lines->lines_by_hash, &hash, &place, sizeof(place));
    if (*found)
        return 0;

    struct c2c_line *line = *found = TRY_MEMORY(arena_new(&lines->arena, struct c2c_line));
    line->place = place;
    line->number = (uint32_t)lines->all.count;
    line->address = access->address & -lines->line_size;
    TRY(start_backing(lines, &line->backing));
    TRY(vec_push(&lines->all, line));
    return map_put_pointer(&lines->lines_by_hash, hash, line);
}

static int find_row(struct c2c_lines *lines, const struct c2c_access *access,
                    struct c2c_row **found)
{
    const struct memory_topology *topology = &lines->topology;
    uint64_t hash = access->row_hash;

    *found = find_by_hash(&lines->rows_by_hash, &hash, &access->key, sizeof(access->key));
    if (LIKELY(*found))
        return 0;

    struct c2c_row *row = *found = TRY_MEMORY(
        arena_alloc(&lines->arena, sizeof(*row) + bitmap_size(topology->node_of_cpu.count)));
    row->key = access->key;
    row->number = (uint32_t)lines->rows_by_hash.count;
    row->location = access->location;
    row->thread = access->thread;
    TRY(start_backing(lines, &row->backing));
    if (lines->options->node_info == NODES_WITH_SHARES)
        row->shares =
            TRY_MEMORY(arena_array(&lines->arena, topology->node_limit, sizeof(*row->shares)));
    TRY(find_line(lines, access, &row->line));
    row->next = row->line->first_row;
    row->line->first_row = row;
    return map_put_pointer(&lines->rows_by_hash, hash, row);
}

static inline void add_counts(uint32_t *restrict counts, const uint32_t *restrict more,
                              size_t count)
{
    for (size_t i = 0; i < count; i++)
        counts[i] += more[i];
}

static inline void add_backing(struct c2c_backing *backing, const struct c2c_access *access)
{
    if (access->memory_node == NO_NODE)
        return;
    bitmap_set(backing->nodes, (size_t)access->memory_node);
    backing->changes += backing->last != access->physical;
    backing->last = access->physical;
}

/* Most rows have one thread, and so take no room in the map. */
static int change_thread(struct c2c_lines *lines, struct c2c_row *row,
                         const struct thread_label *thread)
{
    uint64_t key = (uint64_t)row->number << 32 | intern_id(row->thread);
    struct c2c_earlier_use *earlier = map_get_pointer(&lines->earlier_uses, key);

    if (!earlier) {
        earlier = TRY_MEMORY(arena_new(&lines->arena, struct c2c_earlier_use));
        *earlier = (struct c2c_earlier_use){row, row->thread};
        TRY(map_put_pointer(&lines->earlier_uses, key, earlier));
    }
    earlier->uses |= row->uses;
    row->thread = thread;
    row->uses = 0;
    return 0;
}

static int add_to_row(struct c2c_lines *lines, struct c2c_row *row, const struct c2c_kind *kind,
                      const struct c2c_access *access)
{
    add_counts(row->counts, kind->counts, C2C_COUNTS_OF_A_ROW);
    add_backing(&row->backing, access);
    if (access->cpu >= 0)
        bitmap_set(row->cpus, (size_t)access->cpu);
    if (kind->cost != COST_COUNT) {
        double *mean = &row->mean_costs[kind->cost];
        *mean += ((double)access->weight - *mean) / ++row->cost_samples[kind->cost];
    }
    if (row->shares) {
        int16_t node = lines->topology.node_of_cpu.items[MAX(access->cpu, 0)];
        row->shares[node].snoops += kind->snoops;
        row->shares[node].stores += kind->counts[C2C_STORES];
    }
    if (row->thread != access->thread)
        TRY(change_thread(lines, row, access->thread));
    row->uses |= kind->use;
    return 0;
}

static int add_to_line(struct c2c_line *line, const struct c2c_kind *kind,
                       const struct c2c_access *access)
{
    add_counts(line->counts, kind->counts, C2C_COUNTS_OF_A_LINE);
    add_backing(&line->backing, access);
    line->period += access->period;
    if (access->linked) {
        line->is_relinked |= line->linked && line->linked != access->linked;
        line->linked = access->linked;
    }
    if (UNLIKELY(line->counts[C2C_SAMPLES] == MOST_SAMPLES_OF_A_LINE))
        return failure(EOVERFLOW, "a cache line has too many samples to count; take a part of the "
                                  "recording with --time");
    return 0;
}

static int add_access(struct c2c_lines *lines, const struct c2c_access *access)
{
    struct c2c_kind *kind = map_get_pointer(&lines->kinds, access->source);
    struct c2c_row *row;

    if (UNLIKELY(!kind))
        TRY(add_kind(lines, access->source, &kind));
    kind->samples++;
    TRY(find_row(lines, access, &row));
    TRY(add_to_row(lines, row, kind, access));
    return add_to_line(row->line, kind, access);
}

static void prefetch_slot(const struct map *map, uint64_t key)
{
    if (map->slots)
        prefetch(&map->slots[hash_u64(key) & (map->capacity - 1)]);
}

/* Each step is taken for the whole group, so that the cache misses overlap. */
static void prefetch_group(const struct c2c_lines *lines, const struct c2c_access *accesses,
                           size_t count)
{
    const struct c2c_row *rows[GROUP_SIZE];

    for (size_t i = 0; i < count; i++)
        prefetch_slot(&lines->rows_by_hash, accesses[i].row_hash);
    for (size_t i = 0; i < count; i++) {
        rows[i] = map_get_pointer(&lines->rows_by_hash, accesses[i].row_hash);
        if (rows[i])
            prefetch_range(rows[i], sizeof(**rows) + 2 * sizeof(uint64_t));
        else
            prefetch_slot(&lines->lines_by_hash, line_hash(lines, &accesses[i]));
    }
    for (size_t i = 0; i < count; i++) {
        const struct c2c_line *line =
            rows[i] ? rows[i]->line
                    : map_get_pointer(&lines->lines_by_hash, line_hash(lines, &accesses[i]));
        if (line)
            prefetch_range(line, sizeof(*line) + sizeof(uint64_t));
    }
}

static int add_accesses(void *context, const void *bytes, size_t size)
{
    struct c2c_lines *lines = context;
    const struct c2c_access *accesses = bytes;
    size_t count = size / sizeof(*accesses);

    for (size_t i = 0; i < count; i++) {
        if (i % GROUP_SIZE == 0 && lines->rows_by_hash.count > MOST_CACHED_ROWS)
            prefetch_group(lines, &accesses[i], MIN(count - i, GROUP_SIZE));
        TRY(add_access(lines, &accesses[i]));
    }
    return 0;
}

int c2c_lines_collect(struct c2c_lines *lines, struct session *session,
                      const struct c2c_options *options)
{
    static const unsigned displayed[] = {
        [DISPLAY_TOTAL] = FIGURE_HITM,
        [DISPLAY_LOCAL] = FIGURE(LOCAL_HITM),
        [DISPLAY_REMOTE] = FIGURE(REMOTE_HITM),
        [DISPLAY_PEER] = FIGURE_PEER,
    };

    lines->session = session;
    lines->options = options;
    lines->snoops = displayed[options->display];
    intern_init(&lines->links, 0);
    TRY(memory_topology_read(&lines->topology, session_header(session)));
    lines->line_size = lines->topology.line_size << options->double_lines;
    return c2c_read_accesses(lines, (struct sink){add_accesses, lines});
}

void c2c_lines_release(struct c2c_lines *lines)
{
    if (lines->stacks)
        profile_free(lines->stacks);
    memory_topology_release(&lines->topology);
    vec_release(&lines->all);
    map_release(&lines->lines_by_hash);
    map_release(&lines->rows_by_hash);
    map_release(&lines->kinds);
    map_release(&lines->earlier_uses);
    intern_release(&lines->links);
    arena_release(&lines->arena);
}
