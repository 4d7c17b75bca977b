#include "views/c2c/accesses.h"

#include "machine/resolver.h"
#include "machine/variables.h"

enum {
    REMEMBERED_LINKS = 256,
    LARGEST_KERNEL_DATA = 128 << 20,
};

struct known_link {
    uint64_t version; /* of the process's mappings; 0 in a free slot */
    uint64_t line;
    const struct linked_line *linked;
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
static void find_place(const struct delivery *delivery, struct memory_place *place)
{
    const struct thread_state *thread = delivery->thread;
    uint64_t address = delivery->sample.addr;
    unsigned cpumode = sample_cpumode(&delivery->sample);
    const struct address_space *space = space_of(thread, cpumode);
    const struct mapping *mapping = space ? find_mapping(space, address) : NULL;
    bool is_in_process = cpumode == PERF_RECORD_MISC_USER;

    *place = (struct memory_place){NULL, address, 0, (uint16_t)cpumode, !mapping};
    if (!mapping && cpumode == PERF_RECORD_MISC_KERNEL) {
        mapping = address_space_find(thread->user_space, address);
        is_in_process = mapping;
    }
    if (mapping && (mapping->is_shared || binary_spec(mapping->binary)->kind != BINARY_NONE))
        place->binary = mapping->binary;
    if (mapping && mapping->is_shared)
        place->position -= mapping->origin;
    else if (is_in_process)
        place->pid = thread->label->pid;
}

static void find_key(const struct c2c_lines *lines, const struct delivery *delivery,
                     struct c2c_row_key *key)
{
    const bool *has = lines->options->coalescing.has;

    *key = (struct c2c_row_key){0};
    find_place(delivery, &key->place);
    if (lines->options->only_stats) {
        key->place.position &= -lines->line_size;
        return;
    }
    key->pid = has[COALESCE_PID] ? delivery->thread->label->pid : 0;
    key->tid = has[COALESCE_TID] ? delivery->thread->label->tid : 0;
    if (has[COALESCE_IADDR]) {
        key->ip = delivery->sample.ip;
        key->code = delivery->ip.location;
    } else if (has[COALESCE_DSO]) {
        key->code = delivery->ip.location->key.binary;
    }
}

/* It reads no DWARF yet, since few of the lines will be shown. */
static int recall_link(struct c2c_lines *lines, struct c2c_worker *worker,
                       const struct delivery *delivery, const struct linked_line **recalled)
{
    uint64_t version = delivery->thread->user_space->version;
    uint64_t line = delivery->sample.addr & -lines->line_size;
    struct known_link *known = &worker->links[hash_mix(hash_u64(version), line) % REMEMBERED_LINKS];
    struct linked_line linked;

    if (known->version != version || known->line != line) {
        TRY(thread_find_linked(delivery->thread, line, &linked.binary, &linked.address));
        linked.address = linked.binary ? linked.address : 0; /* so that all other memory is one */
        known->linked = TRY_MEMORY(intern(&lines->links, &linked, sizeof(linked)));
        known->version = version;
        known->line = line;
    }
    *recalled = known->linked;
    return 0;
}

static void describe_access(const struct c2c_lines *lines, const struct delivery *delivery,
                            struct c2c_access *access)
{
    const struct sample *sample = &delivery->sample;
    const struct memory_topology *topology = &lines->topology;
    uint64_t source = sample->data_source & ~(SOURCE_LACKS_ADDRESS | SOURCE_IS_UNMAPPED);

    find_key(lines, delivery, &access->key);
    if (!sample->addr)
        source |= SOURCE_LACKS_ADDRESS;
    if (access->key.place.is_unmapped || location_is_unmapped(delivery->ip.location))
        source |= SOURCE_IS_UNMAPPED;
    access->row_hash = c2c_row_hash(&access->key);
    access->source = source;
    access->address = sample->addr;
    access->physical = sample->physical_addr;
    access->weight = sample_weight(sample);
    access->period = sample->period;
    access->thread = delivery->thread->label;
    access->location = delivery->ip.location;
    access->linked = NULL;
    access->cpu = (int16_t)((uint32_t)sample->cpu < topology->node_of_cpu.count ? sample->cpu : -1);
    access->memory_node = memory_topology_node_at(topology, sample->physical_addr);
}

/* The collector tells stacks apart by their data address, so the row's hash takes its place. */
static int collect_stacks(struct c2c_pass *pass, const struct delivery_group *group,
                          const struct c2c_access *accesses)
{
    struct view *collecting = collector_view(pass->collector);
    struct delivery *items = pass->workers[group->worker].relabelled;

    for (size_t i = 0; i < group->count; i++) {
        items[i] = group->items[i];
        items[i].sample.addr = accesses[i].row_hash;
    }
    return collecting->map(collecting,
                           &(struct delivery_group){items, group->count, group->worker});
}

static int describe_group(struct view *view, const struct delivery_group *group)
{
    struct c2c_pass *pass = CONTAINER_OF(view, struct c2c_pass, view);
    struct c2c_lines *lines = pass->lines;
    struct c2c_access *accesses =
        (void *)text_reserve(group->output, group->count * sizeof(*accesses));

    TRY(text_status(group->output));
    for (size_t i = 0; i < group->count; i++) {
        describe_access(lines, &group->items[i], &accesses[i]);
        if (accesses[i].source & SOURCE_MAY_BE_SNOOP && !lines->options->only_stats)
            TRY(recall_link(lines, &pass->workers[group->worker], &group->items[i],
                            &accesses[i].linked));
    }
    text_advance(group->output, (char *)(accesses + group->count));
    return view->needs_stacks ? collect_stacks(pass, group, accesses) : 0;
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

int c2c_read_accesses(struct c2c_lines *lines, struct sink sink)
{
    static const struct profile_options stacks_by_row = {
        .stacks = true, .unnamed_addresses = true, .traits = TRAIT_DATA_ADDRESS};
    struct session *session = lines->session;
    bool has_tables = !lines->options->only_stats;
    CLEANUP(c2c_pass_release) struct c2c_pass pass = {.lines = lines};

    pass.view = (struct view){add_event, describe_group, .sink = sink, .needs_ips = true,
                              .needs_names = has_tables};
    pass.workers = TRY_MEMORY(mem_aligned(session_workers(session), sizeof(*pass.workers)));
    if (has_tables && lines->options->graph.shape != GRAPH_NONE)
        TRY(collector_new(session, &stacks_by_row, &pass.collector));
    TRY(session_run(session, &pass.view));
    return pass.view.needs_stacks ? collector_take(pass.collector, &lines->stacks) : 0;
}
