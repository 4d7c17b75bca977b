#include "session/machine.h"

#include "format/attribution.h"
#include "session/jit_mappings.h"
#include "symbols/jit_dump.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>

void snapshots_free(struct snapshot **list)
{
    for (struct snapshot *snapshot; (snapshot = *list);) {
        *list = snapshot->next_outdated;
        address_space_drop(snapshot->state.user_space);
        address_space_drop(snapshot->state.kernel_space);
        free(snapshot);
    }
}

static void outdate_snapshot(struct machine *machine, struct thread *thread)
{
    if (thread->snapshot) {
        thread->snapshot->next_outdated = machine->outdated_snapshots;
        machine->outdated_snapshots = TAKE(thread->snapshot);
    }
}

static void process_free(struct process *process)
{
    address_space_drop(process->space);
    free(process);
}
DEFINE_AUTO(process)

static void leave_process(struct machine *machine, struct thread *thread)
{
    struct process *process = TAKE(thread->process);

    outdate_snapshot(machine, thread);
    if (!process || --process->threads)
        return;
    if (map_get_pointer(&machine->processes, (uint32_t)process->pid) == process)
        map_remove(&machine->processes, (uint32_t)process->pid);
    process_free(process);
}

static void join_process(struct machine *machine, struct thread *thread, struct process *process)
{
    process->threads++;
    leave_process(machine, thread);
    thread->process = process;
}

/* Starts a process, in place of any that had its pid, and puts `thread` in it. */
static int start_process(struct machine *machine, struct thread *thread, int32_t pid,
                         const struct address_space *inherited)
{
    AUTO(process) struct process *process = mem_new(struct process);
    if (!process)
        return -ENOMEM;

    process->pid = pid;
    TRY(address_space_new(inherited, &machine->space_tags, &process->space));
    TRY(map_put_pointer(&machine->processes, (uint32_t)pid, process));
    join_process(machine, thread, TAKE(process));
    return 0;
}

static int enter_process(struct machine *machine, struct thread *thread, int32_t pid)
{
    struct process *process = map_get_pointer(&machine->processes, (uint32_t)pid);
    if (!process)
        return start_process(machine, thread, pid, NULL);
    join_process(machine, thread, process);
    return 0;
}

static void remove_thread(struct machine *machine, struct thread *thread)
{
    map_remove(&machine->threads, (uint32_t)thread->tid);
    leave_process(machine, thread);
    free(thread);
}

static int find_thread(struct machine *machine, int32_t pid, int32_t tid, struct thread **found)
{
    struct thread *thread = map_get_pointer(&machine->threads, (uint32_t)tid);

    if (!thread) {
        if (!(thread = mem_new(struct thread)))
            return -ENOMEM;
        thread->tid = tid;
        if (enter_process(machine, thread, pid) < 0 ||
            map_put_pointer(&machine->threads, (uint32_t)tid, thread) < 0) {
            remove_thread(machine, thread);
            return -ENOMEM;
        }
    } else if (thread->process->pid != pid && pid != -1) {
        TRY(enter_process(machine, thread, pid));
    }
    *found = thread;
    return 0;
}

int machine_find_label(struct machine *machine, const char *comm, int32_t pid, int32_t tid,
                       const struct thread_label **label)
{
    const struct thread_label by_name = {comm, -1, -1};
    const struct thread_label key = {comm, pid, tid,
                                     intern(&machine->labels, &by_name, sizeof(by_name))};

    *label = key.by_name ? intern(&machine->labels, &key, sizeof(key)) : NULL;
    return *label ? 0 : -ENOMEM;
}

int machine_take_snapshot(struct machine *machine, int32_t pid, int32_t tid,
                          const struct thread_state **state)
{
    struct thread *thread;
    char number[16];

    TRY(find_thread(machine, pid, tid, &thread));
    struct thread_label label = {thread->comm, thread->process->pid, tid};
    if (machine->ignores_names)
        label = (struct thread_label){"", -1, -1};
    if (!label.comm) {
        snprintf(number, sizeof(number), ":%d", tid);
        if (!(label.comm = intern_string(&machine->comms, tid == 0 ? "swapper" : number)))
            return -ENOMEM;
    }
    const struct thread_label *interned;
    TRY(machine_find_label(machine, label.comm, label.pid, label.tid, &interned));

    struct snapshot *snapshot = mem_new(struct snapshot);
    if (!snapshot)
        return -ENOMEM;

    snapshot->state =
        (struct thread_state){interned, address_space_hold(thread->process->space),
                              address_space_hold(machine->kernel_space), thread->has_exited};
    outdate_snapshot(machine, thread);
    thread->snapshot = snapshot;
    *state = &snapshot->state;
    return 0;
}

static uint64_t time_of(const struct machine *machine, const struct record *record)
{
    return record_time(record_event(machine->header, record), record);
}

static int apply_comm(struct machine *machine, const struct record *record)
{
    struct comm_record comm;
    struct thread *thread;

    TRY(comm_record_parse(record, &comm));
    TRY(find_thread(machine, comm.pid, comm.tid, &thread));
    outdate_snapshot(machine, thread);

    /* A thread that calls exec takes over the tid of its leader, whose EXIT came before. */
    thread->has_exited = false;
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        thread->process->program = (struct mapping){0};
        thread->process->born_at = time_of(machine, record);
        thread->process->has_jit = false;
    }
    if (machine->ignores_names)
        return 0;
    return (thread->comm = intern_string(&machine->comms, comm.comm)) ? 0 : -ENOMEM;
}

static int apply_fork(struct machine *machine, const struct record *record)
{
    struct task_record task;
    struct thread *parent;
    struct thread *child;

    TRY(task_record_parse(record, &task));
    TRY(find_thread(machine, task.parent_pid, task.parent_tid, &parent));
    TRY(find_thread(machine, task.pid, task.tid, &child));
    outdate_snapshot(machine, child);
    child->comm = parent->comm;
    child->has_exited = false;
    if (task.pid == task.parent_pid || task.pid != task.tid)
        return 0;

    /* A recorder that found the process running marks the record so, and lists its mappings. */
    if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
        return start_process(machine, child, task.pid, NULL);

    const struct process before = *parent->process;
    struct jit_layer layers[JIT_LAYERS];
    memcpy(layers, before.space->jit, sizeof(layers));
    TRY(start_process(machine, child, task.pid, parent->process->space));

    struct process *process = child->process;
    process->program = before.program;
    process->born_at = process->jit_seen_at = time_of(machine, record);
    process->has_jit = before.has_jit;
    if (!process->has_jit)
        return 0;

    const struct jit_process identity = {(uint32_t)task.pid, process->born_at, process->born_at};
    layers[0].forked_at = process->born_at;
    memcpy(process->space->jit + 1, layers, sizeof(layers) - sizeof(*layers));
    return catalog_find_jit_file(&machine->catalog, BINARY_JIT_DUMP,
                                 &(struct mmap_record){.pid = task.pid, .path = ""}, identity,
                                 &process->space->jit[0].dump);
}

static int apply_exit(struct machine *machine, const struct record *record)
{
    struct task_record task;
    TRY(task_record_parse(record, &task));

    struct thread *thread = map_get_pointer(&machine->threads, (uint32_t)task.tid);
    if (!thread || thread->has_exited)
        return 0;
    thread->has_exited = true;
    outdate_snapshot(machine, thread);

    int32_t *slot = &machine->exits[machine->exit_count++ % REMEMBERED_EXITS];
    struct thread *oldest = machine->exit_count > REMEMBERED_EXITS
                                ? map_get_pointer(&machine->threads, (uint32_t)*slot)
                                : NULL;
    *slot = task.tid;

    if (oldest && oldest != thread && oldest->has_exited)
        remove_thread(machine, oldest);
    return 0;
}

static int find_jit_file(struct machine *machine, struct process *process, enum binary_kind kind,
                         const struct mmap_record *mmap, struct binary **binary)
{
    if (!process->has_jit)
        process->jit_seen_at = mmap->time;
    process->has_jit = true;

    const struct jit_process identity = {(uint32_t)mmap->pid, process->born_at,
                                         process->jit_seen_at};
    return catalog_find_jit_file(&machine->catalog, kind, mmap, identity, binary);
}

/* Memory that takes the place of the program's code holds that code. */
static int restore_program(struct machine *machine, struct process *process,
                           const struct mapping *over)
{
    const struct mapping *program = &process->program;
    uint64_t start = MAX(program->start, over->start);
    const struct mapping moved = {start, MIN(program->end, over->end),
                                  program->offset + (start - program->start), program->binary};

    return address_space_map(&process->space, &machine->space_tags, &moved);
}

static int map_in_process(struct machine *machine, struct process *process,
                          const struct mmap_record *mmap)
{
    bool may_be_moved_text = mapping_may_be_moved_text(mmap);
    const struct mapping *old =
        may_be_moved_text ? address_space_find(process->space, mmap->start) : NULL;
    struct mapping mapping = mapping_with_size(mmap->start, mmap->size, mmap->start);

    if (old && mapping_moves_text_of_library(mmap, old))
        return 0;

    bool is_generated = mapping_is_generated_code(mmap);
    if (is_jit_dump_path(mmap->path) || (is_generated && !process->has_jit)) {
        struct binary *dump;
        TRY(find_jit_file(machine, process, BINARY_JIT_DUMP, mmap, &dump));
        TRY(address_space_set_jit_dump(&process->space, &machine->space_tags, dump));
    }
    if (is_generated)
        TRY(find_jit_file(machine, process, BINARY_JIT, mmap, &mapping.binary));
    else
        TRY(catalog_map_user(&machine->catalog, mmap, &mapping));
    TRY(address_space_map(&process->space, &machine->space_tags, &mapping));

    if (process->program.binary)
        return may_be_moved_text ? restore_program(machine, process, &mapping) : 0;
    if (mmap->protection & PROT_EXEC && binary_spec(mapping.binary)->kind == BINARY_FILE)
        process->program = mapping;
    return 0;
}

static int apply_mmap(struct machine *machine, const struct record *record)
{
    unsigned cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct mmap_record mmap;
    struct mapping mapping;
    struct thread *thread;

    TRY(mmap_record_parse(record, &mmap));
    if (cpumode == PERF_RECORD_MISC_GUEST_KERNEL)
        return 0;
    if (cpumode == PERF_RECORD_MISC_KERNEL) {
        TRY(catalog_map_kernel(&machine->catalog, &mmap, &mapping));
        return address_space_map(&machine->kernel_space, &machine->space_tags, &mapping);
    }
    TRY(find_thread(machine, mmap.pid, mmap.tid, &thread));
    mmap.time = time_of(machine, record);
    return map_in_process(machine, thread->process, &mmap);
}

static int apply_ksymbol(struct machine *machine, const struct record *record)
{
    struct ksymbol_record ksymbol;
    struct mapping mapping;

    TRY(ksymbol_record_parse(record, &ksymbol));
    TRY(catalog_map_ksymbol(&machine->catalog, &ksymbol, &mapping));
    if (ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        mapping.binary = NULL;
    return address_space_map(&machine->kernel_space, &machine->space_tags, &mapping);
}

int machine_apply(struct machine *machine, const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return apply_mmap(machine, record);
    case PERF_RECORD_COMM:
        return apply_comm(machine, record);
    case PERF_RECORD_FORK:
        return apply_fork(machine, record);
    case PERF_RECORD_EXIT:
        return apply_exit(machine, record);
    case PERF_RECORD_KSYMBOL:
        return apply_ksymbol(machine, record);
    default:
        return 0;
    }
}

/* An exit goes unreported if its record is lost, or on a CPU that is not watched. */
static bool is_gone(const struct thread *thread)
{
    return !thread->snapshot && thread->tid > 0 && sched_getscheduler(thread->tid) < 0 &&
           errno == ESRCH;
}

int machine_sweep(struct machine *machine, struct map *uses)
{
    AUTO_VEC VEC(struct thread *) gone = {0};

    map_each(slot, &machine->threads) {
        struct thread *thread = (struct thread *)(uintptr_t)slot->value;
        bool was_gone = thread->was_gone;

        /* Its last samples can still be in a ring, so it stays for one more sweep. */
        thread->was_gone = is_gone(thread);
        outdate_snapshot(machine, thread);
        if (was_gone && thread->was_gone)
            TRY(vec_push(&gone, thread));
        else if (thread->comm && !(thread->comm = intern_string(&machine->comms, thread->comm)))
            return -ENOMEM;
    }
    vec_each(thread, &gone)
        remove_thread(machine, *thread);
    snapshots_free(&machine->outdated_snapshots);

    map_each(slot, &machine->threads) {
        const struct thread *thread = (struct thread *)(uintptr_t)slot->value;
        const struct address_space *space = thread->process->space;

        if (!map_get(uses, (uintptr_t)space)) /* threads share it */
            TRY(address_space_list_binaries(space, uses, BINARY_IS_MAPPED));
        TRY(map_put(uses, (uintptr_t)space, BINARY_IS_MAPPED));
        if (thread->process->program.binary)
            TRY(map_put(uses, (uintptr_t)thread->process->program.binary, BINARY_IS_MAPPED));
    }
    return address_space_list_binaries(machine->kernel_space, uses, BINARY_IS_MAPPED);
}

int machine_init(struct machine *machine, const struct header *header,
                 const struct symbol_options *options)
{
    machine->header = header;
    intern_init(&machine->comms, 0);
    intern_init(&machine->labels, 0);
    TRY(catalog_init(&machine->catalog, header, options));
    return address_space_new(NULL, &machine->space_tags, &machine->kernel_space);
}

void machine_release(struct machine *machine)
{
    map_each(slot, &machine->threads) {
        struct thread *thread = (struct thread *)(uintptr_t)slot->value;
        leave_process(machine, thread);
        free(thread);
    }
    map_release(&machine->threads);
    map_release(&machine->processes);
    snapshots_free(&machine->outdated_snapshots);
    address_space_drop(machine->kernel_space);
    catalog_release(&machine->catalog);
    intern_release(&machine->comms);
    intern_release(&machine->labels);
}
