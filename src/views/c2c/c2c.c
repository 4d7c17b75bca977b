#include "views/c2c/tables.h"
#include "views/report/plan.h"

#include <sys/sysmacros.h>

#define LEAST_SHOWN_SHARE 0.001

static void c2c_report_release(struct c2c_report *report)
{
    c2c_lines_release(&report->lines);
    vec_release(&report->shown);
    text_release(&report->output);
}

static void sum_up(struct c2c_report *report)
{
    map_each(slot, &report->lines.kinds) {
        const struct c2c_kind *kind = (const void *)(uintptr_t)slot->value;
        for (size_t i = 0; i < C2C_COUNTS; i++)
            report->totals[i] += kind->samples * kind->counts[i];
    }
    vec_each(each, &report->lines.all) {
        const struct c2c_line *line = *each;
        if (!figure_of(line->counts, FIGURE_SNOOPS))
            continue;
        report->shared_lines++;
        for (size_t i = 0; i < C2C_COUNTS_OF_A_LINE; i++)
            report->shared[i] += line->counts[i];
    }
}

/* As in perf: anonymous memory first, then files by inode, or by falling build-id. */
static int compare_files(const struct binary *left, const struct binary *right)
{
    static const struct binary_spec anonymous;
    const struct binary_spec *a = left ? binary_spec(left) : &anonymous;
    const struct binary_spec *b = right ? binary_spec(right) : &anonymous;

    return COMPARE(major(a->identity.device), major(b->identity.device))
               ?: COMPARE(minor(a->identity.device), minor(b->identity.device))
               ?: COMPARE(a->identity.inode, b->identity.inode)
               ?: COMPARE(a->build_id.size, b->build_id.size)
               ?: memcmp(b->build_id.bytes, a->build_id.bytes, a->build_id.size);
}

static int compare_places(const struct memory_place *a, const struct memory_place *b)
{
    int order = COMPARE(a->cpumode, b->cpumode) ?: COMPARE(a->is_unmapped, b->is_unmapped);

    if (!order && !a->is_unmapped)
        order = compare_files(a->binary, b->binary) ?: COMPARE(a->pid, b->pid);
    return order ?: COMPARE(a->position, b->position);
}

static int compare_lines(const void *left, const void *right, void *snoops)
{
    const struct c2c_line *a = *(const struct c2c_line *const *)left;
    const struct c2c_line *b = *(const struct c2c_line *const *)right;
    uint64_t in_a = figure_of(a->counts, *(unsigned *)snoops);
    uint64_t in_b = figure_of(b->counts, *(unsigned *)snoops);

    return COMPARE(in_b, in_a)
               ?: compare_places(&a->place, &b->place) ?: COMPARE(a->number, b->number);
}

static int choose_lines(struct c2c_report *report)
{
    struct c2c_lines *lines = &report->lines;
    uint64_t all_snoops = figure_of(report->shared, lines->snoops);

    vec_each(each, &lines->all) {
        const struct c2c_line *line = *each;
        uint64_t snoops = figure_of(line->counts, lines->snoops);

        if (lines->options->shows_all ||
            (snoops && (double)snoops / (double)all_snoops >= LEAST_SHOWN_SHARE))
            TRY(vec_push(&report->shown, line));
    }
    if (report->shown.count)
        qsort_r(report->shown.items, report->shown.count, sizeof(void *), compare_lines,
                &lines->snoops);
    return 0;
}

int c2c_write(struct session *session, const struct c2c_options *options, const struct sink *sink)
{
    CLEANUP(c2c_report_release) struct c2c_report report = {.sink = sink};
    const char *arch = header_string(session_header(session), FEATURE_ARCH);
    struct c2c_options fitted = *options;

    if (fitted.display == DISPLAY_BY_ARCH)
        fitted.display = starts_with(arch, "aarch64") || starts_with(arch, "arm64") ? DISPLAY_PEER
                                                                                    : DISPLAY_TOTAL;
    TRY(session_choose_itrace(session, "M"));
    TRY(c2c_lines_collect(&report.lines, session, &fitted));
    notify_progress(session_options(session)->notifier, NULL, 0, 0);
    TRY(report_fit(session_header(session),
                   &(struct report_options){.by_memory = true, .graph = options->graph}));

    sum_up(&report);
    c2c_add_statistics(&report);
    if (!fitted.only_stats) {
        TRY(choose_lines(&report));
        TRY(c2c_add_tables(&report));
        TRY(c2c_add_sharing(&report));
    }
    return sink_flush(sink, &report.output);
}
