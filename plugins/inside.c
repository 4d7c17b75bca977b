/* Keeps what happens inside one function, including all that it calls. */
#include <errno.h>
#include <perf/perf_dlfilter.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct perf_dlfilter_fns perf_dlfilter_fns;
struct perk_dlfilter_fns perk_dlfilter_fns; /* empty under perf */
const int perk_dlfilter_wants_stacks = 1;

struct thread {
    int tid;
    unsigned long depth; /* of calls since it entered the function; 0 outside */
};

struct filter {
    const char *function;
    void *threads; /* a search tree */
    struct thread *last;
    bool has_seen_callers;
    bool has_seen_branches;
    unsigned long long seen;
    unsigned long long kept;
    unsigned long long stackless; /* of those that were dropped, like the next */
    unsigned long long cut;
};

const char *filter_description(const char **long_description)
{
    *long_description = "Give the function's name with --dlarg. Samples need stacks (-g),\n"
                        "and a trace needs calls and returns (--itrace=cr or b).";
    return "Keep only what happens inside a function";
}

int start(void **data, void *ctx)
{
    int count;
    char **arguments = perf_dlfilter_fns.args(ctx, &count);

    if (count != 1) {
        fputs("dlfilter-inside.so needs --dlarg FUNCTION\n", stderr);
        return -1;
    }
    struct filter *filter = *data = calloc(1, sizeof(*filter));
    if (!filter)
        return -ENOMEM;
    filter->function = arguments[0];
    return 0;
}

/* Returns false if what was kept is no answer. */
static bool tell_of_doubts(const struct filter *filter)
{
    unsigned long long stackless = filter->has_seen_branches ? 0 : filter->stackless;

    if (filter->seen && !filter->has_seen_callers) {
        fputs("dlfilter-inside.so cannot tell what a function called: record with -g or "
              "--call-graph, or read a hardware trace with --itrace=cr\n",
              stderr);
        return false;
    }
    if (stackless)
        fprintf(stderr,
                "dlfilter-inside.so dropped %llu of %llu samples that may be inside %s: they have "
                "no stacks; record each event with one\n",
                stackless, filter->seen, filter->function);
    if (filter->cut)
        fprintf(stderr,
                "dlfilter-inside.so dropped %llu of %llu samples that may be inside %s: their "
                "stacks lack frames; name a function further in, or record deeper stacks\n",
                filter->cut, filter->seen, filter->function);
    if (filter->seen && !filter->kept && !stackless && !filter->cut)
        fprintf(stderr, "dlfilter-inside.so found no sample inside %s\n", filter->function);
    return filter->kept || stackless + filter->cut <= filter->seen / 2;
}

int stop(void *data, void *ctx)
{
    struct filter *filter = data;
    bool has_answer = !filter || tell_of_doubts(filter);

    (void)ctx;
    if (filter)
        tdestroy(filter->threads, free);
    free(filter);
    return has_answer ? 0 : -1;
}

static int compare_threads(const void *a, const void *b)
{
    int left = ((const struct thread *)a)->tid;
    int right = ((const struct thread *)b)->tid;
    return (left > right) - (left < right);
}

static struct thread *find_thread(struct filter *filter, int tid)
{
    if (filter->last && filter->last->tid == tid)
        return filter->last;

    struct thread **found = tfind(&(struct thread){tid}, &filter->threads, compare_threads);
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

static bool is_function(const struct filter *filter, const struct perf_dlfilter_al *al)
{
    return al && al->sym && strcmp(al->sym, filter->function) == 0;
}

static bool is_inlined_at(const struct filter *filter, __u64 address, void *ctx)
{
    const char *name;

    for (__u32 depth = 0; perk_dlfilter_fns.inlined_function &&
                          (name = perk_dlfilter_fns.inlined_function(ctx, address, depth));
         depth++) {
        if (strcmp(name, filter->function) == 0)
            return true;
    }
    return false;
}

static bool is_on_stack(const struct filter *filter, const struct perf_dlfilter_sample *sample,
                        void *ctx)
{
    bool is_found = is_function(filter, perf_dlfilter_fns.resolve_ip(ctx)) ||
                    is_inlined_at(filter, sample->ip, ctx);

    for (__u64 i = 1; !is_found && i < sample->raw_callchain_nr; i++) {
        const __u64 *entry = &sample->raw_callchain[i];
        struct perf_dlfilter_al al = {.size = sizeof(al)};

        /* An entry is where a call returns to, just past the call, unless it follows a marker. */
        __u64 address = *entry - (entry[-1] < PERF_CONTEXT_MAX);
        if (*entry >= PERF_CONTEXT_MAX || perf_dlfilter_fns.resolve_address(ctx, address, &al))
            continue;
        is_found = is_function(filter, &al) || is_inlined_at(filter, address, ctx);
        if (perf_dlfilter_fns.al_cleanup)
            perf_dlfilter_fns.al_cleanup(ctx, &al);
    }
    return is_found;
}

static bool lacks_frames(const struct perf_dlfilter_sample *sample, void *ctx)
{
    return perk_dlfilter_fns.stack_lacks_frames ? perk_dlfilter_fns.stack_lacks_frames(ctx) > 0
                                                : sample->raw_callchain_nr > PERF_MAX_STACK_DEPTH;
}

static bool keeps_sample(struct filter *filter, const struct perf_dlfilter_sample *sample,
                         void *ctx)
{
    if (is_on_stack(filter, sample, ctx))
        return true;
    if (!sample->raw_callchain_nr)
        filter->stackless++;
    else
        filter->cut += lacks_frames(sample, ctx);
    return false;
}

static bool keeps_branch(const struct filter *filter, struct thread *thread,
                         const struct perf_dlfilter_sample *sample, void *ctx)
{
    if (!thread->depth && !is_inlined_at(filter, sample->ip, ctx))
        return (thread->depth = is_function(filter, perf_dlfilter_fns.resolve_addr(ctx)));

    /* Where the trace pauses, as for a system call, the other half of the pair is never seen. */
    if (!(sample->flags & (PERF_DLFILTER_FLAG_TRACE_BEGIN | PERF_DLFILTER_FLAG_TRACE_END))) {
        thread->depth += !!(sample->flags & PERF_DLFILTER_FLAG_CALL);
        thread->depth -= thread->depth && sample->flags & PERF_DLFILTER_FLAG_RETURN;
    }
    return true;
}

/* It is the early filter, since it must see every call and return to keep count. */
int filter_event_early(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
    struct filter *filter = data;
    struct thread *thread = find_thread(filter, sample->tid);
    bool is_branch = sample->addr_correlates_sym && sample->flags & PERF_DLFILTER_FLAG_BRANCH;

    if (!thread)
        return -ENOMEM;

    bool keeps = is_branch ? keeps_branch(filter, thread, sample, ctx)
                           : thread->depth || keeps_sample(filter, sample, ctx);
    filter->has_seen_branches |= is_branch;
    filter->has_seen_callers |= is_branch || sample->raw_callchain_nr;
    filter->seen++;
    filter->kept += keeps;
    return !keeps;
}
