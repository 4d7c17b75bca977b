/*
 * Workers find the row of each sample, which is most of the work. perf's "PA cnt" and means depend
 * on the order of the samples, so the adding is left to the sink, which gets them in time order.
 */
#include "views/c2c/lines.h"

#include "machine/resolver.h"
#include "machine/variables.h"

enum {
    REMEMBERED_LINKS = 256,
    PREFETCH_DISTANCE = 8,
    LARGEST_KERNEL_DATA = 128 << 20,
    MOST_SAMPLES_OF_A_LINE = UINT32_MAX / 2, /* one can add two to a count */
};

/* What a worker hands to the sink for a sample. */
struct c2c_access {
    uint32_t row; /* its id */
    int16_t cpu;  /* -1 if it is not known */
    int16_t memory_node;
    uint64_t source;
    uint64_t address;
    uint64_t physical;
    uint64_t weight;
    uint64_t period;
    const struct thread_label *thread;
    struct location *location;
    struct linked_line linked; /* only for a snoop */
} __attribute__((packed, may_alias));

struct known_link {
    uint64_t version; /* of the process's mappings; 0 in a free slot */
    uint64_t line;
    struct linked_line linked;
};

struct c2c_worker {
    _Alignas(CACHE_LINE_SIZE) struct known_link links[REMEMBERED_LINKS];
    struct delivery relabelled[GROUP_SIZE];
};

struct c2c_pass {
    struct view view;
    struct c2c_lines *lines;
    struct c2c_worker *workers;
    struct collector *collector; /* of stacks; NULL if no graph is to be drawn */
};

static void c2c_pass_release(struct c2c_pass *pass)
{
    free(pass->workers);
    if (pass->collector)
        collector_free(pass->collector);
}

/* The kernel's own mapping may end with its code, which its data follows. */
static const struct mapping *find_mapping(const struct address_space *space, uint64_t address)
{
    const struct mapping *below = address_space_find_below(space, address);

    if (!below || address < below->end)
        return below;
    bool is_kernel = binary_spec(below->binary)->kind == BINARY_KERNEL;
    return is_kernel && address - below->end < LARGEST_KERNEL_DATA ? below : NULL;
}

/* The kernel also reaches into the memory of the process that it serves. */
static struct memory_place place_of(const struct delivery *delivery)
{
    const struct thread_state *thread = delivery->thread;
    uint64_t address = delivery->sample.addr;
    unsigned cpumode = sample_cpumode(&delivery->sample);
    const struct address_space *space = space_of(thread, cpumode);
    const struct mapping *mapping = space ? find_mapping(space, address) : NULL;
    struct memory_place place = {NULL, address, 0, (uint16_t)cpumode, !mapping};
    bool is_in_process = cpumode == PERF_RECORD_MISC_USER;

    if (!mapping && cpumode == PERF_RECORD_MISC_KERNEL) {
        mapping = address_space_find(thread->user_space, address);
        is_in_process = mapping;
    }
    if (mapping && (mapping->is_shared || binary_spec(mapping->binary)->kind != BINARY_NONE))
        place.binary = mapping->binary;
    if (mapping && mapping->is_shared)
        place.position -= mapping->origin;
    else if (is_in_process)
        place.pid = thread->label->pid;
    return place;
}

static struct c2c_row_key key_of(const struct c2c_lines *lines, const struct delivery *delivery)
{
    const bool *has = lines->options->coalescing.has;
    struct c2c_row_key key = {place_of(delivery)};

    if (lines->options->only_stats) {
        key.place.position &= -lines->line_size;
        return key;
    }
    key.pid = has[COALESCE_PID] ? delivery->thread->label->pid : 0;
    key.tid = has[COALESCE_TID] ? delivery->thread->label->tid : 0;
    if (has[COALESCE_IADDR]) {
        key.ip = delivery->sample.ip;
        key.code = delivery->ip.location;
    } else if (has[COALESCE_DSO]) {
        key.code = delivery->ip.location->key.binary;
    }
    return key;
}

/* It reads no DWARF yet, since few of the lines will be shown. */
static int link_line(const struct thread_state *thread, uint64_t line, struct linked_line *linked)
{
    TRY(address_space_find_linked(thread->user_space, line, &linked->binary, &linked->address));
    if (linked->binary)
        return 0;

    const struct mapping *mapping = find_mapping(thread->kernel_space, line);
    bool is_kernel = mapping && binary_spec(mapping->binary)->kind == BINARY_KERNEL;
    *linked = (struct linked_line){is_kernel ? mapping->binary : NULL, line};
    return 0;
}

static int recall_link(struct c2c_worker *worker, const struct thread_state *thread, uint64_t line,
                       struct linked_line *linked)
{
    uint64_t version = thread->user_space->version;
    struct known_link *known = &worker->links[hash_mix(hash_u64(version), line) % REMEMBERED_LINKS];

    if (known->version != version || known->line != line) {
        TRY(link_line(thread, line, linked));
        *known = (struct known_link){version, line, *linked};
    }
    *linked = known->linked;
    return 0;
}

static int describe_access(const struct c2c_lines *lines, struct c2c_worker *worker,
                           const struct delivery *delivery, const struct c2c_row_key *key,
                           struct c2c_access *access)
{
    const struct sample *sample = &delivery->sample;
    const struct memory_topology *topology = &lines->topology;
    uint64_t source = sample->data_source & ~(SOURCE_LACKS_ADDRESS | SOURCE_IS_UNMAPPED);
    struct linked_line linked = {0};

    if (!sample->addr)
        source |= SOURCE_LACKS_ADDRESS;
    if (key->place.is_unmapped || location_is_unmapped(delivery->ip.location))
        source |= SOURCE_IS_UNMAPPED;
    if (source & SOURCE_MAY_BE_SNOOP && !lines->options->only_stats)
        TRY(recall_link(worker, delivery->thread, sample->addr & -lines->line_size, &linked));
    *access = (struct c2c_access){
        .row = intern_id(key),
        .cpu = (int16_t)((uint32_t)sample->cpu < topology->node_of_cpu.count ? sample->cpu : -1),
        .memory_node = memory_topology_node_at(topology, sample->physical_addr),
        .source = source,
        .address = sample->addr,
        .physical = sample->physical_addr,
        .weight = sample_weight(sample),
        .period = sample->period,
        .thread = delivery->thread->label,
        .location = delivery->ip.location,
        .linked = linked,
    };
    return 0;
}

/* The collector tells stacks apart by their data address, so the row's id takes its place. */
static int collect_stacks(struct c2c_pass *pass, const struct delivery_group *group,
                          const struct c2c_access *accesses)
{
    struct view *collecting = collector_view(pass->collector);
    struct delivery *items = pass->workers[group->worker].relabelled;

    for (size_t i = 0; i < group->count; i++) {
        items[i] = group->items[i];
        items[i].sample.addr = accesses[i].row;
    }
    return collecting->map(collecting,
                           &(struct delivery_group){items, group->count, group->worker});
}

static int find_rows(struct view *view, const struct delivery_group *group)
{
    struct c2c_pass *pass = CONTAINER_OF(view, struct c2c_pass, view);
    struct c2c_lines *lines = pass->lines;
    struct c2c_access *accesses =
        (void *)text_reserve(group->output, group->count * sizeof(*accesses));

    TRY(text_status(group->output));
    for (size_t i = 0; i < group->count; i++) {
        const struct c2c_row_key wanted = key_of(lines, &group->items[i]);
        const struct c2c_row_key *key =
            TRY_MEMORY(intern(&lines->row_keys, &wanted, sizeof(wanted)));
        TRY(describe_access(lines, &pass->workers[group->worker], &group->items[i], key,
                            &accesses[i]));
    }
    text_advance(group->output, (char *)(accesses + group->count));
    return view->needs_stacks ? collect_stacks(pass, group, accesses) : 0;
}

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

static void bitmap_set(uint64_t *bits, size_t index)
{
    bits[index / 64] |= UINT64_C(1) << index % 64;
}

static int find_line(struct c2c_lines *lines, struct memory_place place, uint64_t address,
                     struct c2c_line **found)
{
    place.position &= -lines->line_size;

    struct c2c_line *line = *found = TRY_MEMORY(intern(&lines->all, &place, sizeof(place)));
    if (line->first_row)
        return 0;
    line->address = address & -lines->line_size;
    line->sums.nodes =
        TRY_MEMORY(arena_alloc(&lines->arena, bitmap_size(lines->topology.node_limit)));
    return 0;
}

static int add_row(struct c2c_lines *lines, const struct c2c_access *first)
{
    const struct memory_topology *topology = &lines->topology;
    struct c2c_row *row = TRY_MEMORY(
        arena_alloc(&lines->arena, sizeof(*row) + bitmap_size(topology->node_of_cpu.count)));

    row->sums.nodes = TRY_MEMORY(arena_alloc(&lines->arena, bitmap_size(topology->node_limit)));
    if (lines->options->node_info == NODES_WITH_SHARES)
        row->shares =
            TRY_MEMORY(arena_array(&lines->arena, topology->node_limit, sizeof(*row->shares)));
    row->key = intern_at(&lines->row_keys, first->row);
    row->location = first->location;
    row->thread = first->thread;
    TRY(find_line(lines, row->key->place, first->address, &row->line));
    row->number = row->line->sums.counts[C2C_SAMPLES];
    row->next = row->line->first_row;
    row->line->first_row = lines->rows.items[first->row] = row;
    return 0;
}

static inline void add_to_sums(struct c2c_sums *restrict sums, const struct c2c_kind *restrict kind,
                               const struct c2c_access *access)
{
    for (size_t i = 0; i < C2C_COUNTS_OF_A_LINE; i++)
        sums->counts[i] += kind->counts[i];
    if (access->memory_node == NO_NODE)
        return;
    bitmap_set(sums->nodes, (size_t)access->memory_node);
    sums->physical_changes += sums->last_physical != access->physical;
    sums->last_physical = access->physical;
}

/* Most rows have one thread, and so take no room in the map. */
static int change_thread(struct c2c_lines *lines, struct c2c_row *row,
                         const struct c2c_access *access)
{
    uint32_t thread = intern_id(row->thread);
    uint64_t key = (uint64_t)access->row << 32 | thread;
    uint64_t known = map_get(&lines->earlier_uses, key);

    if (row->uses & ~known) {
        while (lines->threads.count <= thread)
            TRY(vec_push(&lines->threads, NULL));
        lines->threads.items[thread] = row->thread;
        TRY(map_put(&lines->earlier_uses, key, known | row->uses));
    }
    row->thread = access->thread;
    row->uses = 0;
    return 0;
}

static int add_to_row(struct c2c_lines *lines, struct c2c_row *row, const struct c2c_kind *kind,
                      const struct c2c_access *access)
{
    add_to_sums(&row->sums, kind, access);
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
        TRY(change_thread(lines, row, access));
    row->uses |= kind->use;
    return 0;
}

static int add_to_line(struct c2c_line *line, const struct c2c_kind *kind,
                       const struct c2c_access *access)
{
    if (access->source & SOURCE_MAY_BE_SNOOP) {
        line->is_relinked |= line->is_linked && (line->linked.binary != access->linked.binary ||
                                                 line->linked.address != access->linked.address);
        line->is_linked = true;
        line->linked = access->linked;
    }
    line->period += access->period;
    add_to_sums(&line->sums, kind, access);
    if (UNLIKELY(line->sums.counts[C2C_SAMPLES] == MOST_SAMPLES_OF_A_LINE))
        return failure(EOVERFLOW, "a cache line has too many samples to count; take a part of the "
                                  "recording with --time");
    return 0;
}

static int add_accesses(void *context, const void *bytes, size_t size)
{
    struct c2c_lines *lines = context;
    const struct c2c_access *accesses = bytes;
    size_t count = size / sizeof(*accesses);

    while (lines->rows.count < intern_count(&lines->row_keys))
        TRY(vec_push(&lines->rows, NULL));
    for (size_t i = 0; i < count; i++) {
        const struct c2c_access *access = &accesses[i];
        struct c2c_row **rows = lines->rows.items;
        struct c2c_kind *kind = map_get_pointer(&lines->kinds, access->source);

        if (i + 3 * PREFETCH_DISTANCE < count) {
            const struct c2c_row *later = rows[access[2 * PREFETCH_DISTANCE].row];
            const struct c2c_row *sooner = rows[access[PREFETCH_DISTANCE].row];

            prefetch(&rows[access[3 * PREFETCH_DISTANCE].row]);
            if (later)
                prefetch_range(later, sizeof(*later) + 2 * sizeof(uint64_t));
            if (sooner)
                prefetch_range(sooner->line, sizeof(*sooner->line));
        }
        if (UNLIKELY(!kind))
            TRY(add_kind(lines, access->source, &kind));
        if (UNLIKELY(!rows[access->row]))
            TRY(add_row(lines, access));
        kind->samples++;
        TRY(add_to_row(lines, rows[access->row], kind, access));
        TRY(add_to_line(rows[access->row]->line, kind, access));
    }
    return 0;
}

static int add_event(struct view *view, const struct event *event)
{
    struct c2c_pass *pass = CONTAINER_OF(view, struct c2c_pass, view);
    if (!pass->collector)
        return 0;

    struct view *collecting = collector_view(pass->collector);
    TRY(collecting->add_event(collecting, event));
    view->needs_stacks = collecting->needs_stacks;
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
    static const struct profile_options stacks_by_row = {
        .stacks = true, .unnamed_addresses = true, .traits = TRAIT_DATA_ADDRESS};
    CLEANUP(c2c_pass_release)
    struct c2c_pass pass = {{add_event, find_rows, .sink = {add_accesses, lines}, .needs_ips = true,
                             .needs_names = !options->only_stats},
                            lines};

    lines->session = session;
    lines->options = options;
    lines->snoops = displayed[options->display];
    intern_init(&lines->all, offsetof(struct c2c_line, place));
    intern_init(&lines->row_keys, 0);
    TRY(memory_topology_read(&lines->topology, session_header(session)));
    lines->line_size = lines->topology.line_size << options->double_lines;

    pass.workers = TRY_MEMORY(mem_aligned(session_workers(session), sizeof(*pass.workers)));
    if (options->graph.shape != GRAPH_NONE && !options->only_stats)
        TRY(collector_new(session, &stacks_by_row, &pass.collector));
    TRY(session_run(session, &pass.view));
    return pass.view.needs_stacks ? collector_take(pass.collector, &lines->stacks) : 0;
}

void c2c_lines_release(struct c2c_lines *lines)
{
    if (lines->stacks)
        profile_free(lines->stacks);
    memory_topology_release(&lines->topology);
    intern_release(&lines->all);
    intern_release(&lines->row_keys);
    vec_release(&lines->rows);
    map_release(&lines->kinds);
    map_release(&lines->earlier_uses);
    vec_release(&lines->threads);
    arena_release(&lines->arena);
}
