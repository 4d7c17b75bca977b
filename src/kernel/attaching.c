#include "kernel/attaching.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"

#define RETRY_TIME (250 * NS_PER_MS)
#define FORK_TIME_US 2000
#define LONGEST_LIST 200

/* Both are sorted by thread id. */
static size_t count_newcomers(const struct target *before, const struct target *after)
{
    size_t count = 0, old = 0;

    vec_each(thread, &after->threads) {
        while (old < before->threads.count && before->threads.items[old].tid < thread->tid)
            old++;
        count += old == before->threads.count || before->threads.items[old].tid != thread->tid;
    }
    return count;
}

int attaching_needs_retry(struct attaching *attaching, struct target *target,
                          const struct target_options *options)
{
    CLEANUP(target_release) struct target now = {0};

    int result = target_resolve(&now, options);
    if (result < 0)
        return result == -ESRCH ? 0 : result;

    size_t newcomers = count_newcomers(target, &now);
    uint64_t time = clock_now(CLOCK_MONOTONIC);
    attaching->deadline = attaching->deadline ?: time + RETRY_TIME;
    if (!newcomers || time >= attaching->deadline) {
        attaching->missed = newcomers;
        return 0;
    }

    struct target before = *target;
    *target = now;
    now = before;
    return 1;
}

void attaching_let_forks_finish(void)
{
    usleep(FORK_TIME_US);
}

/* Appends the thread's children to `pids` and their threads to `family`, unless it has them. */
static int add_children(struct target *family, struct target_thread parent, struct text *pids)
{
    AUTO_TEXT struct text children = {0};
    char *next;

    int result = file_read(format_path("/proc/%d/task/%d/children", parent.pid, parent.tid).text,
                           SIZE_MAX, &children);
    const char *list = text_string(&children);
    TRY(result == -ENOMEM ? result : text_status(&children));
    for (pid_t child; pids->size < LONGEST_LIST && (child = (pid_t)strtol(list, &next, 10));
         list = next) {
        bool is_known = child == getpid();
        vec_each(thread, &family->threads)
            is_known |= thread->pid == child;
        if (is_known)
            continue;
        text_printf(pids, ",%d", child);
        TRY(target_add_threads_of(family, child));
    }
    return 0;
}

int attaching_note(const struct attaching *attaching, const struct target *target,
                   const struct notifier *notifier)
{
    CLEANUP(target_release) struct target family = {0};
    AUTO_TEXT struct text pids = {0};

    for (size_t i = 0; target->has_named_tasks && i < target->threads.count; i++)
        TRY(vec_push(&family.threads, target->threads.items[i]));
    for (size_t i = 0; i < family.threads.count; i++)
        TRY(add_children(&family, family.threads.items[i], &pids));
    const char *list = text_string(&pids);
    TRY(text_status(&pids));
    if (*list)
        notify(notifier,
               "children that were already running are left out; to measure them, add %s%s to -p",
               list + 1, pids.size < LONGEST_LIST ? "" : " and any others");
    if (attaching->missed)
        notify(notifier,
               "threads kept starting while perk attached, so up to %zu may go unmeasured; "
               "-a misses none",
               attaching->missed);
    return 0;
}
