/* The flags of the flight recorder and of rotation. */
#include "cli/recording.h"

#include "base/clock.h"
#include "base/parse.h"

#include <signal.h>
#include <stdio.h>

#define NS_PER_DAY (86400 * NS_PER_SECOND)

static int parse_duration(const char *text, uint64_t *nanoseconds)
{
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {{"us", NS_PER_US},         {"ms", NS_PER_MS},           {"s", NS_PER_SECOND},
                 {"m", 60 * NS_PER_SECOND}, {"h", 3600 * NS_PER_SECOND}, {"d", NS_PER_DAY}};
    size_t digits = strspn(text, "0123456789.");
    AUTO_FREE char *number = mem_strndup(text, digits);
    double value;

    if (!number)
        return -ENOMEM;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(text + digits, units[i].name) != 0 || parse_decimal(number, &value) < 0)
            continue;
        value *= (double)units[i].size;
        if (value < NS_PER_MS || value > 365 * NS_PER_DAY)
            return failure(ERANGE, "the time must be from 1ms to 365d, not '%s'", text);
        *nanoseconds = (uint64_t)(value + 0.5);
        return 0;
    }
    return failure(EINVAL, "'%s' is not a time; give a number and ms, s, m, h or d, as in 10s",
                   text);
}

static int store_duration(void *field, struct flag_use use)
{
    return parse_duration(use.value, field);
}

/* As in perf, 1m is a minute and 1M a megabyte. */
static int store_switch(void *field, struct flag_use use)
{
    struct flight_options *options = field;

    if (!use.value || strcmp(use.value, "signal") == 0) {
        options->switch_on_signal = true;
        return 0;
    }
    const char *unit = use.value + strspn(use.value, "0123456789.");
    if (unit == use.value || !*unit)
        return failure(EINVAL, "'%s' is not 'signal', a size as in 100M or a time as in 30s",
                       use.value);
    if (!strchr("BKMG", *unit))
        return parse_duration(use.value, &options->switch_interval);
    TRY(parse_size(use.value, &options->switch_size));
    return options->switch_size ? 0 : failure(ERANGE, "the size must be more than 0");
}

static int store_switch_event(void *field, struct flag_use use)
{
    struct flight_options *options = field;
    return vec_push(&options->switch_events, use.value);
}

#define FIELD(name) offsetof(struct flight_options, name)

const struct flag flight_flags[] = {
    {0, "overwrite", VALUE_NONE, NULL, store_bool, FIELD(overwrite),
     "keep only the newest samples, in memory, until a trigger or the end"},
    {0, "last", VALUE_REQUIRED, "DURATION", store_duration, FIELD(last),
     "the same, with just this much in each snapshot, as in 300ms or 10s"},
    {0, "switch-output", VALUE_ATTACHED, "WHEN", store_switch, 0,
     "complete a file at SIGUSR2, and at a size or time as in 100M or 30s"},
    {0, "switch-output-event", VALUE_REQUIRED, "EVENTS", store_switch_event, 0,
     "complete a file when one of these happens"},
    {0, "switch-max-files", VALUE_REQUIRED, "N", store_unsigned, FIELD(max_files),
     "keep only the newest N of those files"},
    {0, "timestamp-filename", VALUE_NONE, NULL, store_bool, FIELD(timestamp_filename),
     "add the time to the output's name"},
    {0, "control", VALUE_REQUIRED, "CHANNELS", store_string, FIELD(control),
     "take enable, disable, snapshot, stop and ping\n"
     "from fifo:COMMANDS[,ACKS] or fd:COMMANDS[,ACKS]"},
    {0},
};

/* Scripts look for perf's very words. */
static void announce_dump(const char *path)
{
    fprintf(stderr, "[ perf record: Dump %s ]\n", path);
}

void flight_flags_connect(struct flight_options *options, bool is_quiet)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    options->receives_sigusr2 = true;
    options->dumped = is_quiet ? NULL : announce_dump;
}
