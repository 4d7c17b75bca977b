#include "stat/printer.h"

#include "format/hybrid.h"

#include <math.h>

/* What the event is called together with its twins. */
static const char *merged_name(const struct event_spec *spec, char room[EVENT_NAME_ROOM])
{
    if (spec->core_type)
        return event_name_without_pmu(spec->name, spec->pmu, room);
    /* A name= term takes the place of the one that starts with the PMU. */
    return spec->written_name && starts_with(spec->name, spec->pmu) ? spec->written_name
                                                                    : spec->name;
}

/* An event exists once in each memory controller, or on each kind of core. */
static bool are_twins(const struct stat_event *a, const struct stat_event *b)
{
    const struct event_spec *x = a->spec, *y = b->spec;
    char rooms[2][EVENT_NAME_ROOM];
    bool are_apart = y->core_type ? a->kinds && !(a->kinds & b->kinds) && a->readings.count
                                  : x->is_uncore && x->position == y->position;

    /* Only its own twins may be in a sum that a metric reads. */
    if ((a->serves_metric || b->serves_metric) && x->position != y->position)
        return false;
    return are_apart && !strcmp(merged_name(x, rooms[0]), merged_name(y, rooms[1])) &&
           stat_events_share_cgroup(a, b);
}

/* A kind that lacks the event keeps its line, so that no part passes for the whole. */
static size_t find_owner(struct counts *counts, const struct stat_style *style, size_t index)
{
    struct stat_event *event = &counts->events.items[index];
    const struct event_spec *spec = event->spec;
    bool merges = spec->core_type
                      ? style->hybrid_merge && event->readings.count && !spec->is_stand_in
                      : spec->is_uncore && !style->no_merge;

    event->kinds = spec->core_type ? UINT64_C(1) << spec->core_type % 63 : 0;
    for (struct stat_event *other = counts->events.items; other < event && merges; other++) {
        if (are_twins(other, event)) {
            other->kinds |= event->kinds;
            event->kinds = spec->core_type ? UINT64_MAX : 0;
            return (size_t)(other - counts->events.items);
        }
    }
    return index;
}

static int prepare(struct printer *printer, struct counts *counts)
{
    struct sheet *sheet = &printer->sheet;
    const struct stat_style *style = sheet->style;
    size_t unit_width = strlen("unit");

    if (printer->layout)
        return 0;
    printer->layout = style->json ? &json_layout : style->separator ? &csv_layout : &text_layout;
    printer->totals.split = style->split;
    printer->totals.no_scale = printer->whole.no_scale = style->no_scale;
    vec_each(event, &counts->events) {
        unit_width = MAX(unit_width, strlen(display_unit(event->spec)));
        sheet->has_cgroups |= event->cgroup != NULL;
        event->owner = find_owner(counts, style, (size_t)(event - counts->events.items));
    }
    for (size_t i = 0; i < counts->events.count; i++)
        TRY(figures_plan(counts, i));
    sheet->unit_width = (unsigned)unit_width;
    sheet->columns = printer->metrics->columns.items;
    sheet->column_count = printer->metrics->columns.count;
    return vec_reserve(&printer->figures, MAX(printer->metrics->instances.count, 2));
}

static struct figure metric_figure(struct printer *printer, const struct counts *counts,
                                   const struct metric *metric, const struct bucket *bucket)
{
    struct metrics *metrics = printer->metrics;
    const struct metric_definition *definition = &metrics->definitions.items[metric->definition];
    struct metric_value result = metric_evaluate(metrics, metric, counts, &printer->totals, bucket);

    printer->has_estimate |= result.is_estimate;
    return (struct figure){
        .unit = definition->label,
        .value = result.value,
        .decimals = definition->decimals,
        .is_metric = true,
        .is_estimate = result.is_estimate,
        .rating = isnan(result.threshold) ? RATING_NONE
                  : result.threshold == 0 ? RATING_GOOD
                                          : RATING_BAD,
    };
}

/* Returns how many it has put in the printer's `figures`. */
static size_t derive_figures(struct printer *printer, const struct counts *counts, size_t index,
                             const struct bucket *bucket)
{
    struct stat_event *event = &counts->events.items[index];
    const struct count_cell *cell = &bucket->cells[index];
    struct figure *figures = printer->figures.items;

    figures[0] = (struct figure){0};
    if (!event->serves_metric && !count_cell_absence(cell, event))
        return figures_derive(event, bucket, cell, printer->totals.elapsed.mean, figures);
    for (size_t i = 0; i < event->metrics.count; i++)
        figures[i] = metric_figure(
            printer, counts, &printer->metrics->instances.items[event->metrics.items[i]], bucket);
    return MAX(event->metrics.count, 1);
}

static void note_starvation(struct printer *printer, const struct stat_event *event,
                            const struct count_cell *cell)
{
    printer->has_starved_event |= !cell->values.count && cell->possible > cell->enabled / 100 &&
                                  event->spec->attr.type != PERF_TYPE_SOFTWARE && !event->cgroup;
}

static bool is_shown(const struct printer *printer, const struct stat_event *event,
                     const struct count_cell *cell)
{
    if (printer->hides_idle_threads)
        return cell->values.mean > 0;
    return cell->places || cell->values.count || !event->readings.count;
}

static int print_row(struct printer *printer, const struct counts *counts, size_t index,
                     const struct bucket *bucket)
{
    const struct stat_event *event = &counts->events.items[index];
    const struct event_spec *spec = event->spec;
    const struct count_cell *cell = &bucket->cells[index];

    if (event->owner != index || spec->is_stand_in || !is_shown(printer, event, cell))
        return 0;

    char core[BUCKET_LABEL_SIZE];
    bool is_for_core = printer->totals.split == SPLIT_CPU && stat_event_is_per_core(event) &&
                       !printer->sheet.style->shows_siblings;
    if (is_for_core && !totals_describe_core(&printer->totals, bucket, core))
        return 0;

    AUTO_FREE char *name_with_pmu = NULL;
    if (printer->sheet.style->no_merge && spec->is_uncore && !strstr(spec->name, spec->pmu))
        name_with_pmu = TRY_MEMORY(mem_printf("%s [%s]", spec->name, spec->pmu));

    char room[EVENT_NAME_ROOM];
    bool is_merged = __builtin_popcountll(event->kinds) > 1 ||
                     (spec->is_uncore && !printer->sheet.style->no_merge);
    const char *name = is_merged ? merged_name(spec, room) : spec->name;
    double scale = display_scale(spec);
    uint64_t enabled = is_merged ? cell->possible : cell->enabled;
    bool is_partial = cell->running < enabled;
    struct row row = {
        .bucket = bucket,
        .core = is_for_core ? core : NULL,
        .cpu_count = MAX(cell->places, 1),
        .absence = count_cell_absence(cell, event),
        .value = cell->values.mean * scale,
        .decimals = scale == floor(scale) ? 0 : 2,
        .unit = display_unit(spec),
        .name = name_with_pmu ?: name,
        .cgroup = printer->sheet.has_cgroups ? event->cgroup ?: "" : NULL,
        .spread = series_spread(&cell->values),
        .running = cell->running / printer->totals.elapsed.count,
        .is_partial = is_partial,
        .running_percent = is_partial ? 100 * (double)cell->running / (double)enabled : 100,
        .figures = printer->figures.items,
        .figure_count = derive_figures(printer, counts, index, bucket),
    };
    note_starvation(printer, event, cell);
    printer->layout->row(&printer->out, &printer->sheet, &row);
    return sink_flush_if_large(printer->sink, &printer->out);
}

/* One line for the instances of a cgroup, which follow each other. Moves `next` past them. */
static int print_metric_row(struct printer *printer, const struct counts *counts,
                            const struct bucket *bucket, size_t *next)
{
    const struct metrics *metrics = printer->metrics;
    const struct stat_event *events = counts->events.items;
    const struct stat_event *first = &events[metrics->instances.items[*next].host];
    struct figure *figures = printer->figures.items;
    struct row row = {bucket, .cpu_count = 1, .figures = figures,
                      .figure_count = metrics->columns.count,
                      .cgroup = printer->sheet.has_cgroups ? first->cgroup ?: "" : NULL};
    bool has_place = false;

    for (size_t i = 0; i < row.figure_count; i++)
        figures[i] = (struct figure){.value = NAN};
    for (; *next < metrics->instances.count; ++*next) {
        const struct metric *metric = &metrics->instances.items[*next];
        const struct stat_event *host = &events[metric->host];
        const struct count_cell *cell = &bucket->cells[host->owner];

        if (!stat_events_share_cgroup(host, first))
            break;
        figures[metric->column] = metric_figure(printer, counts, metric, bucket);
        has_place |= is_shown(printer, host, cell);
        row.cpu_count = MAX(row.cpu_count, cell->places);
        note_starvation(printer, host, cell);
    }
    if (has_place)
        printer->layout->metric_row(&printer->out, &printer->sheet, &row);
    return sink_flush_if_large(printer->sink, &printer->out);
}

static int compare_busiest_first(const void *a, const void *b, void *event)
{
    const struct bucket *x = *(struct bucket *const *)a, *y = *(struct bucket *const *)b;
    size_t index = *(const size_t *)event;

    return COMPARE(y->cells[index].values.mean, x->cells[index].values.mean)
               ?: COMPARE(x->key, y->key);
}

static int print_rows(struct printer *printer, const struct counts *counts)
{
    struct totals *totals = &printer->totals;
    size_t event_count = counts->events.count;

    if (printer->sheet.style->metric_only) {
        vec_each(bucket, &totals->buckets)
            for (size_t next = 0; next < printer->metrics->instances.count;)
                TRY(print_metric_row(printer, counts, *bucket, &next));
        return 0;
    }
    if (split_needs_topology(totals->split)) {
        vec_each(bucket, &totals->buckets)
            for (size_t event = 0; event < event_count; event++)
                TRY(print_row(printer, counts, event, *bucket));
        return 0;
    }
    for (size_t event = 0; event < event_count; event++) {
        if (totals->split == SPLIT_THREAD)
            qsort_r(totals->buckets.items, totals->buckets.count, sizeof(struct bucket *),
                    compare_busiest_first, &event);
        vec_each(bucket, &totals->buckets)
            TRY(print_row(printer, counts, event, *bucket));
    }
    return 0;
}

static int print_totals(struct printer *printer, const struct counts *counts)
{
    const struct stat_layout *layout = printer->layout;
    struct sheet *sheet = &printer->sheet;

    sheet->elapsed = &printer->totals.elapsed;
    sheet->run_times = printer->run_times.items;
    if (printer->sink) {
        if (layout->heading)
            layout->heading(&printer->out, sheet);
        TRY(print_rows(printer, counts));
        if (layout->footer)
            layout->footer(&printer->out, sheet);
        TRY(sink_flush(printer->sink, &printer->out));
    }
    totals_clear(&printer->totals);
    vec_release(&printer->run_times);
    return 0;
}

int printer_print_interval(struct printer *printer, struct counts *counts, uint64_t time)
{
    struct sheet *sheet = &printer->sheet;

    TRY(prepare(printer, counts));
    TRY(totals_add(&printer->totals, counts, true, time - MIN(sheet->time, time)));
    sheet->is_interval = true;
    sheet->time = time;
    TRY(print_totals(printer, counts));
    sheet->intervals++;
    return 0;
}

int printer_add_run(struct printer *printer, struct counts *counts, uint64_t elapsed)
{
    TRY(prepare(printer, counts));
    if (printer->sheet.style->lists_runs)
        TRY(vec_push(&printer->run_times, elapsed));
    return totals_add(&printer->totals, counts, false, elapsed);
}

int printer_print_runs(struct printer *printer, const struct counts *counts)
{
    printer->sheet.is_interval = false;
    return print_totals(printer, counts);
}

int printer_end_run(struct printer *printer, struct counts *counts, uint64_t elapsed)
{
    if (!printer->metrics->explains_topdown)
        return 0;
    TRY(prepare(printer, counts));
    return totals_add(&printer->whole, counts, false, elapsed);
}

int printer_conclude(struct printer *printer, const struct counts *counts, const char *target)
{
    struct text *out = &printer->out;

    if (!printer->sink || printer->layout != &text_layout)
        return 0;
    if (printer->has_estimate)
        text_add(out, " ~ marks an estimate, from events that were counted at different times.\n");
    if (printer->whole.buckets.count)
        topdown_explain(printer->metrics, counts, &printer->whole, target, out);
    return out->size || out->failed ? sink_flush(printer->sink, out) : 0;
}

void printer_warn(const struct printer *printer, const char *message)
{
    AUTO_TEXT struct text out = {0};

    if (printer->sheet.style->json) {
        text_add(&out, "{\"warning\" : \"");
        size_t start = out.size;
        text_add(&out, message);
        text_escape_for_json(&out, start);
        text_add(&out, "\"}\n");
    } else {
        text_printf(&out, "# %s\n", message);
    }
    if (printer->sink)
        (void)!sink_flush(printer->sink, &out);
}

void printer_release(struct printer *printer)
{
    totals_clear(&printer->totals);
    totals_clear(&printer->whole);
    vec_release(&printer->totals.positions);
    vec_release(&printer->figures);
    text_release(&printer->out);
    vec_release(&printer->run_times);
}
