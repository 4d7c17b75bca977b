#include "session/trace/itrace.h"

#include "base/clock.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    DEFAULT_PERIOD_NS = 100000,
    DEFAULT_CALLCHAIN = 16,
    DEFAULT_LAST_BRANCHES = 64,
    MAX_ENTRIES = 1024, /* of either */
};

#define MEMBER(name) offsetof(struct itrace_options, name)

/* What each letter turns on. A sign and a letter after `e` or `d` is a flag of that. */
static const struct {
    char name[4];
    size_t member;
} switches[] = {
    {"i", MEMBER(instructions)},
    {"y", MEMBER(cycles)},
    {"b", MEMBER(branches)},
    {"c", MEMBER(only_calls)},
    {"r", MEMBER(only_returns)},
    {"x", MEMBER(transactions)},
    {"w", MEMBER(ptwrites)},
    {"p", MEMBER(power_events)},
    {"o", MEMBER(other_events)},
    {"I", MEMBER(interrupts)},
    {"f", MEMBER(first_level_cache)},
    {"m", MEMBER(last_level_cache)},
    {"t", MEMBER(tlb)},
    {"a", MEMBER(remote_accesses)},
    {"M", MEMBER(memory)},
    {"e", MEMBER(errors)},
    {"e-o", MEMBER(hides_overflows)},
    {"e-l", MEMBER(hides_losses)},
    {"d", MEMBER(logs)},
    {"d+a", MEMBER(logs_all_records)},
    {"d-a", MEMBER(logs_no_records)},
    {"d+e", MEMBER(logs_only_errors)},
    {"d+o", MEMBER(logs_to_output)},
    {"A", MEMBER(approximates_ipc)},
    {"Z", MEMBER(ignores_time)},
    {"T", MEMBER(has_kernel_time)},
};

struct itrace_options itrace_defaults(bool lists_samples)
{
    return (struct itrace_options){.instructions = !lists_samples,
                                   .branches = lists_samples,
                                   .only_calls = lists_samples,
                                   .transactions = true,
                                   .ptwrites = true,
                                   .power_events = true,
                                   .other_events = true,
                                   .interrupts = true,
                                   .first_level_cache = true,
                                   .last_level_cache = true,
                                   .tlb = true,
                                   .remote_accesses = true,
                                   .memory = true,
                                   .errors = true,
                                   .unit = ITRACE_NANOSECONDS,
                                   .period = DEFAULT_PERIOD_NS,
                                   .callchain_size = lists_samples ? 0 : DEFAULT_CALLCHAIN};
}

/* Returns whether there is such a switch. */
static bool turn_on(struct itrace_options *options, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        if (strcmp(switches[i].name, name) == 0) {
            *(bool *)((char *)options + switches[i].member) = true;
            return true;
        }
    }
    return false;
}

/* Takes a number, if one comes next. */
static int take_number(const char **next, uint64_t limit, uint64_t *value)
{
    const char *start = *next + strspn(*next, " ,");
    char *end;

    if (!isdigit((unsigned char)*start))
        return 0;
    errno = 0;
    *value = strtoull(start, &end, 10);
    *next = end;
    if (errno || *value > limit)
        return failure(ERANGE, "%.*s is above the limit of %llu", (int)(end - start), start,
                       (unsigned long long)limit);
    return 1;
}

static int take_period(const char **next, struct itrace_options *options)
{
    static const struct {
        const char *name;
        enum itrace_unit unit;
        uint64_t scale;
    } units[] = {
        {"i", ITRACE_INSTRUCTIONS, 1},         {"t", ITRACE_TICKS, 1},
        {"ms", ITRACE_NANOSECONDS, NS_PER_MS}, {"us", ITRACE_NANOSECONDS, NS_PER_US},
        {"ns", ITRACE_NANOSECONDS, 1},
    };
    int found = take_number(next, UINT64_MAX / NS_PER_MS / 64, &options->period);

    if (found <= 0)
        return found;
    *next += strspn(*next, " ,");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (starts_with(*next, units[i].name)) {
            *next += strlen(units[i].name);
            options->unit = units[i].unit;
            options->period *= units[i].scale;
            return 0;
        }
    }
    return **next ? failure(EINVAL, "a period needs a unit: i, t, ms, us or ns") : 0;
}

/* As in perf, a flag that means nothing changes nothing. */
static int take_flags(const char **next, char letter, struct itrace_options *options)
{
    for (;;) {
        *next += strspn(*next, " ");
        char sign = **next;
        if (sign != '+' && sign != '-')
            return 0;
        *next += 1 + strspn(*next + 1, " ");
        if (!islower((unsigned char)**next))
            return failure(EINVAL, "%c%c needs a flag, as in e-o, e-l, d+a, d-a, d+e or d+o",
                           letter, sign);
        turn_on(options, (char[]){letter, sign, *(*next)++, 0});
    }
}

static int take_size(const char **next, uint64_t usual, uint64_t *size)
{
    TRY(take_number(next, MAX_ENTRIES, size));
    *size = *size ?: usual;
    return 0;
}

static int take_letter(const char **next, struct itrace_options *options)
{
    char letter = *(*next)++;
    bool is_known = turn_on(options, (char[]){letter, 0}) || letter == ' ' || letter == ',';

    switch (letter) {
    case 'i':
    case 'y':
        return take_period(next, options);
    case 'e':
    case 'd':
        return take_flags(next, letter, options);
    case 'g':
        return take_size(next, DEFAULT_CALLCHAIN, &options->callchain_size);
    case 'l':
        return take_size(next, DEFAULT_LAST_BRANCHES, &options->last_branch_size);
    case 'G':
        return take_size(next, DEFAULT_CALLCHAIN, &options->added_callchain_size);
    case 'L':
        return take_size(next, DEFAULT_LAST_BRANCHES, &options->added_last_branch_size);
    case 's':
        return take_number(next, UINT64_MAX, &options->skipped)
                   ?: failure(EINVAL, "s needs the number of events to skip");
    case 'q':
        options->quickness = options->quickness ? 2 : 1;
        return 0;
    default:
        return is_known
                   ? 0
                   : failure(EINVAL,
                             "there is no letter '%c'; use those of iybcrxwpoIedfmMtagGlLsqAZT",
                             letter);
    }
}

int itrace_options_parse(struct itrace_options *options, const char *letters)
{
    *options = (struct itrace_options){
        .is_chosen = letters, .unit = ITRACE_NANOSECONDS, .period = DEFAULT_PERIOD_NS};
    while (letters && *letters)
        TRY(take_letter(&letters, options));
    options->branches |= options->only_calls || options->only_returns;
    if (!options->period) {
        options->unit = ITRACE_INSTRUCTIONS;
        options->period = 1;
    }
    return 0;
}
