/* Turns a flow from pt_step into an Intel PT recording, and says what a decoder must find in it. */
#include "base/file.h"
#include "base/parse.h"
#include "recording.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>

static const char usage[] =
    "usage: pt_encode [OPTION...] FLOW RECORDING\n"
    "  --timed           with TSC, TMA, MTC and CBR packets\n"
    "  --cycles          with those and CYC packets\n"
    "  --per-cpu         timed, and moving between CPUs\n"
    "  --full-returns    without return compression\n"
    "  --long-tnt        with up to 47 branches in a packet\n"
    "  --psb-period=2K   bytes from one PSB to the next\n"
    "  --aux-size=512K   bytes in an AUXTRACE record\n"
    "  --branches=N      repeat the flow, with its last mappings, until there are N branches\n"
    "  --truth=FILE      write each branch as FLAGS FROM TO";

enum {
    CPU_COUNT = 3,
    KERNEL_CYCLES = 3000,
    KERNEL_VISITS_PER_MOVE = 5,
};

#define FIRST_CYCLE UINT64_C(3000000000000)

/* As `perf script -F flags` has them. */
static const char *const flag_names[FLOW_MAPPING] = {
    [FLOW_TAKEN] = "jcc",
    [FLOW_JUMP] = "jmp",
    [FLOW_INDIRECT_JUMP] = "jmp",
    [FLOW_CALL] = "call",
    [FLOW_INDIRECT_CALL] = "call",
    [FLOW_RETURN] = "return",
    [FLOW_SYSCALL] = "tr end syscall",
    [FLOW_BREAKPOINT] = "tr end int",
    [FLOW_ASYNC] = "tr end async",
    [FLOW_RESUME] = "tr strt",
};

struct replay {
    struct trace_options options;
    uint64_t aux_size;
    uint64_t wanted_branches;
    FILE *truth;
    struct recording recording;
    struct tracer tracers[CPU_COUNT];
    uint64_t kernel_visits;
    uint64_t instructions;
    uint64_t branches;
};

static struct tracer *current_tracer(struct replay *replay)
{
    return &replay->tracers[replay->recording.cpu];
}

static void spend(struct replay *replay, uint64_t cycles)
{
    tracer_advance(current_tracer(replay), cycles);
    replay->recording.tsc = tsc_at(current_tracer(replay)->cycle);
}

static void start_on_cpu(struct replay *replay, uint32_t cpu, uint64_t cycle)
{
    replay->recording.cpu = cpu;
    replay->recording.tsc = tsc_at(cycle);
    if (replay->options.per_cpu)
        recording_add_switch(&replay->recording, false);
    if (!replay->tracers[cpu].cycle)
        recording_add_trace_start(&replay->recording);
    tracer_start(current_tracer(replay), cycle + KERNEL_CYCLES);
    spend(replay, KERNEL_CYCLES);
}

static void visit_kernel(struct replay *replay)
{
    spend(replay, KERNEL_CYCLES);
    if (replay->options.per_cpu && ++replay->kernel_visits % KERNEL_VISITS_PER_MOVE == 0) {
        recording_add_switch(&replay->recording, true);
        start_on_cpu(replay, (replay->recording.cpu + 1) % CPU_COUNT,
                     current_tracer(replay)->cycle + KERNEL_CYCLES);
    }
}

static void drain(struct replay *replay)
{
    for (uint32_t cpu = 0; cpu < CPU_COUNT; cpu++)
        if (replay->tracers[cpu].bytes.size)
            recording_add_trace(&replay->recording, cpu, &replay->tracers[cpu]);
    recording_end_round(&replay->recording);
}

static void add_branch(struct replay *replay, const struct flow_event *event)
{
    const char *flags = flag_names[event->kind];

    /* An instruction takes one cycle, and a branch two more if it is taken. */
    spend(replay, event->kind == FLOW_RESUME ? KERNEL_CYCLES : event->instructions + 2 * !!flags);
    tracer_add(current_tracer(replay), event);
    if (!event->to)
        visit_kernel(replay);
    if (current_tracer(replay)->bytes.size >= replay->aux_size)
        drain(replay);

    replay->instructions += event->instructions;
    replay->branches += !!flags;
    if (flags && replay->truth)
        fprintf(replay->truth, "%s %" PRIx64 " %" PRIx64 "\n", flags, event->from, event->to);
}

static void play(struct replay *replay, const struct text *flow)
{
    bool is_first_pass = !replay->branches;

    for (size_t at = 0; at < flow->size;) {
        const struct flow_event *event = (const void *)(flow->bytes + at);

        if (flow->size - at < sizeof(*event) || event->kind > FLOW_MAPPING ||
            event->path_size > flow->size - at - sizeof(*event))
            errx(1, "the flow is damaged at byte %zu", at);
        if (event->kind != FLOW_MAPPING)
            add_branch(replay, event);
        else if (is_first_pass)
            recording_add_mapping(&replay->recording, event);
        at += sizeof(*event) + event->path_size;
    }
    if (!replay->branches)
        errx(1, "the flow has no branches");
}

static uint64_t size_argument(uint64_t least)
{
    uint64_t size;

    if (parse_size(optarg, &size) < 0 || size < least)
        errx(2, "%s is not a number of at least %" PRIu64, optarg, least);
    return size;
}

static void parse_options(struct replay *replay, int count, char **words)
{
    static const struct option known[] = {
        {"timed", no_argument, NULL, 't'},          {"cycles", no_argument, NULL, 'c'},
        {"per-cpu", no_argument, NULL, 'C'},        {"full-returns", no_argument, NULL, 'r'},
        {"long-tnt", no_argument, NULL, 'l'},       {"psb-period", required_argument, NULL, 'p'},
        {"aux-size", required_argument, NULL, 'a'}, {"branches", required_argument, NULL, 'b'},
        {"truth", required_argument, NULL, 'T'},    {0},
    };
    struct trace_options *options = &replay->options;

    for (int letter; (letter = getopt_long(count, words, "", known, NULL)) != -1;) {
        options->timed |= letter == 't' || letter == 'c' || letter == 'C';
        options->cycles |= letter == 'c';
        options->per_cpu |= letter == 'C';
        options->full_returns |= letter == 'r';
        options->long_tnt |= letter == 'l';
        if (letter == 'p')
            options->psb_period = size_argument(64);
        if (letter == 'a')
            replay->aux_size = size_argument(64);
        if (letter == 'b')
            replay->wanted_branches = size_argument(1);
        if (letter == 'T' && !(replay->truth = fopen(optarg, "w")))
            err(1, "%s", optarg);
        if (letter == '?')
            errx(2, "%s", usage);
    }
    if (count - optind != 2)
        errx(2, "%s", usage);
}

int main(int count, char **words)
{
    struct replay replay = {
        .options.psb_period = 2 << 10,
        .aux_size = 512 << 10,
        .recording = {&replay.options, .tsc = tsc_at(FIRST_CYCLE)},
    };
    AUTO_TEXT struct text flow = {0};
    char command[16] = "";

    parse_options(&replay, count, words);
    if (file_read(words[optind], SIZE_MAX, &flow) < 0)
        errx(1, "%s", failure_message());
    for (int cpu = 0; cpu < CPU_COUNT; cpu++)
        replay.tracers[cpu].options = &replay.options;

    /* The process is named after the flow file. */
    sscanf(basename(words[optind]), "%15[^.]", command);
    recording_start(&replay.recording, words[optind + 1], command);
    start_on_cpu(&replay, 0, FIRST_CYCLE + KERNEL_CYCLES);
    do
        play(&replay, &flow);
    while (replay.branches < replay.wanted_branches);
    drain(&replay);
    recording_add_exit(&replay.recording);
    recording_finish(&replay.recording, CPU_COUNT);

    if (replay.truth && fclose(replay.truth) != 0)
        err(1, "cannot write the truth");
    printf("%" PRIu64 " instructions, %" PRIu64 " branches\n", replay.instructions,
           replay.branches);
    return 0;
}
