/* The fields that describe a traced branch. */
#include "base/clock.h"
#include "decode/flow.h"
#include "format/synthetic.h"
#include "machine/resolver.h"
#include "views/script/fields.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    FLAGS_WIDTH = 24,
    STATE_FLAGS = BRANCH_IN_TX | BRANCH_INTERRUPTS_OFF | BRANCH_TOGGLES_INTERRUPTS,
    OUTCOME_FLAGS = BRANCH_MISPREDICTED | BRANCH_NOT_TAKEN,
    INDENT_PER_CALL = 4,
    CALL_COLUMN_STEP = 32,
    PADDED_PATH_WIDTH = 50,
};

static const char *kind_of_branch(unsigned flags)
{
    switch (flags & ~(unsigned)(STATE_FLAGS | BRANCH_TRACE_BEGIN | BRANCH_TRACE_END)) {
    case BRANCH_TAKEN | BRANCH_CALL:
        return "call";
    case BRANCH_TAKEN | BRANCH_RETURN:
        return "return";
    case BRANCH_TAKEN | BRANCH_CONDITIONAL:
        return "jcc";
    case BRANCH_TAKEN:
        return flags & (BRANCH_TRACE_BEGIN | BRANCH_TRACE_END) ? "" : "jmp";
    case BRANCH_TAKEN | BRANCH_CALL | BRANCH_INTERRUPT:
        return "int";
    case BRANCH_TAKEN | BRANCH_RETURN | BRANCH_INTERRUPT:
        return "iret";
    case BRANCH_TAKEN | BRANCH_CALL | BRANCH_SYSCALL:
        return "syscall";
    case BRANCH_TAKEN | BRANCH_RETURN | BRANCH_SYSCALL:
        return "sysret";
    case BRANCH_TAKEN | BRANCH_ASYNC:
        return "async";
    case BRANCH_TAKEN | BRANCH_CALL | BRANCH_ASYNC | BRANCH_INTERRUPT:
        return "hw int";
    case BRANCH_TAKEN | BRANCH_TX_ABORT:
        return "tx abrt";
    case BRANCH_TAKEN | BRANCH_CALL | BRANCH_VM_ENTRY:
        return "vmentry";
    default:
        return "";
    }
}

/* A branch has it in brackets that end at `end`. */
static void put_state(unsigned flags, char *start, char *end)
{
    char letters[sizeof("(xDt)")];
    bool is_branch = flags & BRANCH_TAKEN;
    int size = snprintf(letters, sizeof(letters), is_branch ? "(%s%s%s)" : "%s%s%s",
                        flags & BRANCH_IN_TX ? "x" : "", flags & BRANCH_INTERRUPTS_OFF ? "D" : "",
                        flags & BRANCH_TOGGLES_INTERRUPTS ? "t" : "");

    memcpy(is_branch ? end - size : start, letters, (size_t)size);
}

/* A sampled branch can be of a kind without a name, and can also say how it went. */
static void add_sampled_flags(struct text *output, unsigned flags)
{
    size_t start = output->size;

    text_add(output, "  ");
    text_add(output, kind_of_branch(flags & ~(unsigned)OUTCOME_FLAGS));
    if (flags & BRANCH_MISPREDICTED)
        text_add(output, flags & BRANCH_NOT_TAKEN ? "/miss,not_taken/" : "/miss/");
    else if (flags & BRANCH_NOT_TAKEN)
        text_add(output, "/not_taken/");
    else /* perf's letters for a conditional call and return */
        text_add(output, flags & BRANCH_CALL ? "bco" : "bro");
    text_add(output, flags & BRANCH_IN_TX ? " (x) " : " ");
    pad_to(output, start + FLAGS_WIDTH);
}

int print_flags(const struct line *line)
{
    unsigned flags = line->delivery->sample.flow.flags;
    if (UNLIKELY(flags & OUTCOME_FLAGS ||
                 (flags & BRANCH_CONDITIONAL && flags & (BRANCH_CALL | BRANCH_RETURN)))) {
        add_sampled_flags(line->output, flags);
        return 0;
    }

    const char *kind = kind_of_branch(flags);
    char *to = text_reserve(line->output, FLAGS_WIDTH);
    if (!to)
        return out_of_memory();

    char *name = (char *)memset(to, ' ', FLAGS_WIDTH) + 2;
    if (flags & (BRANCH_TRACE_BEGIN | BRANCH_TRACE_END))
        name = mempcpy(name, flags & BRANCH_TRACE_BEGIN ? "tr strt " : "tr end  ", 8);
    while (*kind)
        *name++ = *kind++;
    if (flags & STATE_FLAGS)
        put_state(flags, name, to + FLAGS_WIDTH - 1);
    text_advance(line->output, to + FLAGS_WIDTH);
    return 0;
}

int branch_function(const struct line *line, const struct symbol **symbol, uint64_t *address)
{
    const struct sample *sample = &line->delivery->sample;
    struct frame frame;

    *symbol = NULL;
    *address = 0;
    if (sample->flow.flags & (BRANCH_CALL | BRANCH_TRACE_BEGIN))
        *address = sample->addr;
    else if (sample->flow.flags & (BRANCH_RETURN | BRANCH_TRACE_END))
        *address = sample->ip;
    if (!*address)
        return 0;
    TRY(resolve_in_any_mode(line->delivery, *address, &frame));
    return location_symbol(frame.location, symbol);
}

uint64_t branch_level(const struct sample *sample)
{
    return (uint64_t)sample->flow.call_depth + !!(sample->flow.flags & BRANCH_RETURN);
}

int print_call_indent(const struct line *line)
{
    field_set fields = line->plan->fields;
    struct text *output = line->output;
    const struct symbol *symbol;
    uint64_t address;

    if (fields & FIELD(DSO) && !(fields & (FIELD(IP) | FIELD(ADDR)))) {
        size_t end = output->size + 1 + PADDED_PATH_WIDTH;
        text_add_char(output, '(');
        text_add_name(output, binary_spec_label(binary_spec(line->ip->location->key.binary)));
        pad_to(output, line->plan->options->pads_paths ? end : 0);
        text_add(output, ")\t");
    }

    size_t start = output->size;
    TRY(branch_function(line, &symbol, &address));
    if (address)
        text_add_repeated(output, ' ', branch_level(&line->delivery->sample) * INDENT_PER_CALL);
    if (symbol)
        text_add_name(output, symbol->name);
    else if (address)
        text_add_hex(output, address, 16);
    text_add_repeated(output, ' ', CALL_COLUMN_STEP - (output->size - start) % CALL_COLUMN_STEP);
    return 0;
}

int print_branch_target(const struct line *line)
{
    struct frame frame;

    TRY(resolve_in_any_mode(line->delivery, line->delivery->sample.addr, &frame));
    text_add(line->output, " =>");
    return place_print(&line->worker->places.items[line->plan->target_style], &frame, line->output);
}

int print_ipc(const struct line *line)
{
    const struct sample *sample = &line->delivery->sample;
    struct text *output = line->output;
    if (!sample->ipc_cycles || !sample->ipc_instructions)
        return 0;

    uint64_t hundredths = sample->ipc_instructions * 100 / sample->ipc_cycles;
    text_printf(output, " \t IPC: %" PRIu64 ".%02u (%" PRIu64 "/%" PRIu64 ") ", hundredths / 100,
                (unsigned)(hundredths % 100), sample->ipc_instructions, sample->ipc_cycles);
    return 0;
}

void print_trace_error(const struct record *record, struct text *output)
{
    struct trace_error_record error = {0};
    size_t time_size = sizeof(error.time);

    /* The first version has its message where the time is now. */
    memcpy(&error, record, MIN(record->size, sizeof(error) - 1));
    if (!error.version)
        memmove(error.message, (char *)&error + offsetof(struct trace_error_record, time),
                sizeof(error.message) - time_size);

    text_printf(output, " %s error type %u",
                error.error_type == 1 ? "instruction trace" : "unknown AUX", error.error_type);
    if (error.version && error.time)
        text_printf(output, " time %" PRIu64 ".%09" PRIu64, error.time / NS_PER_SECOND,
                    error.time % NS_PER_SECOND);
    else
        text_add(output, " time 0");
    text_printf(output, " cpu %d pid %d tid %d ip %#" PRIx64 " code %u: ", error.cpu, error.pid,
                error.tid, error.ip, error.code);
    text_add_name(output, error.message);
    text_add_char(output, '\n');
}
