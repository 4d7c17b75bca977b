#include "cli/recording.h"

#include "base/parse.h"
#include "cli/console.h"
#include "format/compressor.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>

static int check_range(const char *what, uint64_t value, uint64_t limit)
{
    if (value < 1 || value > limit)
        return failure(ERANGE, "%s must be from 1 to %" PRIu64 ", not %" PRIu64, what, limit,
                       value);
    return 0;
}

static int parse_count(const char *text, const char *what, uint64_t limit, uint64_t *count)
{
    TRY(parse_unsigned(text, count));
    return check_range(what, *count, limit);
}

static int store_event(void *field, struct flag_use use)
{
    struct record_options *options = field;
    return vec_push(&options->events, use.value);
}

int store_event_filter(void *field, struct flag_use use)
{
    struct record_options *options = field;
    if (!options->events.count)
        return failure(EINVAL, "it must follow the -e that it is for");
    return vec_push(&options->filters, (struct record_filter){options->events.count, use.value});
}

static int store_frequency(void *field, struct flag_use use)
{
    uint64_t *frequency = field;
    if (strcasecmp(use.value, "max") == 0) {
        *frequency = RECORD_MAX_FREQUENCY;
        return 0;
    }
    return parse_count(use.value, "the frequency", INT32_MAX, frequency);
}

static int store_period(void *field, struct flag_use use)
{
    return parse_count(use.value, "the period", INT64_MAX, field);
}

int store_priority(void *field, struct flag_use use)
{
    uint64_t *priority = field;

    TRY(parse_unsigned(use.value, priority));
    return *priority > 99 ? failure(ERANGE, "the priority must be from 1 to 99, or 0 for none") : 0;
}

int store_start_delay(void *field, struct flag_use use)
{
    uint64_t *delay_ms = field;
    *delay_ms = RECORD_NO_START;
    if (strcmp(use.value, "-1") == 0)
        return 0;
    TRY(parse_unsigned(use.value, delay_ms));
    return *delay_ms > INT32_MAX ? failure(ERANGE, "the most is %d ms", INT32_MAX) : 0;
}

/* A bare number counts pages. */
static int parse_buffer_size(const char *text, uint64_t *size)
{
    TRY(parse_size(text, size));

    uint64_t unit = isdigit((unsigned char)text[strlen(text) - 1]) ? getpagesize() : 1;
    if (!*size || *size > MAX_RING_SIZE / unit)
        return failure(ERANGE, "a buffer must be from one page to 4G, not '%s'", text);
    *size *= unit;
    return 0;
}

int store_ring_sizes(void *field, struct flag_use use)
{
    struct record_options *options = field;
    const char *comma = strchr(use.value, ',');
    AUTO_FREE char *first = TRY_MEMORY(mem_strndup(use.value, strcspn(use.value, ",")));

    if (*first || !comma)
        TRY(parse_buffer_size(first, &options->ring_size));
    return comma ? parse_buffer_size(comma + 1, &options->trace.area_size) : 0;
}

int store_call_graph(void *field, struct flag_use use)
{
    struct record_options *options = field;
    const char *comma = strchr(use.value, ',');
    AUTO_FREE char *mode = TRY_MEMORY(mem_strndup(use.value, strcspn(use.value, ",")));
    uint64_t number = 0;

    if (strcmp(mode, "fp") == 0) {
        if (comma)
            TRY(parse_count(comma + 1, "the depth", UINT16_MAX, &number));
        options->call_graph = CALL_GRAPH_FRAME_POINTERS;
        options->max_stack = number;
    } else if (strcmp(mode, "dwarf") == 0 || strcmp(mode, "auto") == 0) {
        if (comma) {
            TRY(parse_size(comma + 1, &number));
            TRY(check_range("the size of the stack copy", number, MAX_STACK_COPY_SIZE));
        }
        options->call_graph = strcmp(mode, "auto") == 0 ? CALL_GRAPH_AUTO : CALL_GRAPH_DWARF;
        options->stack_copy_size = align_up(number, sizeof(uint64_t));
    } else if (strcmp(use.value, "lbr") == 0) {
        options->call_graph = CALL_GRAPH_LBR;
    } else {
        return failure(
            EINVAL,
            "'%s' is not a supported mode; use auto[,SIZE], fp[,DEPTH], dwarf[,SIZE] or lbr",
            use.value);
    }
    return 0;
}

#define FIELD(name) offsetof(struct record_options, name)

const struct flag stack_flags[] = {
    {0, "call-graph", VALUE_REQUIRED, "MODE", store_call_graph, 0,
     "record stacks by auto[,SIZE], fp[,DEPTH], dwarf[,SIZE] or lbr"},
    {0, "off-cpu", VALUE_NONE, NULL, store_bool, FIELD(off_cpu),
     "also record where threads block or wait for a CPU, and how long"},
    {0, "no-runtimes", VALUE_NONE, NULL, store_bool, FIELD(no_runtimes),
     "with auto, do nothing to get the frames of Python and other runtimes"},
    {0, "attach-jvms", VALUE_NONE, NULL, store_bool, FIELD(attaches_to_jvms),
     "with auto and -a or -u, ask every JVM for the names of its methods"},
    {0},
};

const struct flag sampling_flags[] = {
    {'e', "event", VALUE_REQUIRED, "EVENTS", store_event, 0,
     "what to sample (default: cycles, or else cpu-clock)"},
    {0, "filter", VALUE_REQUIRED, "TEST", store_event_filter, 0,
     "for the tracepoints of the -e before it, as in 'fd == 1',\nor for its trace, as in 'filter "
     "main @ ./program'"},
    {'F', "freq", VALUE_REQUIRED, "HZ", store_frequency, FIELD(frequency),
     "samples a second, or 'max' (default: 4000, but 999 in flamegraph)"},
    {'c', "count", VALUE_REQUIRED, "N", store_period, FIELD(period), "sample every Nth event"},
    {0, "strict-freq", VALUE_NONE, NULL, store_bool, FIELD(strict_frequency),
     "fail if the kernel does not allow the frequency"},
    {'m', "mmap-pages", VALUE_REQUIRED, "SIZE[,SIZE]", store_ring_sizes, 0,
     "buffer for each CPU, in pages or as in 8M; then that of a trace"},
    {0},
};

static int store_cgroups(void *field, struct flag_use use)
{
    return names_split(field, use.value, ",");
}

#define TARGET(name) offsetof(struct target_options, name)

const struct flag target_flags[] = {
    {'p', "pid", VALUE_REQUIRED, "PIDS", store_string, TARGET(pids), "measure running processes"},
    {'t', "tid", VALUE_REQUIRED, "TIDS", store_string, TARGET(tids), "measure running threads"},
    {'u', "uid", VALUE_REQUIRED, "USER", store_string, TARGET(user), "measure a user's processes"},
    {'a', "all-cpus", VALUE_NONE, NULL, store_bool, TARGET(all_cpus), "measure the whole machine"},
    {'C', "cpu", VALUE_REQUIRED, "CPUS", store_string, TARGET(cpus),
     "measure all that runs on these CPUs, as in 0-3,8"},
    {'G', "cgroup", VALUE_REQUIRED, "NAMES", store_cgroups, TARGET(cgroups),
     "measure one cgroup with all events, or one with each"},
    {0},
};

void target_flags_note_overrides(const struct target_options *options)
{
    if (target_names_threads(options) && (options->all_cpus || options->cpus))
        notify(&console_notifier, "-p, -t and -u override -a and -C");
}

int store_compression_level(void *field, struct flag_use use)
{
    uint64_t level = !use.negated;

    if (use.value)
        TRY(parse_unsigned(use.value, &level));
    if (level > COMPRESSION_MAX_LEVEL)
        return failure(ERANGE, "the level must be from 0 to %d", COMPRESSION_MAX_LEVEL);
    *(unsigned *)field = (unsigned)level;
    return 0;
}

const char *output_default(const char *path)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) < 0 || !S_ISFIFO(status.st_mode))
        return path;

    notify(&console_notifier, "standard output is a pipe, so the recording goes there; "
                              "-o FILE writes a file");
    return "-";
}

void recording_options_release(struct record_options *options)
{
    vec_release(&options->events);
    vec_release(&options->filters);
    vec_release(&options->flight.switch_events);
    target_options_release(&options->target);
}

int recording_run(struct record_options *options, char *const *command,
                  struct record_result *result)
{
    struct held_signals signals;

    options->notifier = options->notifier ?: &console_notifier;
    *result = (struct record_result){0};
    TRY(signals_hold(&signals));
    own_session_arrange(options);
    int outcome = recorder_run(options, command, signals.fd, result);
    signals_release(&signals);
    return outcome;
}

int recording_exit_status(int outcome, const struct record_result *result)
{
    int status = result->wait_status;

    if (outcome >= 0)
        return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (result->file_size || !WEXITSTATUS(status))
        return outcome;
    console_complain(failure_message());
    return WEXITSTATUS(status);
}

void target_flags_default_to_machine(struct target_options *target, char *const *command)
{
    target->all_cpus |= !command[0] && !target_names_any(target);
}
