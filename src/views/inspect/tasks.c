/*
 * Lists threads under their parents. The session's machine forgets threads that have exited, and
 * never learns parents, permissions or inodes, so this keeps its own account.
 */
#include "format/side_band.h"
#include "views/inspect/inspect.h"

#include <inttypes.h>

/* A process's mappings are a list, newest first, whose tail it shares with its parent. */
struct noted_mapping {
    const struct noted_mapping *older;
    size_t count; /* from this one on */
    struct mmap_record mmap;
};

struct noted_task {
    int32_t pid;
    int32_t tid;
    int32_t parent_tid;
    const char *comm;
    struct noted_task *leader;
    const struct noted_mapping *mappings; /* of a leader */
    struct noted_task *parent;
    struct noted_task *first_child;
    struct noted_task *last_child;
    struct noted_task *next_sibling;
};

struct piece {
    uint64_t start;
    uint64_t end;
    const struct mmap_record *mmap;
};

typedef VEC(struct piece) piece_list;

struct task_list {
    struct view view;
    bool with_mappings;
    struct noted_task root;
    struct map by_tid;
    struct arena arena;
    const struct noted_mapping *flattened;
    piece_list pieces; /* of that list, by address */
};

static void task_list_release(struct task_list *list)
{
    map_release(&list->by_tid);
    arena_release(&list->arena);
    vec_release(&list->pieces);
}

static int add_task(struct task_list *list, int32_t pid, int32_t tid, struct noted_task *parent,
                    struct noted_task **added)
{
    struct noted_task *task = *added = TRY_MEMORY(arena_new(&list->arena, struct noted_task));
    struct noted_task *leader = pid == tid ? NULL : map_get_pointer(&list->by_tid, (uint32_t)pid);

    *task =
        (struct noted_task){pid, tid, parent->tid, parent->comm, leader ?: task, .parent = parent};
    *(parent->last_child ? &parent->last_child->next_sibling : &parent->first_child) = task;
    parent->last_child = task;
    return map_put_pointer(&list->by_tid, (uint32_t)tid, task);
}

static int find_task(struct task_list *list, int32_t pid, int32_t tid, struct noted_task **task)
{
    *task = map_get_pointer(&list->by_tid, (uint32_t)tid);
    return *task ? 0 : add_task(list, pid, tid, &list->root, task);
}

static int note_fork(struct task_list *list, const struct record *record)
{
    struct task_record fork;
    struct noted_task *parent;
    struct noted_task *child;

    TRY(task_record_parse(record, &fork));
    TRY(find_task(list, fork.parent_pid, fork.parent_tid, &parent));
    TRY(add_task(list, fork.pid, fork.tid, parent, &child));
    if (!(record->misc & PERF_RECORD_MISC_FORK_EXEC))
        child->mappings = parent->leader->mappings;
    return 0;
}

static int note_comm(struct task_list *list, const struct record *record)
{
    struct comm_record comm;
    struct noted_task *task;

    TRY(comm_record_parse(record, &comm));
    TRY(find_task(list, comm.pid, comm.tid, &task));
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
        task->leader->mappings = NULL;
    task->comm = arena_strdup(&list->arena, comm.comm);
    return task->comm ? 0 : -ENOMEM;
}

static int note_mapping(struct task_list *list, const struct record *record)
{
    struct noted_mapping *mapping = TRY_MEMORY(arena_new(&list->arena, struct noted_mapping));
    struct noted_task *task;

    TRY(mmap_record_parse(record, &mapping->mmap));
    if (mapping->mmap.pid == -1 || mapping->mmap.start + mapping->mmap.size <= mapping->mmap.start)
        return 0;
    mapping->mmap.path = TRY_MEMORY(arena_strdup(&list->arena, mapping->mmap.path));
    TRY(find_task(list, mapping->mmap.pid, mapping->mmap.tid, &task));
    mapping->older = task->leader->mappings;
    mapping->count = 1 + (mapping->older ? mapping->older->count : 0);
    task->leader->mappings = mapping;
    return 0;
}

static int note_records(struct view *view, const struct delivery_group *group)
{
    struct task_list *list = CONTAINER_OF(view, struct task_list, view);

    for (size_t i = 0; i < group->count; i++) {
        const struct record *record = group->items[i].sample.record;
        uint32_t type = group->items[i].form == ITEM_OTHER_RECORD ? record->type : 0;

        if (type == PERF_RECORD_FORK)
            TRY(note_fork(list, record));
        else if (type == PERF_RECORD_COMM)
            TRY(note_comm(list, record));
        else if (list->with_mappings && (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2))
            TRY(note_mapping(list, record));
    }
    return 0;
}

/* Appends all of `newer`, and the parts of `older` that it leaves bare. Each is by address. */
static int overlay(const piece_list *newer, const piece_list *older, piece_list *result)
{
    size_t next = 0;
    uint64_t covered_until = 0;

    vec_each(piece, older) {
        for (;; covered_until = newer->items[next++].end) {
            bool is_last = next == newer->count || newer->items[next].start >= piece->end;
            struct piece bare = {MAX(piece->start, covered_until),
                                 is_last ? piece->end : newer->items[next].start, piece->mmap};
            if (bare.start < bare.end)
                TRY(vec_push(result, bare));
            if (is_last)
                break;
            TRY(vec_push(result, newer->items[next]));
        }
    }
    for (; next < newer->count; next++)
        TRY(vec_push(result, newer->items[next]));
    return 0;
}

/* Appends what is visible of `count` mappings from `*next` on, and moves past them. */
static int flatten(const struct noted_mapping **next, size_t count, piece_list *result)
{
    AUTO_VEC piece_list newer = {0};
    AUTO_VEC piece_list older = {0};

    if (count == 1) {
        const struct mmap_record *mmap = &(*next)->mmap;
        *next = (*next)->older;
        return vec_push(result, (struct piece){mmap->start, mmap->start + mmap->size, mmap});
    }
    TRY(flatten(next, count / 2, &newer));
    TRY(flatten(next, count - count / 2, &older));
    return overlay(&newer, &older, result);
}

static int print_task(struct task_list *list, const struct noted_task *task, size_t depth,
                      struct text *text)
{
    enum {
        MAPPING_INDENT = 32
    };

    text_printf(text, "  %8d %8d %8d |", task->pid, task->tid, task->parent_tid);
    text_add_repeated(text, ' ', depth);
    if (task->comm)
        text_add_name(text, task->comm);
    else
        text_printf(text, ":%d", task->tid);
    text_add_char(text, '\n');

    /* Threads and forks come one after another with the same mappings. */
    const struct noted_mapping *newest = task->leader->mappings;
    if (newest != list->flattened) {
        list->flattened = newest;
        list->pieces.count = 0;
        TRY(newest ? flatten(&newest, newest->count, &list->pieces) : 0);
    }
    vec_each(piece, &list->pieces) {
        const struct mmap_record *mmap = piece->mmap;
        text_add_repeated(text, ' ', MAPPING_INDENT + depth);
        text_printf(text, "%" PRIx64 "-%" PRIx64 " %s %08" PRIx64 " %" PRIu64 " ", piece->start,
                    piece->end, mmap_permissions(mmap).letters,
                    mmap->offset + piece->start - mmap->start, mmap->inode);
        text_add_name(text, mmap->path);
        text_add_char(text, '\n');
    }
    return 0;
}

int inspect_tasks(struct session *session, bool with_mappings, const struct sink *sink)
{
    CLEANUP(task_list_release)
    struct task_list list = {
        .view = {.fold = note_records, .needs_records = true},
        .with_mappings = with_mappings,
        .root.tid = -1,
    };
    AUTO_TEXT struct text text = {0};
    struct noted_task *idle;
    size_t depth = 0;

    TRY(find_task(&list, 0, 0, &idle));
    idle->comm = "swapper";
    TRY(session_run(session, &list.view));

    text_add(&text, "#      pid      tid     ppid  comm\n");
    for (const struct noted_task *task = idle; task;) {
        TRY(print_task(&list, task, depth++, &text));
        TRY(sink_flush_if_large(sink, &text));

        const struct noted_task *next = task->first_child;
        for (; !next && task->parent; task = task->parent, depth--)
            next = task->next_sibling;
        task = next;
    }
    return sink_flush(sink, &text);
}
