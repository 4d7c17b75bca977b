/*
 * The threads, processes and kernel of the recorded machine, as its side-band records change
 * them. Only the session's thread calls these; workers get immutable thread states.
 */
#pragma once

#include "session/catalog.h"
#include "session/thread.h"

/* Samples from a thread's last moments follow its EXIT, so so many exited ones are remembered. */
enum {
    REMEMBERED_EXITS = 4096
};

struct process {
    int32_t pid;
    unsigned threads;
    struct address_space *space;
    struct mapping program; /* its first code, which cannot be unloaded; zeroed until then */
    uint64_t born_at;       /* as in struct jit_process, like the next */
    uint64_t jit_seen_at;
    bool has_jit;
};

struct snapshot {
    struct thread_state state;
    struct snapshot *next_outdated;
};

struct thread {
    int32_t tid;
    bool has_exited;
    bool was_gone;    /* at the last sweep */
    const char *comm; /* NULL until the recording names it */
    struct process *process;
    struct snapshot *snapshot; /* NULL until a sample needs one */
};

struct machine {
    const struct header *header;
    struct map threads;   /* by tid */
    struct map processes; /* by pid */
    struct address_space *kernel_space;
    uint64_t space_tags;
    struct catalog catalog;
    struct intern_table comms;
    struct intern_table labels;
    bool ignores_names; /* all threads share one label, as labels are never freed */
    int32_t exits[REMEMBERED_EXITS];
    uint64_t exit_count;

    /* The caller frees these with snapshots_free(), once no worker can be reading them. */
    struct snapshot *outdated_snapshots;
};

/* The last two outlive the machine, which is to be released even if this fails. */
MUST_CHECK int machine_init(struct machine *machine, const struct header *header,
                            const struct symbol_options *options);
void machine_release(struct machine *machine);

/* Applies a record, if it is of a kind that changes the machine. */
MUST_CHECK int machine_apply(struct machine *machine, const struct record *record);

/* `comm` is among the machine's. */
MUST_CHECK int machine_find_label(struct machine *machine, const char *comm, int32_t pid,
                                  int32_t tid, const struct thread_label **label);

/*
 * For a machine that is this one, while no worker runs. Forgets the threads that are gone, interns
 * the others' names again, and gives their binaries BINARY_IS_MAPPED in `uses`.
 */
MUST_CHECK int machine_sweep(struct machine *machine, struct map *uses);

MUST_CHECK int machine_take_snapshot(struct machine *machine, int32_t pid, int32_t tid,
                                     const struct thread_state **state);

/* The thread as it is now. One that no record has mentioned comes into being. */
MUST_CHECK static inline int machine_thread_state(struct machine *machine, int32_t pid, int32_t tid,
                                                  const struct thread_state **state)
{
    const struct thread *thread = map_get_pointer(&machine->threads, (uint32_t)tid);

    if (UNLIKELY(!thread || !thread->snapshot || thread->process->pid != pid ||
                 thread->snapshot->state.user_space != thread->process->space ||
                 thread->snapshot->state.kernel_space != machine->kernel_space))
        return machine_take_snapshot(machine, pid, tid, state);
    *state = &thread->snapshot->state;
    return 0;
}

/* Frees a list of snapshots and empties it. */
void snapshots_free(struct snapshot **list);
