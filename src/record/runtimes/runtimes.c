#include "record/runtimes/runtimes.h"

#include "record/runtimes/function_ranges.h"

#include <sys/mman.h>
#include <unistd.h>

static const struct runtime_hooks *const known_runtimes[] = {
    &cpython_runtime,
    &dotnet_runtime,
    &java_runtime,
    &node_runtime,
};

struct runtimes {
    struct stage stage;
    void *states[COUNT_OF(known_runtimes)];
    size_t open_count;
    bool rewrites_stacks;
    VEC(pid_t) exits; /* in this round */
    variable_list variables;
    VEC(char *) environment;          /* borrows them, and the user's */
    struct function_ranges functions; /* the rewriter's thread's */
};

/* Calls a hook of each runtime that has it, and returns from the function if that fails. */
#define TRY_EACH(runtimes, hook, ...)                     \
    for (size_t i = 0; i < COUNT_OF(known_runtimes); i++) \
        if (known_runtimes[i]->hook)                      \
    TRY(known_runtimes[i]->hook((runtimes)->states[i], ##__VA_ARGS__))

static bool is_replaced(const variable_list *variables, const char *variable)
{
    vec_each(own, variables) {
        if (strncmp(*own, variable, strcspn(*own, "=") + 1) == 0)
            return true;
    }
    return false;
}

static int make_environment(struct runtimes *runtimes)
{
    TRY_EACH(runtimes, add_variables, &runtimes->variables);
    for (char **variable = environ; variable && *variable; variable++) {
        if (!is_replaced(&runtimes->variables, *variable))
            TRY(vec_push(&runtimes->environment, *variable));
    }
    vec_each(variable, &runtimes->variables)
        TRY(vec_push(&runtimes->environment, *variable));
    return vec_push(&runtimes->environment, NULL);
}

int runtimes_open(const struct record_options *options, const struct event_specs *specs,
                  bool has_command, struct runtimes **runtimes)
{
    bool is_wanted = false;

    vec_each(spec, &specs->list)
        is_wanted |= spec->is_unwound_live;
    if (!is_wanted || options->no_runtimes)
        return 0;

    AUTO(runtimes) struct runtimes *made = TRY_MEMORY(mem_new(struct runtimes));
    function_ranges_init(&made->functions);
    for (size_t i = 0; i < COUNT_OF(known_runtimes); made->open_count = ++i) {
        if (known_runtimes[i]->open)
            TRY(known_runtimes[i]->open(options, &made->states[i]));
    }
    if (has_command)
        TRY(make_environment(made));
    *runtimes = TAKE(made);
    return 0;
}

void runtimes_free(struct runtimes *runtimes)
{
    if (!runtimes)
        return;
    for (size_t i = 0; i < MIN(runtimes->open_count, COUNT_OF(known_runtimes)); i++) {
        if (known_runtimes[i]->free)
            known_runtimes[i]->free(runtimes->states[i]);
    }
    vec_each(variable, &runtimes->variables)
        free(*variable);
    vec_release(&runtimes->exits);
    vec_release(&runtimes->variables);
    vec_release(&runtimes->environment);
    function_ranges_release(&runtimes->functions);
    free(runtimes);
}

char *const *runtimes_environment(const struct runtimes *runtimes)
{
    return runtimes ? runtimes->environment.items : environ;
}

int runtimes_see_events(struct runtimes *runtimes, const struct event_specs *specs,
                        struct counters *counters)
{
    for (size_t i = 0; runtimes && i < COUNT_OF(known_runtimes); i++) {
        const struct runtime_hooks *runtime = known_runtimes[i];
        int may_rewrite =
            runtime->see_events ? runtime->see_events(runtimes->states[i], specs, counters) : 0;

        TRY(may_rewrite);
        runtimes->rewrites_stacks |= may_rewrite;
    }
    return 0;
}

bool runtimes_rewrite_stacks(const struct runtimes *runtimes)
{
    return runtimes && runtimes->rewrites_stacks;
}

static int see_mapping(struct runtimes *runtimes, const struct record *record)
{
    struct mmap_record mmap;

    TRY(mmap_record_parse(record, &mmap));
    if (!(mmap.protection & PROT_EXEC))
        return 0;
    TRY_EACH(runtimes, see_mapping, &mmap);
    return 0;
}

static int see_task(struct runtimes *runtimes, const struct record *record)
{
    struct task_record task;

    TRY(task_record_parse(record, &task));
    if (task.pid != task.tid || record->misc & PERF_RECORD_MISC_FORK_EXEC)
        return 0;
    if (record->type == PERF_RECORD_EXIT)
        return vec_push(&runtimes->exits, task.pid);
    TRY_EACH(runtimes, see_fork, task.parent_pid, task.pid);
    return 0;
}

static int add(struct stage *stage, const void *records, size_t size)
{
    struct runtimes *runtimes = CONTAINER_OF(stage, struct runtimes, stage);

    records_each(record, records, size) {
        if (record->type == PERF_RECORD_MMAP2)
            TRY(see_mapping(runtimes, record));
        else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
            TRY(see_task(runtimes, record));
    }
    return stage_add(stage->next, records, size);
}

static int end_round(struct stage *stage)
{
    struct runtimes *runtimes = CONTAINER_OF(stage, struct runtimes, stage);

    vec_each(pid, &runtimes->exits) {
        TRY_EACH(runtimes, see_exit, *pid);
    }
    runtimes->exits.count = 0;
    TRY_EACH(runtimes, end_round);
    return stage_end_round(stage->next);
}

void runtimes_insert(struct runtimes *runtimes, struct jit_files *files, struct stage **first)
{
    if (!runtimes)
        return;
    for (size_t i = 0; i < COUNT_OF(known_runtimes); i++) {
        if (known_runtimes[i]->see_jit_files)
            known_runtimes[i]->see_jit_files(runtimes->states[i], files);
    }
    runtimes->stage = (struct stage){add, end_round};
    stage_insert(&runtimes->stage, first);
}

int runtimes_end_recording(struct runtimes *runtimes)
{
    if (!runtimes)
        return 0;
    TRY_EACH(runtimes, end_recording);
    return 0;
}

void runtimes_report(struct runtimes *runtimes)
{
    for (size_t i = 0; runtimes && i < COUNT_OF(known_runtimes); i++) {
        if (known_runtimes[i]->report)
            known_runtimes[i]->report(runtimes->states[i]);
    }
}

int runtimes_rewrite_stack(struct runtimes *runtimes, const struct delivery *delivery,
                           struct call_stack *stack, struct text *records)
{
    struct runtime_stack rewritten = {delivery, *stack, records, &runtimes->functions};

    TRY_EACH(runtimes, rewrite_stack, &rewritten);
    *stack = rewritten.stack;
    return 0;
}

int runtimes_follow_record(struct runtimes *runtimes, const struct record *record)
{
    return function_ranges_follow(&runtimes->functions, record);
}
