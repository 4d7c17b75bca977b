#include "views/report/section.h"

#include "views/report/layout.h"

/* The stacks of one task and event. */
struct root {
    struct tree_node *node;
    uint32_t number; /* from 1, through all sections */
    struct root_key {
        const struct task *task;
        size_t member; /* the event's place in the section */
    } key;
};

struct summer {
    struct section *section;
    struct labeler *labeler;
    struct frame_table *frames;
    const struct report_options *options;
    struct map thread_names; /* by tid */
    struct intern_table roots;
    const struct profile_row *previous;
    struct root *root;                      /* of that row */
    VEC(const struct report_frame *) stack; /* the frames of a group of rows */
};

/* A row while its group is being added. */
struct pending_row {
    const struct root *root;
    struct site *site;
    struct entry *entry;
    bool visits_entry;
};

int section_new(struct section **section)
{
    *section = mem_new(struct section);
    if (!*section)
        return -ENOMEM;
    intern_init(&(*section)->tasks, 0);
    intern_init(&(*section)->entries_by_key, offsetof(struct entry, key));
    return 0;
}

void section_free(struct section *section)
{
    vec_release(&section->events);
    vec_release(&section->rows);
    vec_release(&section->entries);
    intern_release(&section->tasks);
    intern_release(&section->entries_by_key);
    tree_release(&section->stacks);
    arena_release(&section->sums);
    arena_release(&section->own_stacks);
    free(section);
}

static void summer_release(struct summer *summer)
{
    map_release(&summer->thread_names);
    intern_release(&summer->roots);
    vec_release(&summer->stack);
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

static int drop_orphans(struct summer *summer)
{
    struct section *section = summer->section;
    size_t kept = 0;

    vec_each(each, &section->rows) {
        const struct profile_row *row = *each;
        const struct symbol *parent = NULL;

        TRY(labeler_find_parent(summer->labeler, row, &parent));
        if (parent)
            section->rows.items[kept++] = row;
        else if (!summer->options->is_relative)
            weight_add(&section_member_of(section, row)->total,
                       (struct weight){row->period, row->samples});
    }
    section->rows.count = kept;
    return 0;
}

/* A process whose main thread has no samples goes by the name of another thread. */
static int name_threads(struct summer *summer)
{
    vec_each(row, &summer->section->rows) {
        const struct thread_label *label = (*row)->thread;
        TRY(map_put_pointer(&summer->thread_names, (uint32_t)label->tid, label->comm));
        if (!map_get(&summer->thread_names, (uint32_t)label->pid))
            TRY(map_put_pointer(&summer->thread_names, (uint32_t)label->pid, label->comm));
    }
    return 0;
}

static int find_root(struct summer *summer, const struct profile_row *row, struct root **root)
{
    struct section *section = summer->section;
    unsigned details = summer->frames->details;
    struct task task = {0};

    TRY(labeler_describe(summer->labeler, row, &task.labels));
    if (details & DETAIL_COMM)
        task.comm = row->thread->comm;
    if (details & DETAIL_THREAD) {
        task.tid = row->thread->tid;
        task.thread_name = map_get_pointer(&summer->thread_names, (uint32_t)task.tid);
    }
    if (details & DETAIL_PROCESS) {
        task.pid = row->thread->pid;
        task.process_name = map_get_pointer(&summer->thread_names, (uint32_t)task.pid);
    }
    if (details & DETAIL_CPU)
        task.cpu = row->cpu;

    struct root_key key = {intern(&section->tasks, &task, sizeof(task)),
                           (size_t)(section_member_of(section, row) - section->events.items)};
    *root = key.task ? intern(&summer->roots, &key, sizeof(key)) : NULL;
    if (!*root)
        return -ENOMEM;
    if ((*root)->node)
        return 0;
    (*root)->number = ++summer->frames->root_count;
    return tree_add_root(&section->stacks, &(*root)->node);
}

static int find_entry(struct section *section, const struct root *root, struct site *site,
                      struct entry **entry)
{
    struct entry_key key = {root->key.task, site};

    if (site->last_root == root->number) {
        *entry = site->last_entry;
        return 0;
    }
    *entry = intern(&section->entries_by_key, &key, sizeof(key));
    if (!*entry)
        return -ENOMEM;
    site->last_root = root->number;
    site->last_entry = *entry;
    if ((*entry)->sums)
        return 0;
    (*entry)->sums = arena_array(&section->sums, section->events.count, sizeof(struct entry_sums));
    return (*entry)->sums ? vec_push(&section->entries, *entry) : -ENOMEM;
}

static void reverse(const struct report_frame **frames, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        const struct report_frame *frame = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = frame;
    }
}

/* Appends the row's frames to `summer->stack`, and yields whether one of them is at `site`. */
static int expand_stack(struct summer *summer, const struct profile_row *row, bool inlines,
                        const struct site *site, bool *has_site)
{
    const unaligned_u64 *address = row->unnamed_addresses;
    size_t first = summer->stack.count;

    for (uint32_t i = 0; i < row->depth; i++) {
        const struct frame_list *list;
        TRY(frame_table_get(summer->frames, row->stack[i], inlines, &list));
        if (list->unnamed && summer->options->hides_unnamed)
            continue;
        if (list->unnamed && *address != list->address)
            TRY(frame_table_get_unnamed(summer->frames, row->stack[i], inlines, *address, &list));
        address += list->unnamed;
        for (uint32_t j = 0; j < list->count; j++) {
            *has_site |= list->frames[j]->site == site;
            TRY(vec_push(&summer->stack, list->frames[j]));
        }
    }
    if (row->is_cut && row->depth) {
        const struct frame_list *marker;
        TRY(frame_table_get(summer->frames, session_cut_marker(summer->frames->session).location_id,
                            false, &marker));
        TRY(vec_push(&summer->stack, marker->frames[0]));
    }
    if (summer->stack.count > first)
        reverse(summer->stack.items + first, summer->stack.count - first);
    return 0;
}

/* Nearly always, the stacks that end in a node are of one entry. */
static int add_own_stack(struct section *section, struct entry *entry, const struct tree_path *path)
{
    struct own_stack *stack = path->node->own_stack;

    if (!stack || stack->entry != entry) {
        stack = path->node->own_stack = arena_new(&section->own_stacks, struct own_stack);
        if (!stack)
            return -ENOMEM;
        *stack = (struct own_stack){.next = entry->own_stacks, .entry = entry, .end = path->node};
        entry->own_stacks = stack;
        entry->graph_depth = MAX(entry->graph_depth, (uint32_t)path->count);
    }
    weight_add(&stack->weight, path->weight);
    return 0;
}

static bool needs_other_root(const struct summer *summer, const struct profile_row *row)
{
    const struct profile_row *previous = summer->previous;

    return !previous || row->event != previous->event || row->thread != previous->thread ||
           row->cpu != previous->cpu || summer->labeler->layout->labelled.count;
}

static int expand_row(struct summer *summer, const struct profile_row *row,
                      struct pending_row *pending, struct tree_path *path)
{
    bool inlines = session_shows_inlines(summer->frames->session, row->event);
    size_t first = summer->stack.count;
    const struct frame_list *own;

    if (needs_other_root(summer, row))
        TRY(find_root(summer, row, &summer->root));
    summer->previous = row;

    TRY(frame_table_get(summer->frames, location_id(row->location), inlines, &own));
    *pending = (struct pending_row){summer->root, own->frames[0]->site};
    prefetch(pending->site);
    TRY(expand_stack(summer, row, inlines, pending->site, &pending->visits_entry));
    *path = (struct tree_path){.node = summer->root->node,
                               .count = summer->stack.count - first,
                               .weight = {row->period, row->samples}};
    return 0;
}

static int count_row(struct summer *summer, const struct profile_row *row,
                     const struct pending_row *pending, const struct tree_path *path)
{
    size_t member = pending->root->key.member;
    struct entry_sums *sums = &pending->entry->sums[member];

    weight_add(&summer->section->events.items[member].total, path->weight);
    weight_add(&sums->self, path->weight);
    if (row->location->key.cpumode == PERF_RECORD_MISC_KERNEL)
        sums->in_kernel += row->period;
    if (row->location->key.cpumode == PERF_RECORD_MISC_USER)
        sums->in_user += row->period;

    /* A stack that names the entry is counted with the visits. */
    if (!pending->visits_entry)
        sums->with_children += row->period;
    if (path->count && member == 0 && summer->options->graph.shape != GRAPH_NONE)
        TRY(add_own_stack(summer->section, pending->entry, path));
    return 0;
}

static void prefetch_frames(const struct frame_table *frames, const struct profile_row *const *rows,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        prefetch_range(rows[i]->location, sizeof(struct location));
        prefetch_range(rows[i]->stack, rows[i]->depth * sizeof(uint32_t));
    }
    for (size_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < rows[i]->depth; j++)
            prefetch(frame_table_slot(frames, rows[i]->stack[j], false));
    for (size_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < rows[i]->depth; j++)
            prefetch(*frame_table_slot(frames, rows[i]->stack[j], false));
}

/* Each step is taken for all the rows, so that their cache misses overlap. */
static int add_rows(struct summer *summer, const struct profile_row *const *rows, size_t count)
{
    struct pending_row pending[GROUP_SIZE];
    struct tree_path paths[GROUP_SIZE];

    prefetch_frames(summer->frames, rows, count);
    summer->stack.count = 0;
    for (size_t i = 0; i < count; i++)
        TRY(expand_row(summer, rows[i], &pending[i], &paths[i]));
    for (size_t i = 0, first = 0; i < count; first += paths[i++].count) {
        paths[i].frames = paths[i].count ? summer->stack.items + first : NULL;
        TRY(find_entry(summer->section, pending[i].root, pending[i].site, &pending[i].entry));
        prefetch(pending[i].entry);
    }
    TRY(tree_add(&summer->section->stacks, paths, count));
    for (size_t i = 0; i < count; i++) {
        prefetch(pending[i].entry->sums);
        prefetch(paths[i].node->own_stack);
    }
    for (size_t i = 0; i < count; i++)
        TRY(count_row(summer, rows[i], &pending[i], &paths[i]));
    return 0;
}

static int add_visit(struct summer *summer, const struct root *root, struct tree_node *node,
                     uint32_t depth)
{
    struct entry *entry;

    TRY(find_entry(summer->section, root, node->frame->site, &entry));
    node->outer_visit = node->frame->site->last_on_path;
    if (!node->outer_visit)
        entry->sums[root->key.member].with_children += node->total.period;
    if (root->key.member == 0) {
        uint32_t reach = summer->options->graph.order == ORDER_CALLER ? node->height : depth;
        entry->graph_depth = MAX(entry->graph_depth, reach);
        node->next_visit = entry->visits;
        entry->visits = node;
    }
    return 0;
}

/* Walks the tree once. A stack counts at its outermost visit, so recursion adds nothing. */
static int add_visits(struct summer *summer, const struct root *root)
{
    uint32_t depth = 0;

    for (struct tree_node *node = root->node->first_child; node;) {
        prefetch(node->first_child);
        prefetch(node->next_sibling);
        TRY(add_visit(summer, root, node, ++depth));
        node->frame->site->last_on_path = node;

        struct tree_node *next = node->first_child;
        for (; !next && node->frame; node = node->parent, depth--) {
            node->frame->site->last_on_path = node->outer_visit;
            next = node->next_sibling;
        }
        node = next;
    }
    return 0;
}

int section_sum(struct section *section, struct labeler *labeler)
{
    struct frame_table *frames = labeler->frames;
    const struct report_options *options = frames->options;
    CLEANUP(summer_release)
    struct summer summer = {
        .section = section, .labeler = labeler, .frames = frames, .options = options};

    intern_init(&summer.roots, offsetof(struct root, key));
    if (frames->details & (DETAIL_THREAD | DETAIL_PROCESS))
        TRY(name_threads(&summer));
    if (options->hides_orphans)
        TRY(drop_orphans(&summer));

    for (size_t done = 0; done < section->rows.count; done += GROUP_SIZE)
        TRY(add_rows(&summer, section->rows.items + done,
                     MIN(section->rows.count - done, GROUP_SIZE)));
    for (uint32_t id = 0; options->children && id < intern_count(&summer.roots); id++)
        TRY(add_visits(&summer, intern_at(&summer.roots, id)));
    return 0;
}
