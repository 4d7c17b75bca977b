#include "views/script/flow_fields.h"

#include "base/clock.h"
#include "format/synthetic.h"
#include "pt/flow.h"
#include "session/resolver.h"

#include <inttypes.h>

enum {
    FLAGS_WIDTH = 24
};

static const char *kind_of_branch(unsigned flags)
{
    switch (flags & ~(unsigned)(BRANCH_IN_TX | BRANCH_TRACE_BEGIN | BRANCH_TRACE_END)) {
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

int print_flags(const struct line *line)
{
    unsigned flags = line->delivery->sample.flow.flags;
    const char *kind = kind_of_branch(flags);
    char *to = text_reserve(line->output, FLAGS_WIDTH);
    if (!to)
        return out_of_memory();

    char *name = (char *)memset(to, ' ', FLAGS_WIDTH) + 2;
    if (flags & (BRANCH_TRACE_BEGIN | BRANCH_TRACE_END))
        name = mempcpy(name, flags & BRANCH_TRACE_BEGIN ? "tr strt " : "tr end  ", 8);
    while (*kind)
        *name++ = *kind++;
    if (flags & BRANCH_IN_TX && flags & BRANCH_TAKEN)
        mempcpy(to + FLAGS_WIDTH - 4, "(x)", 3);
    else if (flags & BRANCH_IN_TX)
        *name = 'x';
    text_advance(line->output, to + FLAGS_WIDTH);
    return 0;
}

int print_address(const struct line *line)
{
    text_add_hex(line->output, line->delivery->sample.addr, 16);
    return 0;
}

int print_branch_target(const struct line *line)
{
    const struct delivery *delivery = line->delivery;
    uint64_t target = delivery->sample.addr;
    unsigned cpumode = target >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    struct frame frame;

    TRY(resolve_frame(delivery, cpumode, target, false, &frame));
    text_add(line->output, " =>");
    return place_print(&line->worker->places.items[line->plan->place_style], &frame, line->output);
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
