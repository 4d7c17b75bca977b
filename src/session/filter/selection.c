#include "session/filter/selection.h"

#include "base/parse.h"
#include "base/suggest.h"
#include "format/feature_text.h"
#include "format/hybrid.h"
#include "machine/resolver.h"

#include <inttypes.h>

enum {
    VERDICT_KNOWN = 1 << 7
};

/* By id: MISMATCH_* bits and VERDICT_KNOWN. Names are compared once for each distinct thing. */
typedef VEC(uint8_t) verdicts;

struct selection_worker {
    _Alignas(CACHE_LINE_SIZE) verdicts threads;
    verdicts locations;
    VEC(struct sample_sum) mismatched; /* by event index */
};

struct chosen_event {
    bool is_chosen;
    bool is_clipped;                  /* a wait, and times are chosen */
    const struct trace_field *weight; /* or NULL */
    uint64_t interval;                /* unless 0, the period of each sample */
};

struct selection {
    struct trace_formats *formats;
    const struct header *header;
    const char *event_name;
    const char *weight_name;
    const struct selection_options *options;
    bool has_switches;
    bool has_checked_switches;
    bool is_switched_off;
    struct field_name weight;
    VEC(struct chosen_event) chosen_events; /* by index */
    struct range_list times;
    struct range_list cpus;
    struct range_list pids;
    struct range_list tids;
    struct range_list levels;
    struct name_list comms;
    struct name_list binaries;
    struct name_list symbols;
    struct range_list addresses; /* among the symbols */
    struct range_list socket_cpus;
    VEC(struct sample_sum) settled; /* by event index; empty until a sweep */
    unsigned worker_count;
    struct selection_worker *workers;
};

DEFINE_AUTO(selection)

static int of_flag(const char *flag, int result)
{
    return result < 0 ? failure_context(result, "%s", flag) : 0;
}

static bool is_recorded(const struct header *header, uint64_t field)
{
    vec_each(event, &header->events)
        if (event_samples(*event, field))
            return true;
    return false;
}

static int parse_weight(struct selection *selection)
{
    TRY(field_name_parse(selection->weight_name, &selection->weight));
    if (field_name_is_star(&selection->weight))
        return failure(EINVAL, "name one field");
    return field_name_check(&selection->weight, selection->formats,
                            "no tracepoint or probe in the recording has that field");
}

static int parse_levels(struct range_list *levels, const char *typed, const struct header *header)
{
    TRY(range_list_parse(levels, typed));
    if (typed && range_list_admits(levels, 0))
        return failure(EINVAL, "levels start at 1");
    return typed ? header_check_switches(header) : 0;
}

static int parse_sockets(struct range_list *cpus, const char *typed, const struct header *header)
{
    const struct cpu_topology topology = header_cpu_topology(header);
    uint64_t socket;

    if (!typed)
        return 0;
    TRY(parse_unsigned(typed, &socket));
    if (topology.ids.overrun || !is_recorded(header, PERF_SAMPLE_CPU))
        return failure(ENODATA, "the samples have no socket; record with --sample-cpu");
    for (uint32_t cpu = 0; cpu < cursor_left(&topology.ids) / (2 * sizeof(uint32_t)); cpu++)
        if ((uint64_t)topology_socket(&topology, (int32_t)cpu) == socket)
            TRY(vec_push(&cpus->ranges, (struct range){cpu, cpu}));
    cpus->is_given = true;
    range_list_finish(cpus);
    return 0;
}

/* Code without a symbol goes by what `report` shows for it, which is its offset. */
static int parse_addresses(struct selection *selection)
{
    uint64_t more = MAX(selection->options->address_range, 1) - 1;

    vec_each(name, &selection->symbols.names) {
        char *end;
        uint64_t first = strtoull(*name, &end, 16);
        if (starts_with(*name, "0x") && !*end)
            TRY(vec_push(&selection->addresses.ranges,
                         (struct range){first, first + MIN(more, ~first)}));
    }
    selection->addresses.is_given = true;
    range_list_finish(&selection->addresses);
    return 0;
}

int selection_new(const struct selection_options *options, struct trace_formats *formats,
                  unsigned workers, struct selection **selection)
{
    const struct header *header = formats->header;

    *selection = NULL;
    if (!selection_is_wanted(options))
        return 0;

    AUTO(selection) struct selection *made = TRY_MEMORY(mem_new(struct selection));
    *made = (struct selection){formats,
                               header,
                               options->event,
                               options->weight,
                               options,
                               .has_switches = options->switch_on || options->switch_off,
                               .is_switched_off = options->switch_on};
    made->workers = TRY_MEMORY(mem_aligned(workers, sizeof(*made->workers)));
    made->worker_count = workers;

    if (options->weight)
        TRY(of_flag("--weigh-by", parse_weight(made)));
    TRY(of_flag("--time", times_parse(&made->times, options->times, header)));
    TRY(of_flag("--cpu", range_list_parse(&made->cpus, options->cpus)));
    TRY(of_flag("--pid", range_list_parse(&made->pids, options->pids)));
    TRY(of_flag("--tid", range_list_parse(&made->tids, options->tids)));
    TRY(of_flag("--parallelism", parse_levels(&made->levels, options->parallelism, header)));
    TRY(of_flag("--comms", name_list_parse(&made->comms, options->comms)));
    TRY(of_flag("--dsos", name_list_parse(&made->binaries, options->binaries)));
    TRY(of_flag("--symbols", name_list_parse(&made->symbols, options->symbols)));
    TRY(of_flag("--socket-filter", parse_sockets(&made->socket_cpus, options->socket, header)));
    TRY(parse_addresses(made));

    if (options->cpus && !is_recorded(header, PERF_SAMPLE_CPU))
        return failure(ENODATA, "--cpu: the samples have no CPU; record with --sample-cpu");
    if (options->times && !is_recorded(header, PERF_SAMPLE_TIME))
        return failure(ENODATA, "--time: the samples have no time; record with -T");
    *selection = TAKE(made);
    return 0;
}

void selection_free(struct selection *selection)
{
    for (unsigned i = 0; i < selection->worker_count; i++) {
        vec_release(&selection->workers[i].threads);
        vec_release(&selection->workers[i].locations);
        vec_release(&selection->workers[i].mismatched);
    }
    free(selection->workers);
    vec_release(&selection->chosen_events);
    vec_release(&selection->settled);
    vec_release(&selection->times.ranges);
    vec_release(&selection->cpus.ranges);
    vec_release(&selection->pids.ranges);
    vec_release(&selection->tids.ranges);
    vec_release(&selection->levels.ranges);
    vec_release(&selection->addresses.ranges);
    vec_release(&selection->socket_cpus.ranges);
    name_list_release(&selection->comms);
    name_list_release(&selection->binaries);
    name_list_release(&selection->symbols);
    free(selection);
}

static enum name_fit fit_of(const struct event *event, const char *typed)
{
    enum name_fit own = event_name_fit(event->name, event->core, typed);
    enum name_fit as_whole = event_name_fit(event->whole->name, NULL, typed);

    return strcmp(event->shown->name, typed) == 0 ? FIT_EXACT : MAX(own, as_whole);
}

static bool is_chosen(const struct selection *selection, const struct event *event)
{
    enum name_fit fit = selection->event_name ? fit_of(event, selection->event_name) : FIT_EXACT;

    if (fit != FIT_LOOSE)
        return fit == FIT_EXACT;
    vec_each(other, &selection->header->events)
        if (strcmp((*other)->name, selection->event_name) == 0 ||
            strcmp((*other)->whole->name, selection->event_name) == 0)
            return false;
    return true;
}

static int choose_weight(const struct selection *selection, const struct event *event,
                         struct chosen_event *chosen)
{
    TRY(field_name_find(&selection->weight, selection->formats, event, &chosen->weight));
    const struct trace_field *field = chosen->weight;

    chosen->is_chosen = field != NULL;
    if (field && (field->is_array || field->type.stars))
        return failure(EINVAL, "%s of %s is %s, not an amount", field->name, event->name,
                       field->kind == FIELD_KIND_TEXT ? "text"
                       : field->is_array              ? "an array"
                                                      : "a pointer");
    return 0;
}

int selection_add_event(struct selection *selection, const struct event *event)
{
    struct chosen_event chosen = {is_chosen(selection, event)};

    chosen.is_clipped = selection->times.is_given && event_wait_kind(event);
    if (event_is_wall_time(event->shown) && !event_wait_kind(event))
        chosen.interval = attr_sample_interval(&event->whole->attr);
    if (chosen.is_chosen && selection->weight_name)
        TRY(of_flag("--weigh-by", choose_weight(selection, event, &chosen)));
    for (unsigned i = 0; i < selection->worker_count; i++)
        TRY(vec_push(&selection->workers[i].mismatched, (struct sample_sum){0}));
    return vec_push(&selection->chosen_events, chosen);
}

int selection_check_event(const struct selection *selection)
{
    struct suggestion suggestion = {.typed = selection->event_name};
    AUTO_TEXT struct text known = {0};

    vec_each(event, &selection->header->events) {
        if (is_chosen(selection, *event))
            return 0;
        suggestion_offer(&suggestion, (*event)->name);
        suggestion_offer(&suggestion, (*event)->whole->name);
        text_printf(&known, "%s%s", known.size ? ", " : "", (*event)->name);
    }
    return failure(ENOENT, "the recording has no event '%s', only %s%s", selection->event_name,
                   text_string(&known), suggestion_hint(&suggestion, ""));
}

static int make_room(verdicts *known, uint32_t id)
{
    while (UNLIKELY(known->count <= id))
        TRY(vec_push(known, 0));
    return 0;
}

static uint8_t judge_thread(const struct selection *selection, const struct thread_label *thread)
{
    bool matches = range_list_admits(&selection->pids, (uint32_t)thread->pid) &&
                   range_list_admits(&selection->tids, (uint32_t)thread->tid) &&
                   (!selection->comms.is_given || name_list_has(&selection->comms, thread->comm));
    return VERDICT_KNOWN | (matches ? 0 : MISMATCH_THREAD);
}

/* Identical functions that the linker folded answer to each of their names. */
static bool has_symbol(const struct name_list *symbols, const struct symbol *symbol)
{
    for (const char *const *name = symbol->folded_names; name && *name; name++)
        if (name_list_has(symbols, *name))
            return true;
    return name_list_has(symbols, symbol->name);
}

static int judge_location(const struct selection *selection, struct location *location,
                          uint8_t *verdict)
{
    const struct binary_spec *binary = binary_spec(location->key.binary);
    const struct symbol *symbol;

    *verdict = VERDICT_KNOWN;
    if (selection->binaries.is_given && !name_list_has(&selection->binaries, binary->short_name) &&
        !name_list_has(&selection->binaries, binary->path)) {
        *verdict |= MISMATCH_BINARY;
    } else if (selection->symbols.is_given) {
        TRY(location_symbol(location, &symbol));
        if (!(symbol && has_symbol(&selection->symbols, symbol)) &&
            !range_list_admits(&selection->addresses, location->key.offset))
            *verdict |= MISMATCH_SYMBOL;
    }
    return 0;
}

int selection_mismatches(struct selection *selection, unsigned worker,
                         const struct delivery *delivery)
{
    struct selection_worker *known = &selection->workers[worker];
    const struct thread_label *thread = delivery->thread->label;
    uint32_t id = intern_id(thread);
    struct frame ip;

    TRY(make_room(&known->threads, id));
    if (UNLIKELY(!known->threads.items[id]))
        known->threads.items[id] = judge_thread(selection, thread);
    if (known->threads.items[id] != VERDICT_KNOWN)
        return MISMATCH_THREAD;
    if (!range_list_admits(&selection->levels, delivery->thread->parallelism))
        return MISMATCH_PARALLELISM;
    if (!range_list_admits(&selection->socket_cpus, (uint32_t)delivery->sample.cpu))
        return MISMATCH_SOCKET;
    if (!selection->binaries.is_given && !selection->symbols.is_given)
        return 0;

    TRY(resolve_frame(delivery, sample_cpumode(&delivery->sample), delivery->sample.ip, false,
                      &ip));
    TRY(make_room(&known->locations, ip.location_id));
    uint8_t *verdict = &known->locations.items[ip.location_id];
    if (UNLIKELY(!*verdict))
        TRY(judge_location(selection, ip.location, verdict));
    return *verdict & ~VERDICT_KNOWN;
}

/* All that the chosen times have of a wait, and where the last of it ends. */
static struct wait_span clip(const struct selection *selection, const struct sample *wait)
{
    struct wait_span chosen = {0};

    vec_each(range, &selection->times.ranges) {
        uint64_t start = MAX(range->first, wait->time - wait->period);
        uint64_t end = MIN(range->last, wait->time);
        if (start < end)
            chosen = (struct wait_span){end, chosen.length + (end - start)};
    }
    return chosen;
}

struct range selection_last_part(const struct selection *selection, struct wait_span wait)
{
    struct range last = {0, wait.end};

    vec_each(range, &selection->times.ranges)
        if (range->first < MIN(range->last, wait.end))
            last = (struct range){range->first, MIN(range->last, wait.end)};
    return (struct range){MAX(last.first, last.last - wait.length), last.last};
}

static bool is_clipped(const struct chosen_event *chosen, const struct sample *sample)
{
    return UNLIKELY(chosen->is_clipped) && wait_is_timed(sample);
}

static uint64_t period_of(const struct selection *selection, const struct chosen_event *chosen,
                          const struct sample *sample)
{
    if (is_clipped(chosen, sample))
        return clip(selection, sample).length;
    if (!chosen->weight)
        return chosen->interval ?: sample->period;
    return trace_field_number(chosen->weight, sample);
}

void selection_weigh(const struct selection *selection, struct sample *sample)
{
    const struct chosen_event *chosen = &selection->chosen_events.items[sample->event->index];
    uint64_t period = period_of(selection, chosen, sample);

    if (is_clipped(chosen, sample))
        sample->time = clip(selection, sample).end;
    sample->period = period;
}

static inline int matches(struct selection *selection, unsigned worker,
                          const struct delivery *delivery)
{
    const struct sample *sample = &delivery->sample;
    const struct chosen_event *chosen = &selection->chosen_events.items[sample->event->index];

    bool is_in_time = is_clipped(chosen, sample)
                          ? clip(selection, sample).length > 0
                          : range_list_admits(&selection->times, sample->time);
    if (!chosen->is_chosen || !is_in_time ||
        !range_list_admits(&selection->cpus, (uint32_t)sample->cpu))
        return 0;

    int mismatches = selection_mismatches(selection, worker, delivery);
    TRY(mismatches);

    uint64_t period = period_of(selection, chosen, sample);
    if (UNLIKELY(chosen->weight && (int64_t)period < 0)) {
        if (mismatches)
            return 0;
        return failure(ERANGE,
                       "--weigh-by: %s of %s is %" PRId64 " in a sample, and a weight cannot be "
                       "negative; record with --filter '%s >= 0'",
                       chosen->weight->name, sample->event->name, (int64_t)period,
                       chosen->weight->name);
    }
    /* Nothing tells which of the waits that are dropped were idle, so none counts for the whole. */
    if (mismatches && !selection->options->hides_idle) {
        struct sample_sum *sum =
            &selection->workers[worker].mismatched.items[sample->event->shown->index];
        sum->samples++;
        sum->period += period;
        sum->weight += MAX(sample_weight(sample), 1);
        sum->branches += sample->branch_count;
        sum->latency += period / delivery->thread->parallelism;
        sum->parallel_samples += delivery->thread->parallelism > 1;
    }
    return !mismatches;
}

static int check_switch(const struct header *header, const char *flag, const char *name)
{
    struct suggestion suggestion = {.typed = name};

    if (!name)
        return 0;
    vec_each(event, &header->events) {
        if (strcmp((*event)->name, name) == 0)
            return 0;
        suggestion_offer(&suggestion, (*event)->name);
    }
    const char *hint = suggestion_hint(&suggestion, "");
    return failure(EINVAL, "%s: the recording has no event '%s'%s", flag, name,
                   *hint ? hint : "; 'perk evlist' lists its events");
}

static int passes_switches(struct selection *selection, const struct event *event)
{
    const struct selection_options *options = selection->options;
    const char *awaited = selection->is_switched_off ? options->switch_on : options->switch_off;

    /* A stream has told of its events only by now. */
    if (!selection->has_checked_switches) {
        TRY(check_switch(selection->header, "--switch-on", options->switch_on));
        TRY(check_switch(selection->header, "--switch-off", options->switch_off));
        selection->has_checked_switches = true;
    }
    if (!awaited || strcmp(awaited, event->name) != 0)
        return !selection->is_switched_off;
    selection->is_switched_off = !selection->is_switched_off;
    return options->shows_switches;
}

int selection_keeps(struct selection *selection, unsigned worker, const struct delivery *delivery)
{
    if (LIKELY(!selection->has_switches))
        return matches(selection, worker, delivery);
    if (selection->options->only_chosen_switch) {
        int is_match = matches(selection, worker, delivery);
        return is_match > 0 ? passes_switches(selection, delivery->sample.event) : is_match;
    }
    int passes = passes_switches(selection, delivery->sample.event);
    return passes > 0 ? matches(selection, worker, delivery) : passes;
}

bool selection_lists_record(const struct selection *selection, const struct delivery *delivery)
{
    int32_t cpu = delivery->sample.cpu;
    return cpu < 0 || range_list_admits(&selection->cpus, (uint32_t)cpu);
}

bool selection_has_time(const struct selection *selection, uint64_t time)
{
    return range_list_admits(&selection->times, time);
}

static const char *sole_name(const struct name_list *list)
{
    return list->names.count == 1 ? list->names.items[0] : NULL;
}

const struct range_list *selection_times(const struct selection *selection)
{
    return &selection->times;
}

struct sole_names selection_sole_names(const struct selection *selection)
{
    return (struct sole_names){sole_name(&selection->comms), sole_name(&selection->binaries),
                               sole_name(&selection->symbols)};
}

static struct sample_sum add_workers_sums(const struct selection *selection, size_t event,
                                          struct sample_sum total)
{
    for (unsigned i = 0; i < selection->worker_count; i++) {
        const struct sample_sum *sum = &selection->workers[i].mismatched.items[event];
        total.samples += sum->samples;
        total.period += sum->period;
        total.weight += sum->weight;
        total.branches += sum->branches;
        total.latency += sum->latency;
        total.parallel_samples += sum->parallel_samples;
    }
    return total;
}

struct sample_sum selection_mismatched(const struct selection *selection, const struct event *event)
{
    return selection->settled.count
               ? selection->settled.items[event->index]
               : add_workers_sums(selection, event->index, (struct sample_sum){0});
}

static struct sample_sum scaled(struct sample_sum sum, double share)
{
    return (struct sample_sum){
        (uint64_t)((double)sum.samples * share), (uint64_t)((double)sum.period * share),
        (uint64_t)((double)sum.weight * share),  (uint64_t)((double)sum.branches * share),
        (uint64_t)((double)sum.latency * share), (uint64_t)((double)sum.parallel_samples * share)};
}

int selection_sweep(struct selection *selection, double kept_share)
{
    while (selection->settled.count < selection->header->events.count)
        TRY(vec_push(&selection->settled, (struct sample_sum){0}));
    for (size_t i = 0; i < selection->chosen_events.count; i++)
        selection->settled.items[i] =
            add_workers_sums(selection, i, scaled(selection->settled.items[i], kept_share));

    for (unsigned i = 0; i < selection->worker_count; i++) {
        struct selection_worker *worker = &selection->workers[i];
        worker->threads.count = worker->locations.count = 0;
        vec_each(sum, &worker->mismatched)
            *sum = (struct sample_sum){0};
    }
    return 0;
}
