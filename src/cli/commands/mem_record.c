/* `mem record` and `c2c record`: `record` with the events and fields of memory accesses. */
#include "cli/commands/record.h"

#include "cli/commands/mem.h"
#include "cli/flags/inert.h"
#include "kernel/policy.h"

#include <stdio.h>

struct mem_record_options {
    struct record_command_options command;
    struct memory_choices choices;
    struct text tags; /* of every -e */
    struct text events;
};

static int store_tags(void *field, struct flag_use use)
{
    struct text *tags = field;

    text_printf(tags, tags->size ? ",%s" : "%s", use.value);
    return text_status(tags);
}

static int store_latency(void *field, struct flag_use use)
{
    struct memory_choices *choices = field;

    choices->has_latency = true;
    return store_unsigned(&choices->latency, use);
}

#define FIELD(name) offsetof(struct mem_record_options, name)
#define EVENT_FLAG                                                      \
    {                                                                   \
        'e', "event", VALUE_REQUIRED, "NAMES", store_tags, FIELD(tags), \
            "which memory events to sample; 'list' shows them"          \
    }
#define LATENCY_FLAG(letter)                                                      \
    {                                                                             \
        letter, "ldlat", VALUE_REQUIRED, "CYCLES", store_latency, FIELD(choices), \
            "leave out quicker loads (default: 30, and on AMD none)"              \
    }
#define LEVEL_FLAG(letter, field, help)                                               \
    {                                                                                 \
        letter, NULL, VALUE_NONE, NULL, store_bool, FIELD(command.record.field), help \
    }

static const struct flag mem_flags[] = {
    {'t', "type", VALUE_REQUIRED, "TYPES", store_memory_operations, FIELD(choices.operations),
     "load, store, or the default of load,store"},
    EVENT_FLAG,
    LATENCY_FLAG(0),
    LEVEL_FLAG('U', all_user, "the same as --all-user"),
    LEVEL_FLAG('K', all_kernel, "the same as --all-kernel"),
    {'p', NULL, VALUE_NONE, NULL, store_bits, FIELD(command.record.sample_fields),
     "the same as --phys-data", .on = PERF_SAMPLE_PHYS_ADDR},
    INERT_FLAG('f', "force", VALUE_NONE, NULL, "it is for reading a file"),
    {0},
};

static const struct flag c2c_flags[] = {
    EVENT_FLAG,
    LATENCY_FLAG('l'),
    LEVEL_FLAG('u', all_user, "the same as --all-user"),
    LEVEL_FLAG('k', all_kernel, "the same as --all-kernel"),
    {0},
};

static void add_help(struct text *help)
{
    text_add(help, "\nAfter --, all flags are those of 'perk record'.\n");
}

static int list_events(const struct mem_record_options *options)
{
    AUTO_TEXT struct text lines = {0};

    TRY(memory_events_list(&options->choices, options->command.record.is_verbose, &lines));
    fputs(text_string(&lines), stderr); /* where perf's scripts look */
    return 0;
}

/* `if_allowed` are further fields, which only one who may measure the kernel gets. */
static int record_memory(const struct invocation *invocation, uint64_t if_allowed)
{
    struct mem_record_options *options = invocation->options;
    struct record_options *record = &options->command.record;
    struct memory_choices *choices = &options->choices;
    struct policy policy;
    unsigned operations;

    policy_read(&policy);
    choices->may_see_kernel = policy.has_perfmon || policy.paranoid <= 1;
    choices->tags = options->tags.size ? text_string(&options->tags) : NULL;
    if (choices->tags && strcmp(choices->tags, "list") == 0)
        return list_events(options);

    TRY(memory_events_choose(choices, &options->events, &operations));
    TRY(vec_push(&record->events, text_string(&options->events)));
    record->needs_precision = true;
    record->sample_fields |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    record->sample_fields |= operations & MEMORY_LOADS ? PERF_SAMPLE_WEIGHT_STRUCT : 0;
    record->sample_fields |= choices->may_see_kernel ? if_allowed : 0;

    int result = flags_parse(&record_command.syntax, invocation->words, options);
    if (result == FLAGS_HELP_WANTED)
        return failure(EINVAL, "--help must come before --");
    TRY(result);
    if (record->sample_fields & PERF_SAMPLE_PHYS_ADDR && !choices->may_see_kernel)
        return failure(EACCES, "physical addresses need kernel.perf_event_paranoid 1 or less, or "
                               "CAP_PERFMON; leave out -p and --phys-data");
    return record_command_run(invocation, NULL);
}

static int run_mem_record(const struct invocation *invocation)
{
    return record_memory(invocation, 0);
}

/* A physical address only tells which node a cache line is on. */
static int run_c2c_record(const struct invocation *invocation)
{
    struct record_command_options *options = invocation->options;

    options->record.sample_cpu = true;
    return record_memory(invocation, PERF_SAMPLE_PHYS_ADDR);
}

static void release_options(void *field)
{
    struct mem_record_options *options = field;

    record_command_release(&options->command);
    text_release(&options->tags);
    text_release(&options->events);
}

/* clang-format off */
#define RECORDS_MEMORY(flags) \
    .usage = "[FLAGS] [-- RECORD'S FLAGS] [--] [COMMAND [ARGUMENTS]]", \
    .syntax = RECORD_SYNTAX({flags, 0}), \
    .takes_words = true, .options_size = sizeof(struct mem_record_options), \
    .release = release_options, .add_help = add_help
/* clang-format on */

const struct command mem_record_command = {
    .name = "mem record",
    .summary = "Sample loads and stores, with their addresses and latencies",
    RECORDS_MEMORY(mem_flags),
    .run = run_mem_record,
};

const struct command c2c_record_command = {
    .name = "c2c record",
    .summary = "Sample loads and stores, with the CPU of each",
    RECORDS_MEMORY(c2c_flags),
    .run = run_c2c_record,
};
