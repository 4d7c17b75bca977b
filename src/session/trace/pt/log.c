/* --itrace=d: each packet, what the decoder made of it, and the records that came between. */
#include "base/clock.h"
#include "format/attribution.h"
#include "format/record_text.h"
#include "session/session_state.h"
#include "session/trace/pt/pt_trace.h"

#include <fcntl.h>
#include <inttypes.h>

#define LOG_PATH "intel_pt.log"

enum {
    BYTES_BEFORE_ERROR = 16384
};

/* Each takes the event's ip, and then its value. */
static const char *const formats[] = {
    [FLOW_BRANCH] = "branch from %#" PRIx64 " to %#" PRIx64,
    [FLOW_ADVANCE] = "ran up to %#" PRIx64,
    [FLOW_CLOCK] = "at %#" PRIx64 " the clock says %#" PRIx64,
    [FLOW_TIME] = "from %#" PRIx64 " on the time is %#" PRIx64,
    [FLOW_ERROR] = "ERROR at %#" PRIx64 ": code %" PRIu64,
    [FLOW_PSB] = "at %#" PRIx64 " a PSB, at offset %#" PRIx64,
    [FLOW_TRANSACTION] = "at %#" PRIx64 " a transaction begins or ends",
    [FLOW_PTWRITE... FLOW_PEBS] = "at %#" PRIx64 " an event with %#" PRIx64,
    [FLOW_SYNC] = "found the flow at %#" PRIx64 "; has code: %" PRIu64,
    [FLOW_HOP] = "hop from %#" PRIx64 " to %#" PRIx64,
    [FLOW_CYCLES] = "at %#" PRIx64 " after %" PRIu64 " more cycles",
    [FLOW_MODE] = "from %#" PRIx64 " on the code has %" PRIu64 " bits",
};

int pt_log_open(struct pt_log *log, const struct aux_trace *trace)
{
    log->fd = -1;
    log->trace = trace;
    if (trace->options.logs_to_output)
        return trace->options.output
                   ? 0
                   : failure(ENOTSUP, "--itrace=d+o needs a command's standard output");
    log->fd = open(LOG_PATH, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return log->fd < 0 ? failure_errno("cannot create " LOG_PATH) : 0;
}

void pt_log_release(struct pt_log *log)
{
    if (log->trace)
        close_variable(&log->fd);
    text_release(&log->text);
}

static int write_out(struct pt_log *log)
{
    struct feed *feed = log->trace->feed;

    TRY(text_status(&log->text));
    if (!log->text.size)
        return 0;
    if (log->fd < 0) {
        TRY(dispatcher_drain(&feed->dispatcher)); /* the view writes there too */
        return sink_flush(log->trace->options.output, &log->text);
    }
    TRY(file_write_all(log->fd, log->text.bytes, log->text.size, LOG_PATH));
    log->text.size = 0;
    return 0;
}

static void keep_last_lines(struct text *text)
{
    if (text->size <= BYTES_BEFORE_ERROR)
        return;

    const char *end = text->bytes + text->size;
    const char *start =
        (char *)memchr(end - BYTES_BEFORE_ERROR, '\n', BYTES_BEFORE_ERROR) ?: end - 1;
    text->size = (size_t)(end - ++start);
    memmove(text->bytes, start, text->size);
}

static int end_entry(struct pt_log *log)
{
    if (!log->trace->options.logs_only_errors)
        return write_out(log);
    if (log->text.size > 2 * (size_t)BYTES_BEFORE_ERROR)
        keep_last_lines(&log->text);
    return text_status(&log->text);
}

static void describe(struct text *text, const struct flow_event *event)
{
    if (event->kind == FLOW_PACKETS) {
        pt_describe_packets(text, (const uint8_t *)(uintptr_t)event->ip, event->flags, event->value,
                            event->length);
    } else if (event->kind == FLOW_CONTEXT) {
        const struct thread_label *label = code_context_thread(event->value)->label;
        text_printf(text, "   the code is that of thread %d/%d\n", label->pid, label->tid);
    } else if (event->kind < COUNT_OF(formats) && formats[event->kind]) {
        text_add(text, "   ");
        if (event->instructions)
            text_printf(text, "%u instructions, then ", event->instructions);
        text_printf(text, formats[event->kind], event->ip, event->value);
        text_add_char(text, '\n');
    }
}

static bool is_error(const struct flow_event *event)
{
    return event->kind == FLOW_ERROR || (event->kind == FLOW_SYNC && !event->value);
}

int pt_log_events(struct pt_log *log, const struct aux_queue *queue, const struct flow_event *event,
                  const struct flow_event *end)
{
    if (event != end && queue != log->last_queue) {
        text_printf(&log->text, "queue %u, of CPU %d and thread %d\n", queue->index, queue->cpu,
                    queue->tid);
        log->last_queue = queue;
    }
    for (; event != end; event++) {
        describe(&log->text, event);
        if (log->trace->options.logs_only_errors && is_error(event)) {
            keep_last_lines(&log->text);
            TRY(write_out(log));
        }
    }
    return end_entry(log);
}

int pt_log_record(struct pt_log *log, struct timed_record timed)
{
    const struct itrace_options *options = &log->trace->options;
    const struct selection *selection = log->trace->feed->session->selection;
    uint64_t time = record_time(timed.event, timed.record);

    if (!options->logs_all_records &&
        (options->logs_no_records || (selection && !selection_has_time(selection, time))))
        return 0;
    text_printf(&log->text, "%" PRIu64 ".%09" PRIu64 ": ", time / NS_PER_SECOND,
                time % NS_PER_SECOND);
    if (timed.record->type == PERF_RECORD_SAMPLE)
        text_add(&log->text, "PERF_RECORD_SAMPLE\n");
    else
        record_describe(timed.record, &log->text);
    return end_entry(log);
}
