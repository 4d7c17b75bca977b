/*
 * The start of a line changes little while the thread and the second stay the same. So it is
 * rendered once, and each copy gets its own fraction of the second and its own period.
 */
#include "base/clock.h"
#include "views/script/fields.h"

enum {
    SLOT_COUNT = 1 << 10,
    TEXT_LIMIT = 1 << 18,
    PERIOD_WIDTH = 10,
};

/* The least period that is wider than its column. */
#define WIDE_PERIOD UINT64_C(10000000000)

struct heading {
    const struct thread_label *thread; /* NULL in a free slot */
    uint64_t ids;
    uint64_t origin;
    uint64_t second; /* its start, in nanoseconds */
    uint64_t period;
    struct rendered piece;
    uint32_t fraction_at; /* in the piece; 0 if the field is not shown */
    uint32_t period_end;
};

void headings_clear(struct script_worker *worker)
{
    if (worker->headings)
        memset(worker->headings, 0, SLOT_COUNT * sizeof(*worker->headings));
    worker->heading_texts.text.size = 0;
}

static inline uint64_t ids_of(const struct sample *sample)
{
    return (uint64_t)(uint32_t)sample->tid << 32 | (uint32_t)sample->pid;
}

static inline uint64_t origin_of(const struct line *line)
{
    const struct sample *sample = &line->delivery->sample;

    return (uint64_t)(uint32_t)sample->cpu << 32 | sample->event->index << 3 |
           (sample->misc & line->plan->shown_modes);
}

static int render(const struct line *line, struct script_worker *worker, struct heading *heading)
{
    const struct sample *sample = &line->delivery->sample;
    struct text *text = &worker->heading_texts.text;
    struct line aside = *line;

    if (text->size > TEXT_LIMIT)
        headings_clear(worker);

    size_t start = text->size;
    struct heading made = {line->delivery->thread->label, ids_of(sample), origin_of(line),
                           sample->time - sample->time % NS_PER_SECOND, sample->period};
    aside.output = text;
    for (size_t i = 0; i < line->plan->heading_count; i++) {
        field_printer *print = line->plan->printers[i];
        TRY(print(&aside));

        uint32_t size = (uint32_t)(text->size - start);
        if (print == print_time)
            made.fraction_at = size - strlen(": ") - (line->plan->options->nanoseconds ? 9 : 6);
        if (print == print_period)
            made.period_end = size - strlen(" ");
    }
    TRY(rendered_finish(&worker->heading_texts, &made.piece, start));
    *heading = made;
    return 0;
}

int heading_print(const struct line *line)
{
    const struct sample *sample = &line->delivery->sample;
    const struct line_plan *plan = line->plan;
    struct script_worker *worker = line->worker;

    if (UNLIKELY(!plan->copies_headings || sample->period >= WIDE_PERIOD))
        return print_fields(line, plan->printers, plan->printers + plan->heading_count);
    if (UNLIKELY(!worker->headings))
        worker->headings = TRY_MEMORY(mem_aligned(SLOT_COUNT, sizeof(struct heading)));

    uint64_t ids = ids_of(sample);
    uint64_t origin = origin_of(line);
    struct heading *heading = &worker->headings[hash_mix(ids, origin << 12) % SLOT_COUNT];
    if (UNLIKELY(heading->thread != line->delivery->thread->label || heading->ids != ids ||
                 heading->origin != origin || sample->time < heading->second ||
                 sample->time - heading->second >= NS_PER_SECOND))
        TRY(render(line, worker, heading));

    uint32_t fraction = (uint32_t)(sample->time - heading->second);
    char *copy = rendered_copy(&worker->heading_texts, &heading->piece, line->output);
    if (UNLIKELY(!copy))
        return out_of_memory();
    if (heading->fraction_at && UNLIKELY(plan->options->nanoseconds))
        put_digits(copy + heading->fraction_at, fraction, 9);
    else if (heading->fraction_at)
        put_six_digits(copy + heading->fraction_at, fraction / NS_PER_US);
    if (heading->period != sample->period && heading->period_end) {
        unsigned length = decimal_length(sample->period);
        memset(copy + heading->period_end - PERIOD_WIDTH, ' ', PERIOD_WIDTH);
        put_digits(copy + heading->period_end - length, sample->period, length);
    }
    return 0;
}
