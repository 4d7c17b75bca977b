/* What each side-band record does to the machine. */
#include "format/attribution.h"
#include "machine/jit_mappings.h"
#include "machine/machine.h"
#include "symbols/jit_dump.h"

#include <sys/mman.h>

static uint64_t time_of(const struct machine *machine, const struct record *record)
{
    return record_time(record_event(machine->header, record), record);
}

/* A thread that calls exec takes over the tid of its leader, whose EXIT came before. */
static int name_living_thread(struct machine *machine, struct task *thread, const char *comm)
{
    struct version *version;

    TRY(machine_change(machine, thread, &version));
    version->comm = comm;
    version->flags = 0;
    thread->was_missing = false;
    return 0;
}

static int apply_comm(struct machine *machine, const struct record *record)
{
    struct comm_record comm;
    struct task *thread;

    TRY(comm_record_parse(record, &comm));
    TRY(machine_find_thread(machine, comm.pid, comm.tid, &thread));
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        struct task *process = machine_process_of(machine, thread);
        process->program = (struct mapping){0};
        process->born_at = time_of(machine, record);
        process->has_jit = false;
    }
    const char *name = machine->ignores_names ? "" : comm.comm;
    return name_living_thread(machine, thread, TRY_MEMORY(intern_string(&machine->comms, name)));
}

/* Starts a process in place of any that had its pid. `parent` may be NULL. */
static int start_process(struct machine *machine, struct task *process, const struct task *parent,
                         uint64_t time)
{
    const struct address_space *inherited = parent ? process_space(parent) : NULL;
    struct version *version;
    struct address_space *fresh;

    TRY(machine_change(machine, process, &version));
    TRY(address_space_new(inherited, &machine->space_tags, &fresh));
    process->program = parent ? parent->program : (struct mapping){0};
    process->born_at = process->jit_seen_at = parent ? time : 0;
    process->has_jit = parent && parent->has_jit;
    if (process->has_jit) {
        memcpy(fresh->jit + 1, inherited->jit, sizeof(fresh->jit) - sizeof(*fresh->jit));
        fresh->jit[1].forked_at = time;
    }
    address_space_drop(version->space);
    version->space = fresh;
    if (!process->has_jit)
        return 0;
    return catalog_find_jit_file(
        &machine->catalog, BINARY_JIT_DUMP, &(struct mmap_record){.pid = process->id, .path = ""},
        (struct jit_process){(uint32_t)process->id, time, time}, &fresh->jit[0].dump);
}

static int apply_fork(struct machine *machine, const struct record *record)
{
    struct task_record task;
    struct task *parent;
    struct task *child;

    TRY(task_record_parse(record, &task));
    TRY(machine_find_thread(machine, task.parent_pid, task.parent_tid, &parent));
    TRY(machine_find_thread(machine, task.pid, task.tid, &child));
    TRY(name_living_thread(machine, child, history_latest(&parent->history)->comm));
    if (task.pid == task.parent_pid || task.pid != task.tid)
        return 0;

    /* A recorder that found the process running marks the record so, and lists its mappings. */
    bool was_running = record->misc & PERF_RECORD_MISC_FORK_EXEC;
    return start_process(machine, machine_process_of(machine, child),
                         was_running ? NULL : machine_process_of(machine, parent),
                         time_of(machine, record));
}

static bool has_exited(const struct task *thread)
{
    return thread && history_latest(&thread->history)->flags & THREAD_HAS_EXITED;
}

static int apply_exit(struct machine *machine, const struct record *record)
{
    struct task_record task;
    struct task *thread;
    struct version *version;

    TRY(task_record_parse(record, &task));
    TRY(machine_find_thread(machine, task.pid, task.tid, &thread));
    if (has_exited(thread))
        return 0;
    TRY(machine_change(machine, thread, &version));
    version->flags |= THREAD_HAS_EXITED;

    int32_t *slot = &machine->exits[machine->exit_count++ % REMEMBERED_EXITS];
    struct task *oldest = machine->exit_count > REMEMBERED_EXITS && !machine->remembers_all
                              ? map_get_pointer(&machine->threads, (uint32_t)*slot)
                              : NULL;
    *slot = task.tid;
    return oldest != thread && has_exited(oldest) ? machine_remove_thread(machine, oldest) : 0;
}

static int find_jit_file(struct machine *machine, struct task *process, enum binary_kind kind,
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
static int restore_program(struct machine *machine, struct task *process,
                           const struct mapping *over)
{
    const struct mapping *program = &process->program;
    uint64_t start = MAX(program->start, over->start);
    const struct mapping moved = {start, MIN(program->end, over->end),
                                  program->offset + (start - program->start), program->binary};

    return machine_map(machine, process, &moved);
}

static int map_in_process(struct machine *machine, struct task *process,
                          const struct mmap_record *mmap)
{
    bool may_be_moved_text = mapping_may_be_moved_text(mmap);
    const struct mapping *old =
        may_be_moved_text ? address_space_find(process_space(process), mmap->start) : NULL;
    struct mapping mapping = mapping_with_size(mmap->start, mmap->size, mmap->start);

    if (old && mapping_moves_text_of_library(mmap, old))
        return 0;

    bool is_generated = mapping_is_generated_code(mmap);
    if (is_jit_dump_path(mmap->path) || (is_generated && !process->has_jit)) {
        struct version *version;
        struct binary *dump;
        TRY(find_jit_file(machine, process, BINARY_JIT_DUMP, mmap, &dump));
        TRY(machine_change(machine, process, &version));
        TRY(address_space_set_jit_dump(&version->space, &machine->space_tags, dump));
    }
    if (is_generated)
        TRY(find_jit_file(machine, process, BINARY_JIT, mmap, &mapping.binary));
    else
        TRY(catalog_map_user(&machine->catalog, mmap, &mapping));
    TRY(machine_map(machine, process, &mapping));

    /* Where the code comes first, its mapping reserves the room of the data and .bss too. */
    if ((mmap->protection & (PROT_WRITE | PROT_EXEC)) == PROT_WRITE && !may_be_moved_text &&
        mapping.start > process->program.start)
        process->program.end = MIN(process->program.end, mapping.start);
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
    struct task *thread;

    TRY(mmap_record_parse(record, &mmap));
    if (cpumode == PERF_RECORD_MISC_GUEST_KERNEL)
        return 0;
    if (cpumode == PERF_RECORD_MISC_KERNEL) {
        TRY(catalog_map_kernel(&machine->catalog, &mmap, &mapping));
        return machine_map(machine, &machine->kernel, &mapping);
    }
    TRY(machine_find_thread(machine, mmap.pid, mmap.tid, &thread));
    mmap.time = time_of(machine, record);
    return map_in_process(machine, machine_process_of(machine, thread), &mmap);
}

static int apply_ksymbol(struct machine *machine, const struct record *record)
{
    struct ksymbol_record ksymbol;
    struct mapping mapping;

    TRY(ksymbol_record_parse(record, &ksymbol));
    TRY(catalog_map_ksymbol(&machine->catalog, &ksymbol, &mapping));
    if (ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        mapping.binary = NULL;
    return machine_map(machine, &machine->kernel, &mapping);
}

/* As in perf, a level lies between 1 and the number of CPUs, whatever records are missing. */
static int count_running(struct machine *machine, int change)
{
    struct version *version;

    if (!machine->counts_running)
        return 0;
    struct cursor cpu_counts = header_feature(machine->header, FEATURE_NRCPUS);
    int64_t cpus = (uint16_t)cursor_u32(&cpu_counts) ?: UINT16_MAX;

    machine->running += change;
    int32_t level = (int32_t)MAX(MIN(machine->running, cpus), 1);
    if (level == history_latest(&machine->kernel.history)->id)
        return 0;
    TRY(machine_change(machine, &machine->kernel, &version));
    version->id = level;
    return 0;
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
        TRY(count_running(machine, -1)); /* no switch follows it */
        return apply_exit(machine, record);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return count_running(machine, record->misc & PERF_RECORD_MISC_SWITCH_OUT ? -1 : 1);
    case PERF_RECORD_KSYMBOL:
        return apply_ksymbol(machine, record);
    default:
        return 0;
    }
}
