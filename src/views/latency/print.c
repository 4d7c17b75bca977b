/* A timing as text for people, or as one line of JSON. docs/reference/latency.md has the keys. */
#include "views/latency/latency.h"

#include "views/columns.h"
#include "views/export/json.h"
#include "views/omissions.h"

#include <inttypes.h>

enum {
    BAR_WIDTH = 40,
    COLUMN_WIDTH = 10,
};

static const struct {
    const char *title, *key;
    unsigned thousandths; /* 0 for the least */
} figures[] = {{"min", "min_ns", 0},   {"p50", "p50_ns", 500},    {"p90", "p90_ns", 900},
               {"p99", "p99_ns", 990}, {"p99.9", "p999_ns", 999}, {"max", "max_ns", 1000}};

static uint64_t figure_value(const struct histogram *durations, size_t index)
{
    return index ? histogram_percentile(durations, figures[index].thousandths) : durations->least;
}

/* With three digits or more, right-aligned. */
static void add_duration(struct text *out, uint64_t duration, unsigned width)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    double value = (double)duration;
    size_t unit = 0;

    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    text_add_fixed(out, value, width ? width - (unsigned)strlen(units[unit]) : 0,
                   !unit || value >= 99.95 ? 0
                   : value >= 9.995        ? 1
                                           : 2);
    text_add(out, units[unit]);
}

static void add_fields(const struct timing *timing, const struct timed_call *call,
                       enum call_side side, bool is_json, struct text *out)
{
    const uint8_t *raw = (const uint8_t *)(call->stack + call->depth);
    struct sample sample = {.raw = side == CALL_END ? raw + call->raw_sizes[CALL_BEGIN] : raw,
                            .raw_size = call->raw_sizes[side]};
    const char *separator = is_json ? "" : side == CALL_END ? "  -> " : "  ";

    for (const struct trace_field *next = timing->sides[side]->fields; next && next->name; next++) {
        struct trace_field field = *next;

        if (starts_with(field.name, "__probe_") || strcmp(field.name, "__syscall_nr") == 0)
            continue;
        /* The kernel shows all of a system call in hex, even descriptors and errors. */
        if (field.kind == FIELD_KIND_ADDRESS && !field.type.stars &&
            starts_with(timing->events[side]->name, "syscalls:"))
            field.kind = FIELD_KIND_SIGNED;
        text_add(out, separator);
        separator = is_json ? "," : " ";
        if (is_json) {
            json_add_string(out, field.name);
            text_add_char(out, ':');
            json_add_field(out, &field, &sample);
        } else {
            const char *quote = field.kind == FIELD_KIND_TEXT ? "\"" : "";
            text_printf(out, "%s=%s", field.name, quote);
            trace_field_add(&field, trace_field_value(&field, &sample), out);
            text_add(out, quote);
        }
    }
}

static int add_stack(const struct session *session, const struct timing *timing,
                     const struct timed_call *call, bool is_json, struct text *out)
{
    bool inlines = session_shows_inlines(session, timing->events[CALL_BEGIN]);

    for (uint32_t i = 0; i < call->depth + call->is_cut; i++) {
        struct location *location =
            i < call->depth ? call->stack[i] : session_cut_marker(session).location;
        AUTO_FREE char *unnamed =
            TRY_MEMORY(unnamed_code_label(binary_spec(location->key.binary)->short_name));
        struct location_frames frames;

        TRY(location_expand(location, inlines ? FRAMES_INLINED : FRAMES_SYMBOL, &frames));
        for (uint32_t k = 0; k < frames.count; k++) {
            text_add(out, !is_json ? "\n                " : i || k ? "," : "");
            (is_json ? json_add_name : text_add_name)(out, frames.items[k].function ?: unnamed);
        }
    }
    return 0;
}

static void add_histogram(const struct histogram *durations, struct text *out)
{
    unsigned first = histogram_width(durations->least), last = histogram_width(durations->most);
    uint64_t tallest = 1;

    for (unsigned width = first; width <= last; width++)
        tallest = MAX(tallest, histogram_count_of_width(durations, width));
    text_printf(out, "\n%*s%*s\n", COLUMN_WIDTH, "from", COLUMN_WIDTH, "calls");
    for (unsigned width = first; width <= last; width++) {
        uint64_t count = histogram_count_of_width(durations, width);

        add_duration(out, width ? UINT64_C(1) << (width - 1) : 0, COLUMN_WIDTH);
        text_add_unsigned(out, count, COLUMN_WIDTH);
        text_add(out, count ? "  " : "");
        text_add_repeated(out, '#', (count * BAR_WIDTH + tallest - 1) / tallest);
        text_add_char(out, '\n');
    }
}

static int add_text(const struct session *session, const struct timing *timing, struct text *out)
{
    const struct histogram *durations = &timing->durations;

    text_add_name(out, timing->events[CALL_BEGIN]->name);
    text_printf(out, ": %" PRIu64 " call%s, ", durations->count, durations->count == 1 ? "" : "s");
    add_duration(out, durations->sum, 0);
    text_add(out, " in all\n");
    if (timing->open.lost_ends || timing->open.lost_begins)
        text_printf(out, "not timed: %" PRIu64 " without an end, %" PRIu64 " without a begin\n",
                    timing->open.lost_ends, timing->open.lost_begins);
    if (!durations->count)
        return 0;
    text_add_char(out, '\n');
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        text_printf(out, "%*s", COLUMN_WIDTH, figures[i].title);
    text_printf(out, "%*s\n", COLUMN_WIDTH, "mean");
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        add_duration(out, figure_value(durations, i), COLUMN_WIDTH);
    add_duration(out, durations->sum / durations->count, COLUMN_WIDTH);
    text_add_char(out, '\n');
    add_histogram(durations, out);

    if (timing->slowest.count)
        text_printf(out, "\n%*s\n", COLUMN_WIDTH, "slowest");
    vec_each(each, &timing->slowest) {
        const struct timed_call *call = *each;

        add_duration(out, call->duration, COLUMN_WIDTH);
        text_add(out, "  ");
        text_add_name(out, call->thread->comm);
        text_printf(out, " %d/%d at ", call->thread->pid, call->thread->tid);
        column_add_time(out, call->start, 7);
        add_fields(timing, call, CALL_BEGIN, false, out);
        add_fields(timing, call, CALL_END, false, out);
        TRY(add_stack(session, timing, call, false, out));
        text_add_char(out, '\n');
    }
    return 0;
}

static int add_json(const struct session *session, const struct timing *timing, struct text *out)
{
    const struct histogram *durations = &timing->durations;
    unsigned first = histogram_width(durations->least);

    text_add(out, "{\"event\":");
    json_add_name(out, timing->events[CALL_BEGIN]->name);
    text_add(out, ",\"end\":");
    json_add_name(out, timing->events[CALL_END]->name);
    text_printf(out, ",\"count\":%" PRIu64 ",\"total_ns\":%" PRIu64, durations->count,
                durations->sum);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        text_printf(out, ",\"%s\":%s", figures[i].key, durations->count ? "" : "null");
        if (durations->count)
            text_add_unsigned(out, figure_value(durations, i), 0);
    }
    text_printf(out,
                ",\"without_end\":%" PRIu64 ",\"without_begin\":%" PRIu64
                ",\"lost_events\":%" PRIu64 ",\"histogram\":[",
                timing->open.lost_ends, timing->open.lost_begins, omissions_count_lost(session));
    for (unsigned width = first; durations->count && width <= histogram_width(durations->most);
         width++)
        text_printf(out, "%s{\"from_ns\":%" PRIu64 ",\"count\":%" PRIu64 "}",
                    width > first ? "," : "", width ? UINT64_C(1) << (width - 1) : 0,
                    histogram_count_of_width(durations, width));
    text_add(out, "],\"slowest\":[");
    vec_each(each, &timing->slowest) {
        const struct timed_call *call = *each;

        text_printf(out,
                    "%s{\"duration_ns\":%" PRIu64 ",\"start_ns\":%" PRIu64
                    ",\"pid\":%d,\"tid\":%d,\"comm\":",
                    each > timing->slowest.items ? "," : "", call->duration, call->start,
                    call->thread->pid, call->thread->tid);
        json_add_name(out, call->thread->comm);
        text_add(out, ",\"fields\":{");
        add_fields(timing, call, CALL_BEGIN, true, out);
        text_add(out, "},\"end_fields\":{");
        add_fields(timing, call, CALL_END, true, out);
        text_add(out, "},\"stack\":[");
        TRY(add_stack(session, timing, call, true, out));
        text_add(out, "]}");
    }
    text_add(out, "]}\n");
    return 0;
}

int latency_print(const struct session *session, const struct timing *timing, bool is_json,
                  struct text *out)
{
    return (is_json ? add_json : add_text)(session, timing, out);
}
