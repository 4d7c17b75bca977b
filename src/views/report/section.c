#include "views/report/section.h"

#include "base/pool.h"
#include "views/report/entry_task.h"
#include "views/report/layout.h"

enum {
    LEAST_ROWS_IN_PART = 1024,
    FRAMES_PER_BUCKET = 16,
};

/* What the workers share. They add to the same entries, with atomic operations. */
struct summing {
    struct section *section;
    struct labeler *labeler;
    struct frame_table *frames;
    const struct report_options *options;
    size_t entry_size;
    struct map thread_names; /* by tid */
    _Atomic(struct entry *) *buckets;
    size_t bucket_mask;
    pthread_mutex_t lock; /* for the section's totals and its list of entries */
};

/* Whose stacks a tree holds. */
struct root {
    const struct entry_task *task;
    uint64_t hash;   /* of the task */
    bool is_draft;   /* the task is that of a pending row, and an entry needs a copy */
    uint16_t member; /* the event's place in the section */
    uint16_t parallelism;
    struct tree_node *node; /* NULL until there is a stack */
};

/* Makes one part. */
struct summer {
    struct summing *shared;
    unsigned worker;
    struct section_part part;
    struct map root_nodes; /* by the rest of the root */
    const struct profile_row *previous;
    struct root root;                      /* of that row */
    VEC(struct report_frame) stack;        /* the frames of a group of rows */
    VEC(struct entry *) entries;           /* those that it was the first to need */
    struct weight *totals;                 /* by member */
    const struct tree_node **last_on_path; /* by site, while it walks a tree */
};

/* A row while its group is being added. */
struct pending_row {
    struct root root;
    uint32_t site;
    bool visits_entry;
    struct entry *entry;
    struct task_draft draft;
};

void section_free(struct section *section)
{
    vec_release(&section->events);
    vec_release(&section->rows);
    vec_release(&section->entries);
    intern_release(&section->tasks);
    vec_each(part, &section->parts) {
        tree_release(&part->stacks);
        arena_release(&part->entries);
        arena_release(&part->own_stacks);
    }
    vec_release(&section->parts);
    arena_release(&section->cut_rows);
    free(section);
}

static void summing_release(struct summing *summing)
{
    map_release(&summing->thread_names);
    free(summing->buckets);
}

static void summer_release(struct summer *summer)
{
    map_release(&summer->root_nodes);
    vec_release(&summer->stack);
    vec_release(&summer->entries);
    free(summer->totals);
    free(summer->last_on_path);
}

static int compare_event_index(const void *wanted, const void *member)
{
    return COMPARE(((const struct event *)wanted)->index,
                   ((const struct section_event *)member)->event->index);
}

struct section_event *section_member_of(const struct section *section,
                                        const struct profile_row *row)
{
    return bsearch(row->event, section->events.items, section->events.count,
                   sizeof(*section->events.items), compare_event_index);
}

static int drop_orphans(struct summing *summing)
{
    struct section *section = summing->section;
    size_t kept = 0;

    vec_each(each, &section->rows) {
        const struct profile_row *row = *each;
        const struct symbol *parent = NULL;

        TRY(labeler_find_parent(summing->labeler, row, &parent));
        if (parent)
            section->rows.items[kept++] = row;
        else if (!summing->options->is_relative)
            weight_add(&section_member_of(section, row)->total, row_weight(row));
        else
            section_member_of(section, row)->latency -=
                row->period / profile_parallelism(summing->labeler->profile, row);
    }
    section->rows.count = kept;
    return 0;
}

/* With labels nearly every row may have a task of its own, so only those of trees are interned. */
static int find_root(struct summer *summer, const struct profile_row *row, struct task_draft *draft)
{
    struct labeler *labeler = summer->shared->labeler;
    struct section *section = summer->shared->section;
    struct entry_task *task = &draft->task;

    TRY(task_draft_fill(draft, labeler, summer->worker, &summer->shared->thread_names, row));
    summer->root =
        (struct root){task, entry_task_hash(labeler, task), task->labels && !row->depth,
                      (uint16_t)(section_member_of(section, row) - section->events.items),
                      (uint16_t)profile_parallelism(labeler->profile, row)};
    if (summer->root.is_draft)
        return 0;
    if (task->labels)
        task->labels = TRY_MEMORY(intern(&labeler->lists, task->labels, labels_size(labeler)));
    summer->root.task = TRY_MEMORY(intern(&section->tasks, task, sizeof(*task)));
    return 0;
}

static int find_root_node(struct summer *summer, struct root *root)
{
    uint64_t key =
        (uint64_t)intern_id(root->task) << 32 | (uint32_t)root->member << 16 | root->parallelism;

    if ((root->node = map_get_pointer(&summer->root_nodes, key)))
        return 0;
    root->node = TRY_MEMORY(arena_new(&summer->part.stacks.nodes, struct tree_node));
    return map_put_pointer(&summer->root_nodes, key, root->node);
}

static _Atomic(struct entry *) *bucket_of(const struct summing *summing, const struct root *root,
                                          uint32_t site)
{
    return &summing->buckets[(root->hash + site) & summing->bucket_mask];
}

/* A draft of the task is copied to the entry's end, where it shares its cache lines. */
static struct entry *new_entry(struct summer *summer, const struct root *root, uint32_t site)
{
    const struct summing *shared = summer->shared;
    size_t copy_size =
        root->is_draft ? sizeof(struct entry_task) + labels_size(shared->labeler) : 0;
    struct entry *made = arena_alloc(&summer->part.entries, shared->entry_size + copy_size);

    if (!made)
        return NULL;
    *made = (struct entry){.sums = (struct entry_sums *)(made + 1),
                           .site_id = site,
                           .key = {root->task, intern_at(&shared->frames->sites, site)}};
    if (root->is_draft) {
        struct entry_task *copy = memcpy((char *)made + shared->entry_size, root->task, copy_size);
        copy->labels = (const struct label *const *)(copy + 1);
        made->key.task = copy;
    }
    return made;
}

static int find_entry(struct summer *summer, const struct root *root, uint32_t site,
                      struct entry **found)
{
    _Atomic(struct entry *) *bucket = bucket_of(summer->shared, root, site);
    struct entry *first = atomic_load_explicit(bucket, memory_order_acquire);
    struct entry *made = NULL;

    do {
        for (*found = first; *found; *found = (*found)->next_in_bucket)
            if ((*found)->site_id == site &&
                entry_tasks_are_equal(summer->shared->labeler, (*found)->key.task, root->task))
                return 0;
        made = TRY_MEMORY(made ?: new_entry(summer, root, site));
        made->next_in_bucket = first;
    } while (!atomic_compare_exchange_strong(bucket, &first, made));
    return vec_push(&summer->entries, *found = made);
}

#define add_shared(sum, more) __atomic_fetch_add(sum, more, __ATOMIC_RELAXED)
#define replace_shared(variable, value) __atomic_exchange_n(variable, value, __ATOMIC_RELAXED)

static void deepen_graph(struct entry *entry, uint32_t depth)
{
    uint32_t known = __atomic_load_n(&entry->graph_depth, __ATOMIC_RELAXED);

    while (known < depth && !__atomic_compare_exchange_n(&entry->graph_depth, &known, depth, true,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static void reverse(struct report_frame *frames, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct report_frame frame = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = frame;
    }
}

/* Appends the row's frames to `summer->stack`, outermost first. */
static int expand_stack(struct summer *summer, const struct profile_row *row, bool inlines,
                        struct pending_row *pending)
{
    struct frame_table *frames = summer->shared->frames;
    const unaligned_u64 *address = row->unnamed_addresses;
    bool hides_unnamed = frames->options->hides_unnamed;
    size_t first = summer->stack.count;
    const struct frame_list *list;

    for (uint32_t i = 0; i < row->depth; i++) {
        TRY(frame_table_get(frames, summer->worker, row->stack[i], inlines, address, &list));
        if (list->unnamed && hides_unnamed)
            continue;
        address += list->unnamed;
        for (uint32_t j = 0; j < list->count; j++) {
            pending->visits_entry |= list->frames[j].site == pending->site;
            TRY(vec_push(&summer->stack, list->frames[j]));
        }
    }
    if (row->is_cut) {
        struct frame marker = session_cut_marker(frames->session);
        TRY(frame_table_get(frames, summer->worker, marker.location_id, false, &marker.address,
                            &list));
        TRY(vec_push(&summer->stack, list->frames[0]));
    }
    if (summer->stack.count > first)
        reverse(summer->stack.items + first, summer->stack.count - first);
    return 0;
}

/* Nearly always, the stacks that end in a node are of one entry. */
static int add_own_stack(struct summer *summer, struct entry *entry, const struct tree_path *path)
{
    struct own_stack *stack = path->node->own_stack;

    if (!stack || stack->entry != entry) {
        stack = TRY_MEMORY(path->node->own_stack =
                               arena_new(&summer->part.own_stacks, struct own_stack));
        *stack = (struct own_stack){replace_shared(&entry->own_stacks, stack), entry, path->node};
        deepen_graph(entry, (uint32_t)path->count);
    }
    weight_add(&stack->weight, path->weight);
    return 0;
}

static bool needs_other_root(const struct summer *summer, const struct profile_row *row)
{
    const struct profile_row *previous = summer->previous;

    return !previous || row->event != previous->event || row->thread != previous->thread ||
           row->cpu != previous->cpu || summer->shared->labeler->layout->labelled.count ||
           summer->shared->labeler->profile->traits;
}

static int expand_row(struct summer *summer, const struct profile_row *row,
                      struct pending_row *pending, struct tree_path *path)
{
    struct frame_table *frames = summer->shared->frames;
    bool inlines = session_shows_inlines(frames->session, row->event);
    size_t first = summer->stack.count;
    const struct frame_list *own;

    if (needs_other_root(summer, row))
        TRY(find_root(summer, row, &pending->draft));
    if (row->depth && !summer->root.node)
        TRY(find_root_node(summer, &summer->root));
    summer->previous = row;

    TRY(frame_table_get(frames, summer->worker, location_id(row->location), inlines,
                        &row->location->key.offset, &own));
    pending->root = summer->root;
    pending->site = own->frames[0].site;
    pending->visits_entry = false;
    prefetch(bucket_of(summer->shared, &summer->root, pending->site));
    if (row->depth)
        TRY(expand_stack(summer, row, inlines, pending));
    *path = (struct tree_path){
        .node = summer->root.node, .count = summer->stack.count - first, .weight = row_weight(row)};
    return 0;
}

static void add_latency(const struct summer *summer, const struct root *root, uint64_t *sum,
                        uint64_t period)
{
    if (summer->shared->labeler->profile->traits & TRAIT_PARALLELISM)
        add_shared(sum, period / root->parallelism);
}

static void add_with_children(const struct summer *summer, const struct root *root,
                              struct entry_sums *sums, uint64_t period)
{
    add_shared(&sums->with_children, period);
    add_latency(summer, root, &sums->latency_with_children, period);
}

/* Only one worker sums a section that has shares. */
static void count_shares(const struct summing *shared, const struct profile_row *row,
                         const struct entry *entry)
{
    uint64_t source = profile_trait(shared->labeler->profile, row, TRAIT_DATA_SOURCE);

    source_shares_count(entry_shares(shared->section, entry), source, row->period);
    source_shares_count(&shared->section->shares.sums, source, row->period);
}

static void count_weights(const struct profile *profile, const struct profile_row *row,
                          struct entry_sums *sums)
{
    for (unsigned i = 0; i < WEIGHT_PARTS; i++)
        if (profile->traits & TRAIT_WEIGHT << i)
            add_shared(&sums->weights[i],
                       row->samples * profile_trait(profile, row, TRAIT_WEIGHT << i));
}

static int count_row(struct summer *summer, const struct profile_row *row,
                     const struct pending_row *pending, const struct tree_path *path)
{
    uint32_t member = pending->root.member;
    struct entry_sums *sums = &pending->entry->sums[member];

    weight_add(&summer->totals[member], path->weight);
    add_shared(&sums->self.period, row->period);
    add_shared(&sums->self.samples, row->samples);
    add_latency(summer, &pending->root, &sums->latency, row->period);
    if (row->location->key.cpumode == PERF_RECORD_MISC_KERNEL)
        add_shared(&sums->in_kernel, row->period);
    if (row->location->key.cpumode == PERF_RECORD_MISC_USER)
        add_shared(&sums->in_user, row->period);
    if (UNLIKELY(summer->shared->labeler->layout->has_shares) && member == 0)
        count_shares(summer->shared, row, pending->entry);
    if (UNLIKELY(summer->shared->labeler->layout->has_means))
        count_weights(summer->shared->labeler->profile, row, sums);

    /* A stack that names the entry is counted with the visits. */
    if (!pending->visits_entry)
        add_with_children(summer, &pending->root, sums, row->period);
    if (path->count && member == 0 && summer->shared->options->graph.shape != GRAPH_NONE)
        TRY(add_own_stack(summer, pending->entry, path));
    return 0;
}

static void prefetch_candidate(const struct summing *summing, const struct pending_row *pending)
{
    const struct entry *entry = atomic_load_explicit(
        bucket_of(summing, &pending->root, pending->site), memory_order_relaxed);

    if (entry)
        prefetch_range(entry, summing->entry_size + sizeof(struct entry_task) +
                                  labels_size(summing->labeler));
}

/* Each step is taken for all the rows, so that their cache misses overlap. */
static int add_rows(struct summer *summer, const struct profile_row *const *rows, size_t count)
{
    struct pending_row pending[GROUP_SIZE];
    struct tree_path paths[GROUP_SIZE];

    for (size_t i = 0; i < count; i++) {
        prefetch_range(rows[i]->location, sizeof(struct location));
        prefetch(rows[i]->traits);
        prefetch_range(rows[i]->stack, rows[i]->depth * sizeof(uint32_t));
    }
    for (size_t i = 0; i < count && labels_size(summer->shared->labeler); i++)
        labeler_prefetch(summer->shared->labeler, summer->worker, rows[i]);
    summer->stack.count = 0;
    for (size_t i = 0; i < count; i++)
        TRY(expand_row(summer, rows[i], &pending[i], &paths[i]));
    for (size_t i = 0; i < count && labels_size(summer->shared->labeler); i++)
        prefetch_candidate(summer->shared, &pending[i]);
    for (size_t i = 0, first = 0; i < count; first += paths[i++].count) {
        paths[i].frames = paths[i].count ? summer->stack.items + first : NULL;
        TRY(find_entry(summer, &pending[i].root, pending[i].site, &pending[i].entry));
        prefetch(pending[i].entry->sums);
    }
    TRY(tree_add(&summer->part.stacks, paths, count));
    for (size_t i = 0; i < count; i++)
        TRY(count_row(summer, rows[i], &pending[i], &paths[i]));
    return 0;
}

static int add_visit(struct summer *summer, const struct root *root, struct tree_node *node,
                     uint32_t depth)
{
    struct entry *entry;

    TRY(find_entry(summer, root, node->frame.site, &entry));
    node->outer_visit = summer->last_on_path[node->frame.site];
    if (!node->outer_visit)
        add_with_children(summer, root, &entry->sums[root->member], node->total.period);
    if (root->member == 0) {
        bool downwards = summer->shared->options->graph.order == ORDER_CALLER;
        deepen_graph(entry, downwards ? node->height : depth);
        node->next_visit = replace_shared(&entry->visits, node);
    }
    return 0;
}

/* Walks the tree once. A stack counts at its outermost visit, so recursion adds nothing. */
static int walk_tree(struct summer *summer, const struct root *root)
{
    uint32_t depth = 0;

    for (struct tree_node *node = root->node->first_child; node;) {
        prefetch(node->first_child);
        prefetch(node->next_sibling);
        TRY(add_visit(summer, root, node, ++depth));
        summer->last_on_path[node->frame.site] = node;

        struct tree_node *next = node->first_child;
        for (; !next && node->parent; node = node->parent, depth--) {
            summer->last_on_path[node->frame.site] = node->outer_visit;
            next = node->next_sibling;
        }
        node = next;
    }
    return 0;
}

static int add_visits(struct summer *summer)
{
    const struct summing *shared = summer->shared;

    summer->last_on_path =
        TRY_MEMORY(mem_zeroed(intern_count(&shared->frames->sites), sizeof(void *)));
    map_each(slot, &summer->root_nodes) {
        const struct entry_task *task =
            intern_at(&shared->section->tasks, (uint32_t)(slot->key >> 32));
        struct root root = {task,
                            entry_task_hash(shared->labeler, task),
                            false,
                            (uint16_t)(slot->key >> 16),
                            (uint16_t)slot->key,
                            (struct tree_node *)(uintptr_t)slot->value};
        TRY(walk_tree(summer, &root));
    }
    return 0;
}

static int hand_over(const struct summer *summer, struct section *section)
{
    for (size_t i = 0; i < section->events.count; i++)
        weight_add(&section->events.items[i].total, summer->totals[i]);
    vec_each(entry, &summer->entries)
        TRY(vec_push(&section->entries, *entry));
    return 0;
}

static int sum_rows(struct summer *summer, size_t start, size_t end)
{
    struct summing *shared = summer->shared;
    struct section *section = shared->section;

    summer->totals = TRY_MEMORY(mem_zeroed(section->events.count, sizeof(*summer->totals)));
    for (; start < end; start += GROUP_SIZE)
        TRY(add_rows(summer, section->rows.items + start, MIN(end - start, GROUP_SIZE)));
    map_release(&summer->part.stacks.later_children);
    if (shared->options->children && summer->root_nodes.count)
        TRY(add_visits(summer));

    pthread_mutex_lock(&shared->lock);
    int result = hand_over(summer, section);
    pthread_mutex_unlock(&shared->lock);
    return result;
}

static int sum_part(void *context, size_t index, unsigned worker)
{
    CLEANUP(summer_release) struct summer summer = {context, worker};
    struct section *section = summer.shared->section;
    size_t rows = section->rows.count;
    size_t parts = section->parts.count;

    int result = sum_rows(&summer, rows * index / parts, rows * (index + 1) / parts);
    section->parts.items[index] = summer.part;
    return result;
}

static int make_buckets(struct summing *summing)
{
    size_t frames = 0;
    size_t count = 1;

    vec_each(row, &summing->section->rows)
        frames += (*row)->depth;
    while (count < summing->section->rows.count + frames / FRAMES_PER_BUCKET)
        count *= 2;
    summing->bucket_mask = count - 1;
    return (summing->buckets = mem_aligned(count, sizeof(*summing->buckets))) ? 0 : -ENOMEM;
}

int section_sum(struct section *section, struct labeler *labeler)
{
    struct frame_table *frames = &labeler->frames;
    CLEANUP(summing_release)
    struct summing summing = {section,
                              labeler,
                              frames,
                              frames->options,
                              sizeof(struct entry) +
                                  entry_sums_size(section, labeler->layout->has_shares),
                              .lock = PTHREAD_MUTEX_INITIALIZER};

    if (frames->details & (DETAIL_THREAD | DETAIL_PROCESS))
        TRY(section_name_threads(section, &summing.thread_names));
    for (size_t i = 0; frames->options->leaves && i < section->rows.count; i++)
        TRY(labeler_cut_callees(labeler, &section->cut_rows, &section->rows.items[i]));
    if (frames->options->hides_orphans)
        TRY(drop_orphans(&summing));
    TRY(make_buckets(&summing));

    /* Parents and shares are for one thread, as is `first_was_unnamed` if functions share sites. */
    bool can_divide = frames->details & DETAIL_FUNCTION && !(frames->details & DETAIL_PARENT) &&
                      !labeler->layout->has_shares;
    unsigned workers = can_divide ? session_workers(frames->session) : 1;
    while (section->parts.count < MIN(workers, 1 + section->rows.count / LEAST_ROWS_IN_PART))
        TRY(vec_push(&section->parts, (struct section_part){0}));
    return parallel_for(workers, section->parts.count, sum_part, &summing);
}
