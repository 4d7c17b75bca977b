/* Keeps the returns from calls that took long, and prints how long before each. */
#include <errno.h>
#include <perf/perf_dlfilter.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

/* In deeper recursion, the outermost calls are forgotten. */
enum {
    MAX_DEPTH = 1024
};

struct call {
    __u64 return_address;
    __u64 time;
};

struct thread {
    int tid;
    unsigned top; /* of a ring */
    unsigned depth;
    struct call calls[MAX_DEPTH];
};

struct filter {
    double least_microseconds;
    double microseconds; /* of the call that has just returned */
    void *threads;       /* a search tree */
    struct thread *last;
    bool has_seen_timed_return;
};

const char *filter_description(const char **long_description)
{
    *long_description = "Give the microseconds with --dlarg. It needs a trace with time, and its\n"
                        "calls and returns (--itrace=cr).";
    return "Keep only the returns from calls that took longer than a limit";
}

int start(void **data, void *ctx)
{
    int count;
    char **arguments = perf_dlfilter_fns.args(ctx, &count);
    char *end = NULL;
    double least = count == 1 ? strtod(arguments[0], &end) : 0;

    if (!end || *end || end == arguments[0] || !(least >= 0)) {
        fputs("dlfilter-slow-calls.so needs --dlarg MICROSECONDS\n", stderr);
        return -1;
    }
    struct filter *filter = *data = calloc(1, sizeof(*filter));
    if (!filter)
        return -ENOMEM;
    filter->least_microseconds = least;
    return 0;
}

int stop(void *data, void *ctx)
{
    struct filter *filter = data;
    bool was_blind = filter && !filter->has_seen_timed_return;

    (void)ctx;
    if (was_blind)
        fputs("dlfilter-slow-calls.so saw no call return: it needs a hardware trace with times "
              "(record -e intel_pt//), read with --itrace=cr\n",
              stderr);
    if (filter)
        tdestroy(filter->threads, free);
    free(filter);
    return was_blind ? -1 : 0;
}

static int compare_threads(const void *a, const void *b)
{
    int left = *(const int *)a;
    int right = *(const int *)b;
    return (left > right) - (left < right);
}

/* A thread starts with its tid, so a tid serves as a key. */
static struct thread *find_thread(struct filter *filter, int tid)
{
    if (filter->last && filter->last->tid == tid)
        return filter->last;

    struct thread **found = tfind(&tid, &filter->threads, compare_threads);
    if (found)
        return filter->last = *found;

    struct thread *thread = calloc(1, sizeof(*thread));
    if (thread)
        thread->tid = tid;
    if (thread && tsearch(thread, &filter->threads, compare_threads))
        return filter->last = thread;
    free(thread);
    return NULL;
}

/* Calls that longjmp() or an exception left go too. NULL if the call was not seen. */
static const struct call *pop_call(struct thread *thread, __u64 return_address)
{
    for (unsigned count = 1; count <= thread->depth; count++) {
        const struct call *call = &thread->calls[(thread->top - count) % MAX_DEPTH];
        if (call->return_address == return_address) {
            thread->top -= count;
            thread->depth -= count;
            return call;
        }
    }
    return NULL;
}

/* This sees every call and return, whatever other flags select. */
int filter_event_early(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
    const __u32 call = PERF_DLFILTER_FLAG_BRANCH | PERF_DLFILTER_FLAG_CALL;
    const __u32 back = PERF_DLFILTER_FLAG_BRANCH | PERF_DLFILTER_FLAG_RETURN;
    __u32 kind = sample->flags & ~(__u32)PERF_DLFILTER_FLAG_IN_TX;
    struct filter *filter = data;
    __u32 length;

    if (!sample->addr_correlates_sym || (kind != call && kind != back))
        return 1;
    struct thread *thread = find_thread(filter, sample->tid);
    if (!thread)
        return -ENOMEM;

    if (kind == call) {
        perf_dlfilter_fns.insn(ctx, &length);
        thread->calls[thread->top++ % MAX_DEPTH] = (struct call){sample->ip + length, sample->time};
        thread->depth += thread->depth < MAX_DEPTH;
        return 1;
    }
    const struct call *made = pop_call(thread, sample->addr);
    if (!made)
        return 1;
    filter->has_seen_timed_return |= (__s64)sample->time > 0;
    filter->microseconds = (double)(__s64)(sample->time - made->time) / 1000;
    return filter->microseconds <= filter->least_microseconds;
}

int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
    (void)sample;
    (void)ctx;
    printf("%12.3f us ", ((const struct filter *)data)->microseconds);
    return 0;
}
