#include "kernel/attaching.h"

#include "base/clock.h"

#define RETRY_TIME (250 * NS_PER_MS)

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

void attaching_note(const struct attaching *attaching, const struct notifier *notifier)
{
    if (attaching->missed)
        notify(notifier,
               "threads kept starting while perk attached, so up to %zu may go unmeasured; "
               "-a misses none",
               attaching->missed);
}
