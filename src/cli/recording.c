#include "cli/recording.h"

#include "base/parse.h"
#include "cli/console.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/wait.h>

static int check_range(const char *what, uint64_t value, uint64_t limit)
{
    if (value < 1 || value > limit)
        return failure(ERANGE, "%s must be from 1 to %" PRIu64 ", not %" PRIu64, what, limit,
                       value);
    return 0;
}

static int store_event(void *field, struct flag_use use)
{
    struct record_options *options = field;
    return vec_push(&options->events, use.value);
}

static int store_filter(void *field, struct flag_use use)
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
    TRY(parse_unsigned(use.value, frequency));
    return check_range("the frequency", *frequency, INT32_MAX);
}

static int store_period(void *field, struct flag_use use)
{
    uint64_t *period = field;
    TRY(parse_unsigned(use.value, period));
    return check_range("the period", *period, INT64_MAX);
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

static int store_ring_sizes(void *field, struct flag_use use)
{
    struct record_options *options = field;
    const char *comma = strchr(use.value, ',');
    AUTO_FREE char *first = TRY_MEMORY(mem_strndup(use.value, strcspn(use.value, ",")));

    if (*first || !comma)
        TRY(parse_buffer_size(first, &options->ring_size));
    return comma ? parse_buffer_size(comma + 1, &options->trace.area_size) : 0;
}

static int use_frame_pointers(struct record_options *options, const char *depth_text)
{
    uint64_t depth = 0;
    if (depth_text) {
        TRY(parse_unsigned(depth_text, &depth));
        TRY(check_range("the depth", depth, UINT16_MAX));
    }
    options->call_graph = CALL_GRAPH_FRAME_POINTERS;
    options->max_stack = depth;
    return 0;
}

static int use_stack_copies(struct record_options *options, enum call_graph mode,
                            const char *size_text)
{
    uint64_t size = 0;
    if (size_text) {
        TRY(parse_size(size_text, &size));
        TRY(check_range("the size of the stack copy", size, MAX_STACK_COPY_SIZE));
    }
    options->call_graph = mode;
    options->stack_copy_size = align_up(size, sizeof(uint64_t));
    return 0;
}

int store_call_graph(void *field, struct flag_use use)
{
    const char *comma = strchr(use.value, ',');
    AUTO_FREE char *mode = TRY_MEMORY(mem_strndup(use.value, strcspn(use.value, ",")));

    if (strcmp(mode, "fp") == 0)
        return use_frame_pointers(field, comma ? comma + 1 : NULL);
    if (strcmp(mode, "dwarf") == 0)
        return use_stack_copies(field, CALL_GRAPH_DWARF, comma ? comma + 1 : NULL);
    if (strcmp(mode, "auto") == 0)
        return use_stack_copies(field, CALL_GRAPH_AUTO, comma ? comma + 1 : NULL);
    if (strcmp(use.value, "lbr") == 0) {
        ((struct record_options *)field)->call_graph = CALL_GRAPH_LBR;
        return 0;
    }
    return failure(EINVAL,
                   "'%s' is not a supported mode; use auto[,SIZE], fp[,DEPTH], dwarf[,SIZE] or lbr",
                   use.value);
}

#define FIELD(name) offsetof(struct record_options, name)

const struct flag stack_flags[] = {
    {0, "call-graph", VALUE_REQUIRED, "MODE", store_call_graph, 0,
     "record stacks by auto[,SIZE], fp[,DEPTH], dwarf[,SIZE] or lbr"},
    {0, "off-cpu", VALUE_NONE, NULL, store_bool, FIELD(off_cpu),
     "also record where threads are blocked, and how long"},
    {0},
};

const struct flag sampling_flags[] = {
    {'e', "event", VALUE_REQUIRED, "EVENTS", store_event, 0,
     "what to sample (default: cycles, or else cpu-clock)"},
    {0, "filter", VALUE_REQUIRED, "TEST", store_filter, 0,
     "for the tracepoints of the -e before it, as in 'fd == 1',\nor for its trace, as in 'filter "
     "main @ ./program'"},
    {'F', "freq", VALUE_REQUIRED, "HZ", store_frequency, FIELD(frequency),
     "samples a second, or 'max' (default: 4000)"},
    {'c', "count", VALUE_REQUIRED, "N", store_period, FIELD(period), "sample every Nth event"},
    {0, "strict-freq", VALUE_NONE, NULL, store_bool, FIELD(strict_frequency),
     "fail if the kernel does not allow the frequency"},
    {'m', "mmap-pages", VALUE_REQUIRED, "SIZE[,SIZE]", store_ring_sizes, 0,
     "buffer for each CPU, in pages or as in 8M; then that of a trace"},
    {0},
};

void recording_options_release(struct record_options *options)
{
    vec_release(&options->events);
    vec_release(&options->filters);
    vec_release(&options->flight.switch_events);
    target_options_release(&options->target);
}

int recording_run(const struct record_options *options, char *const *command,
                  struct record_result *result)
{
    struct record_options own_options = *options;
    if (!own_options.notifier)
        own_options.notifier = &console_notifier;
    *result = (struct record_result){0};

    struct held_signals signals;
    TRY(signals_hold(&signals));
    own_session_arrange(&own_options);
    int outcome = recorder_run(&own_options, command, signals.fd, result);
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
