#include "views/report/entry_task.h"

/* A process whose main thread has no samples goes by the name of another thread. */
int section_name_threads(const struct section *section, struct map *thread_names)
{
    vec_each(row, &section->rows) {
        const struct thread_label *label = (*row)->thread;
        TRY(map_put_pointer(thread_names, (uint32_t)label->tid, label->comm));
        if (!map_get(thread_names, (uint32_t)label->pid))
            TRY(map_put_pointer(thread_names, (uint32_t)label->pid, label->comm));
    }
    return 0;
}

int task_draft_fill(struct task_draft *draft, struct labeler *labeler, unsigned worker,
                    const struct map *thread_names, const struct profile_row *row)
{
    unsigned details = labeler->frames.details;
    struct entry_task *task = &draft->task;

    *task = (struct entry_task){.labels = labeler->column_count ? draft->labels : NULL};
    if (details & DETAIL_COMM)
        task->comm = row->thread->comm;
    if (details & DETAIL_THREAD) {
        task->tid = row->thread->tid;
        task->thread_name = map_get_pointer(thread_names, (uint32_t)task->tid);
    }
    if (details & DETAIL_PROCESS) {
        task->pid = row->thread->pid;
        task->process_name = map_get_pointer(thread_names, (uint32_t)task->pid);
    }
    if (details & DETAIL_CPU)
        task->cpu = row->cpu;
    return labeler_describe(labeler, worker, row, draft->labels);
}
