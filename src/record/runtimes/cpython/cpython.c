/* Puts Python's frames where those of the interpreter's loop stand in a native stack. */
#include "base/clock.h"
#include "base/map.h"
#include "base/percent.h"
#include "kernel/bpf_assembler.h"
#include "machine/resolver.h"
#include "profile/call_chain.h"
#include "record/runtimes/cpython/stubs.h"
#include "record/runtimes/cpython/walks.h"
#include "record/runtimes/runtime.h"

#if defined(__x86_64__) || defined(__aarch64__)
#define CAN_WALK true
#else
#define CAN_WALK false
#endif

/* A build can start a Python every moment, and each change of counters visits all its threads. */
#define STUB_LINGERS_NS NS_PER_SECOND

struct cpython {
    const struct record_options *options;
    const struct event_specs *specs;
    const struct perf_event_attr *sampled; /* an event that takes a stub, or NULL */
    struct stubs stubs;
    struct map followed; /* the pids of Pythons and their forks */
    uint64_t last_exit;  /* when the last of them had gone */
    bool has_met_tracers;
    struct saved_failure obstacle; /* to walking any stack; it is told once a Python is seen */
    bool has_noted;
    struct walk_programs programs;
    struct python_walks walks;

    /* The rewriter's thread's. */
    VEC(struct frame) frames;
    uint64_t walked;
    uint64_t dropped;
};

static int open_cpython(const struct record_options *options, void **state)
{
    struct cpython *python = TRY_MEMORY(*state = mem_new(struct cpython));

    python->options = options;
    python->programs = WALK_PROGRAMS_NONE;
    python_walks_init(&python->walks);
    return 0;
}

static void free_cpython(void *state)
{
    struct cpython *python = state;

    walk_programs_release(&python->programs);
    python_walks_release(&python->walks);
    stubs_release(&python->stubs);
    map_release(&python->followed);
    vec_release(&python->frames);
    free(python);
}

static int prepare_stubs(struct cpython *python, struct counters *counters)
{
    if (!CAN_WALK)
        return failure(ENOTSUP, "they need x86-64 or arm64");
    vec_each(spec, &python->specs->list) {
        int result =
            takes_stub(spec) ? walk_programs_load_stub(&python->programs, trigger_of(spec)) : 0;
        if (result == -EPERM)
            return failure(EPERM, "they need root, or CAP_BPF and CAP_PERFMON, and before Linux "
                                  "5.11 also 'ulimit -l unlimited'");
        TRY(result);
    }
    return stubs_prepare(&python->stubs, python->specs, counters, &python->options->target,
                         python->programs.stubs[WALK_AT_SAMPLE]);
}

static int see_events(void *state, const struct event_specs *specs, struct counters *counters)
{
    struct cpython *python = state;

    python->specs = specs;
    vec_each(spec, &specs->list) {
        if (takes_stub(spec) && !python->sampled)
            python->sampled = &spec->attr;
    }
    if (!python->sampled)
        return false;

    int result = prepare_stubs(python, counters);
    if (result == -ENOMEM)
        return result;
    failure_save(&python->obstacle, result);
    return !result;
}

/* At the first Python. */
static int start_walks(struct cpython *python, pid_t pid)
{
    struct walk_programs *programs = &python->programs;

    TRY(python_walks_start(&python->walks, programs, python->sampled));
    vec_each(spec, &python->specs->list) {
        if (takes_stub(spec) && trigger_of(spec) == WALK_AT_TRACEPOINT && programs->tracepoint < 0)
            TRY(programs->tracepoint = bpf_attach_to_tracepoint(programs->stubs[WALK_AT_TRACEPOINT],
                                                                spec->attr.config));
    }
    if (stubs_miss(&python->stubs, pid))
        notify(python->options->notifier,
               "process %d, and others that started between the recording and it, have no Python "
               "frames; record it with -p",
               pid);
    python->has_met_tracers = bpf_finds_tracers();
    return stubs_give_late(&python->stubs);
}

/* Only a lack of memory ends the recording. */
static int note_if_failed(struct cpython *python, const char *subject, int result)
{
    if (result >= 0 || result == -ENOMEM)
        return MIN(result, 0);
    if (!python->has_noted)
        notify(python->options->notifier, "the stacks of %s have no Python frames: %s", subject,
               failure_message());
    python->has_noted = true;
    return 0;
}

static int follow_interpreter(struct cpython *python, const struct mmap_record *mmap)
{
    struct python_interpreter interpreter;

    int is_found = python_interpreter_find(mmap, &interpreter);
    if (is_found <= 0)
        return is_found;
    if (!python->obstacle.result && !python->walks.rings.count)
        failure_save(&python->obstacle, start_walks(python, mmap->pid));
    TRY(failure_restore(&python->obstacle));
    TRY(walk_programs_follow(&python->programs, mmap->pid, &interpreter));
    TRY(map_put(&python->followed, (uint64_t)mmap->pid, true));
    return stubs_use(&python->stubs, true);
}

static int see_mapping(void *state, const struct mmap_record *mmap)
{
    struct cpython *python = state;

    if (!python->sampled || !python_may_be_in(mmap->path) ||
        (python->obstacle.result && python->has_noted))
        return 0;

    int result = follow_interpreter(python, mmap);
    if (result >= 0)
        return 0;
    AUTO_TEXT struct text name = {0};
    text_add_name(&name, mmap->path);
    return note_if_failed(python, text_string(&name), result) ?: text_status(&name);
}

static int see_fork(void *state, pid_t parent, pid_t child)
{
    struct cpython *python = state;

    if (!map_get(&python->followed, (uint64_t)parent))
        return 0;
    TRY(map_put(&python->followed, (uint64_t)child, true));
    return note_if_failed(python, "some processes",
                          walk_programs_inherit(&python->programs, parent, child));
}

static int see_exit(void *state, pid_t pid)
{
    struct cpython *python = state;

    if (!map_get(&python->followed, (uint64_t)pid))
        return 0;
    map_remove(&python->followed, (uint64_t)pid);
    walk_programs_forget(&python->programs, pid);
    python->last_exit = clock_now(CLOCK_MONOTONIC);
    return 0;
}

static int end_round(void *state)
{
    struct cpython *python = state;

    if (!python->programs.layout_count)
        return 0;
    if (!python->followed.count && clock_now(CLOCK_MONOTONIC) - python->last_exit > STUB_LINGERS_NS)
        TRY(stubs_use(&python->stubs, false));
    TRY(stubs_end_round(&python->stubs));
    return python_walks_drain(&python->walks);
}

static bool is_in_interpreter(const struct frame *frame)
{
    return python_may_be_in(binary_spec(frame->location->key.binary)->path);
}

/* A native stack and a walk, of which the inner parts have been merged. */
struct python_merge {
    struct runtime_stack *stack;
    const struct frame *native, *native_end;
    const struct walked_frame *walked, *walked_end;
    uint64_t stack_pointer;
    const struct frame *host; /* the native frame that Python's last ones stand in for */
};

static int add_native(struct cpython *python, struct python_merge *merge, const struct frame *end)
{
    for (; merge->native < end; merge->native++)
        TRY(vec_push(&python->frames, *merge->native));
    return 0;
}

/* Returns 1, or 0 if a frame has no name. */
static int add_walked(struct cpython *python, struct python_merge *merge,
                      const struct walked_frame *end)
{
    struct runtime_stack *stack = merge->stack;

    for (; merge->walked < end; merge->walked++) {
        struct frame frame = {.location = merge->host->location};

        if (!merge->walked->code)
            continue;
        TRY(python_codes_locate(&python->walks.codes, merge->walked, stack->functions,
                                &frame.address));
        if (!frame.address)
            return 0;
        TRY(function_ranges_map(stack->functions, frame.address, &stack->delivery->sample,
                                stack->records));
        TRY(vec_push(&python->frames, frame));
    }
    return 1;
}

/* The frame that holds an offset of the stack, or else the last that is known to lie below it. */
static const struct frame *find_host(const struct python_merge *merge, uint64_t offset)
{
    const struct frame *host = merge->native;

    for (const struct frame *frame = host; frame < merge->native_end; frame++) {
        if (frame->stack_offset > offset)
            break;
        if (!location_is_marker(frame->location))
            host = frame;
    }
    return host;
}

/* Where the native frames give out, Python's still go on. */
static int add_rest_after_gap(struct cpython *python, struct python_merge *merge)
{
    struct frame gap;

    TRY(add_native(python, merge, merge->host + 1));
    TRY(resolve_gap(merge->stack->delivery, &gap));
    TRY(vec_push(&python->frames, gap));
    merge->native = merge->native_end;
    return add_walked(python, merge, merge->walked_end);
}

/* Merges the run of the interpreter's loop that ends with `entry`. Returns 0 if it fits nowhere. */
static int add_run(struct cpython *python, struct python_merge *merge,
                   const struct walked_frame *entry, bool *is_cut)
{
    uint64_t offset = entry->anchor - merge->stack_pointer;
    bool has_only_glue = merge->host;

    if (entry->anchor < merge->stack_pointer || merge->native == merge->native_end)
        return 0;
    const struct frame *host = merge->host = find_host(merge, offset);
    if (host + 1 == merge->native_end ? *is_cut : location_is_marker(host[1].location)) {
        *is_cut = true;
        return add_rest_after_gap(python, merge);
    }
    if (host->stack_offset > offset || host + 1 == merge->native_end || !is_in_interpreter(host))
        return 0;

    /* How the interpreter gets from one Python function to the next is of no interest. */
    for (const struct frame *frame = merge->native; frame < host; frame++)
        has_only_glue &= is_in_interpreter(frame);
    if (!has_only_glue)
        TRY(add_native(python, merge, host));
    merge->native = host + 1;
    return add_walked(python, merge, entry + 1);
}

/* Returns 1, or 0 if the walk does not agree with the native stack. */
static int merge_stacks(struct cpython *python, struct runtime_stack *stack,
                        const struct walk_report *report)
{
    const struct walked_frame *walked = (const void *)(report + 1);
    struct call_stack native = stack->stack;
    struct python_merge merge = {stack,  native.frames,          native.frames + native.depth,
                                 walked, walked + report->count, walk_report_stack_pointer(report)};
    bool has_code = false;

    python->frames.count = 0;
    for (const struct walked_frame *frame = walked; frame < merge.walked_end; frame++) {
        has_code |= frame >= merge.walked && frame->code;
        if (!frame->anchor || !has_code)
            continue;
        int fits = add_run(python, &merge, frame, &native.cut);
        if (fits <= 0)
            return fits;
        has_code = false;
    }
    if (has_code)
        return 0;
    TRY(add_native(python, &merge, merge.native_end));
    native.frames = python->frames.items;
    native.depth = MIN(python->frames.count, CALL_CHAIN_MAX_FRAMES);
    stack->stack = native;
    return 1;
}

static int rewrite_stack(void *state, struct runtime_stack *stack)
{
    struct cpython *python = state;
    const struct walk_report *report;

    TRY(python_walks_find(&python->walks, &stack->delivery->sample, &report));
    if (!report || location_is_in_kernel(stack->stack.frames[stack->stack.depth - 1].location))
        return 0;

    int is_merged = report->is_whole ? merge_stacks(python, stack, report) : false;
    python->walked++;
    python->dropped += !is_merged;
    return MIN(is_merged, 0);
}

static void report_drops(void *state)
{
    const struct cpython *python = state;
    uint64_t all = python->walked + python->walks.lost;
    uint64_t dropped = python->dropped + python->walks.lost;

    if (dropped * 100 > all)
        notify(python->options->notifier,
               "%.1f%% of Python's stacks have only native frames, since they were changing, over "
               "400 frames deep or lost",
               percent_of(dropped, all));
    if (python->programs.layout_count && !python->sampled->exclude_kernel &&
        (python->has_met_tracers || bpf_finds_tracers()))
        notify(python->options->notifier, "samples inside this machine's BPF tracing programs were "
                                          "dropped while Python ran, to get its "
                                          "frames; --no-runtimes keeps them");
}

const struct runtime_hooks cpython_runtime = {
    .open = open_cpython,
    .free = free_cpython,
    .see_events = see_events,
    .see_mapping = see_mapping,
    .see_fork = see_fork,
    .see_exit = see_exit,
    .end_round = end_round,
    .rewrite_stack = rewrite_stack,
    .report = report_drops,
};
