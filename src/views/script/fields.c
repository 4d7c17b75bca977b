#include "views/script/fields.h"

#include "base/clock.h"
#include "views/script/flow_fields.h"

enum {
    COMM_WIDTH = 16,
    ID_WIDTH = 5,
    NUMBERS_ROOM = 4 * DIGITS_ROOM,
};

static void render_comm(struct text *text, const char *comm, bool padded)
{
    size_t length = strlen(comm);

    text_add_repeated(text, ' ', padded && length < COMM_WIDTH ? COMM_WIDTH - length : 0);
    text_add_name(text, comm);
    text_add_char(text, ' ');
}

static int print_comm(const struct line *line)
{
    const char *comm = line->delivery->thread->label->comm;
    bool padded = !line->plan->with_stacks;
    struct rendered_cache *cache = &line->worker->comms[padded];
    struct rendered *rendered;

    TRY(rendered_find(cache, intern_id(comm), &rendered));
    if (UNLIKELY(!rendered->size)) {
        size_t start = cache->text.size;
        render_comm(&cache->text, comm, padded);
        TRY(rendered_finish(cache, rendered, start));
    }
    rendered_copy(cache, rendered, line->output);
    return 0;
}

/* Declares `to`, with room for a few numbers. */
#define START_NUMBERS(to, line)                            \
    char *to = text_reserve((line)->output, NUMBERS_ROOM); \
    if (UNLIKELY(!to))                                     \
    return out_of_memory()

static inline int end_field(const struct line *line, char *to, const char *suffix)
{
    text_advance(line->output, mempcpy(to, suffix, strlen(suffix)));
    return 0;
}

static int print_ids(const struct line *line)
{
    const struct sample *sample = &line->delivery->sample;
    field_set fields = line->plan->fields;

    START_NUMBERS(to, line);
    to = put_signed(to, fields & FIELD(PID) ? sample->pid : sample->tid, ID_WIDTH);
    if (fields & FIELD(PID) && fields & FIELD(TID)) {
        *to++ = '/';
        char *end = put_signed(to, sample->tid, 0);
        to = put_spaces(end, end - to < ID_WIDTH ? (size_t)(ID_WIDTH - (end - to)) : 0);
    }
    return end_field(line, to, " ");
}

static int print_cpu(const struct line *line)
{
    int32_t cpu = line->delivery->sample.cpu;

    START_NUMBERS(to, line);
    *to++ = '[';
    to = cpu >= 0 && cpu < 1000 ? put_digits(to, (uint64_t)cpu, 3) : put_signed(to, cpu, 3);
    return end_field(line, to, "] ");
}

static int print_misc(const struct line *line)
{
    /* perf tests bits of what is a number, so some modes get several letters. */
    static const char modes[8][7] = {"      ", "K     ", "U     ", "KUH   ",
                                     "G     ", "KGg   ", "UG    ", "KUHGg "};

    text_add_bytes(line->output, modes[sample_cpumode(&line->delivery->sample)], 6);
    return 0;
}

static int print_time(const struct line *line)
{
    uint64_t time = line->delivery->sample.time;
    uint32_t fraction = (uint32_t)(time % NS_PER_SECOND);

    START_NUMBERS(to, line);
    to = put_unsigned(to, time / NS_PER_SECOND, 5);
    *to++ = '.';
    to = line->plan->nanoseconds ? put_digits(to, fraction, 9)
                                 : put_digits(to, fraction / NS_PER_US, 6);
    return end_field(line, to, ": ");
}

static int print_period(const struct line *line)
{
    START_NUMBERS(to, line);
    return end_field(line, put_unsigned(to, line->delivery->sample.period, 10), " ");
}

static int print_event(const struct line *line)
{
    const struct text *label = &line->plan->event_label;

    text_add_bytes(line->output, label->bytes, label->size);
    return 0;
}

static int print_trace(const struct line *line)
{
    return trace_print(line->plan->traces, line->delivery, line->output);
}

static int print_places(const struct line *line)
{
    const struct delivery *delivery = line->delivery;
    struct place_cache *cache = &line->worker->places.items[line->plan->place_style];

    if (!line->plan->with_stacks)
        return place_print(cache, &delivery->ip, line->output);

    text_add_char(line->output, '\n');
    for (size_t i = 0; i < delivery->stack.depth; i++)
        TRY(place_print(cache, &delivery->stack.frames[i], line->output));
    return 0;
}

const struct field_row field_table[FIELD_COUNT] = {
    [FIELD_COMM] = {"comm", print_comm, .help = "the thread's name"},
    [FIELD_PID] = {"pid", print_ids, PERF_SAMPLE_TID, .help = "the process id"},
    [FIELD_TID] = {"tid", print_ids, PERF_SAMPLE_TID, .help = "the thread id"},
    [FIELD_CPU] = {"cpu", print_cpu, PERF_SAMPLE_CPU, "--sample-cpu", "the CPU's number"},
    [FIELD_MISC] = {"misc", print_misc, .help = "K in the kernel, U in user space"},
    [FIELD_TIME] = {"time", print_time, PERF_SAMPLE_TIME, "-T", "the time, in seconds"},
    [FIELD_PERIOD] = {"period", print_period, .help = "the events that the sample stands for"},
    [FIELD_EVENT] = {"event", print_event, .help = "the event's name"},
    [FIELD_FLAGS] = {"flags", print_flags, .help = "the kind of a traced branch"},
    [FIELD_ADDR] = {"addr", print_address, PERF_SAMPLE_ADDR, "-d",
                    "the data address, or a branch's target"},
    [FIELD_TRACE] = {"trace", print_trace, .help = "the fields of a tracepoint"},
    [FIELD_SYNTH] = {"synth", print_synthetic, .help = "what a ptwrite or power event says"},
    [FIELD_IP] = {"ip", print_places, PERF_SAMPLE_IP, .help = "the address, or the call stack"},
    [FIELD_SYM] = {"sym", .help = "with ip: the function"},
    [FIELD_SYMOFF] = {"symoff", .help = "with sym: the offset in the function"},
    [FIELD_DSO] = {"dso", .help = "with ip: the binary"},
    [FIELD_DSOFF] = {"dsoff", .help = "with ip: the binary and the offset in it"},
    [FIELD_SRCLINE] = {"srcline", .help = "with ip: the source file and line"},
};
