/* Finds the events that a definition's operands stand for, in each cgroup and kind of core. */
#include "stat/metrics/metrics.h"

#include "format/event.h"
#include "format/hybrid.h"
#include "kernel/event_modifiers.h"

#include <stdio.h>
#include <strings.h>

/* Of PMU/BODY/MODIFIERS or BODY:MODIFIERS. */
struct event_name_parts {
    char pmu[EVENT_NAME_ROOM];
    char body[EVENT_NAME_ROOM];
    const char *modifiers;
};

static void split_name(const char *name, struct event_name_parts *parts)
{
    const char *first = strchr(name, '/'), *last = strrchr(name, '/'), *colon = strrchr(name, ':');
    const char *start = name, *end = strchr(name, '\0'), *given = strstr(name, "name=");

    if (first != last) {
        start = first + 1;
        end = last;
    } else if (colon && looks_like_modifiers(colon + 1)) {
        end = colon;
    }
    parts->modifiers = end + !!*end;
    snprintf(parts->pmu, sizeof(parts->pmu), "%.*s", (int)MAX(start - name - 1, 0), name);
    if (given && given < end) {
        start = given + strlen("name=");
        end = start + strcspn(start, ",/");
    }
    snprintf(parts->body, sizeof(parts->body), "%.*s", (int)(end - start), start);
}

static bool are_synonyms(const char *a, const char *b)
{
    struct event_spec x = {0}, y = {0};

    if (!strcasecmp(a, b))
        return true;
    if (!generic_event_find(a, &x) || !generic_event_find(b, &y) || x.tool || y.tool)
        return false;
    return (x.attr.type == y.attr.type && x.attr.config == y.attr.config) ||
           (attr_is_clock(&x.attr) && attr_is_clock(&y.attr));
}

bool metric_event_fits(const struct event_spec *spec, const char *name)
{
    struct event_name_parts has, wants;

    split_name(spec->name, &has);
    split_name(name, &wants);
    /* A processor that lacks its small cores does not name the large ones. */
    bool may_omit_pmu = !starts_with(wants.pmu, "cpu_") || !strcmp(wants.pmu, "cpu_core");
    return are_synonyms(has.body, wants.body) &&
           (*has.pmu ? strstr(has.pmu, wants.pmu) != NULL : may_omit_pmu) &&
           (!*wants.modifiers || !strcmp(has.modifiers, wants.modifiers));
}

struct metric_binder {
    struct metrics *metrics;
    struct counts *counts;
    const struct stat_event *model; /* has the cgroup */
    uint32_t core_type;             /* 0 for all */
};

static const struct stat_event *event_of(const struct counts *counts,
                                         const struct metric_input *input)
{
    return &counts->events.items[input->event];
}

static bool has_own_modifiers(const struct metric_operand *operand)
{
    struct event_name_parts parts;

    split_name(operand->name, &parts);
    return *parts.modifiers;
}

/* One that was counted twice is taken once, and cycles:u does not go with instructions:k. */
static bool goes_with(const struct metric_binder *binder, const struct metric *metric,
                      uint32_t operand, const struct event_spec *spec)
{
    const struct metric_operand *operands =
        binder->metrics->definitions.items[metric->definition].operands.items;

    vec_each(input, &metric->inputs) {
        const struct event_spec *other = event_of(binder->counts, input)->spec;
        bool are_alike = other->attr.exclude_user == spec->attr.exclude_user &&
                         other->attr.exclude_kernel == spec->attr.exclude_kernel;

        if (input->operand == operand && other->attr.type == spec->attr.type &&
            other->core_type == spec->core_type)
            return false;
        if (!are_alike && spec_is_of_core(spec) && spec_is_of_core(other) &&
            !has_own_modifiers(&operands[operand]) && !has_own_modifiers(&operands[input->operand]))
            return false;
    }
    return true;
}

static bool stands_for(const struct metric_binder *binder, const struct metric *metric,
                       uint32_t index, const struct stat_event *event)
{
    const struct metric_operand *operand =
        &binder->metrics->definitions.items[metric->definition].operands.items[index];
    const struct event_spec *spec = event->spec;

    if (spec->is_stand_in || !stat_events_share_cgroup(event, binder->model) ||
        (binder->core_type && spec->core_type && spec->core_type != binder->core_type))
        return false;
    if (!binder->metrics->matches_names) /* a leader that was added shares its position */
        return spec->position == operand->position && !spec->only_counts;
    return event->readings.count && metric_event_fits(spec, operand->name) &&
           goes_with(binder, metric, index, spec);
}

/* Returns whether it has all that it needs. */
static int find_inputs(const struct metric_binder *binder, struct metric *metric)
{
    const struct metric_definition *definition =
        &binder->metrics->definitions.items[metric->definition];
    const struct counts *counts = binder->counts;

    for (uint32_t index = 0; index < definition->operands.count; index++) {
        const struct metric_operand *operand = &definition->operands.items[index];
        size_t before = metric->inputs.count;

        for (uint32_t event = 0; operand->is_wanted && event < counts->events.count; event++) {
            if (stands_for(binder, metric, index, &counts->events.items[event]))
                TRY(vec_push(&metric->inputs, (struct metric_input){index, event}));
        }
        if (metric->inputs.count == before && operand->is_needed && !operand->is_elapsed_time)
            return false;
    }
    return true;
}

/* A member that did not fit its weak group leads those that follow it. */
static const struct stat_event *leader_of(const struct stat_event *event)
{
    while (event->spec->is_member && !(event->readings.count && event->readings.items->leads))
        event--;
    return event;
}

/* Its host is the event with the fewest metrics so far; a time comes last. */
static void describe_instance(const struct metric_binder *binder, struct metric *metric)
{
    const struct metric_operand *operands =
        binder->metrics->definitions.items[metric->definition].operands.items;
    const struct stat_event *leader = NULL;
    size_t lowest = SIZE_MAX;

    metric->is_one_group = true;
    vec_each(input, &metric->inputs) {
        const struct stat_event *event = event_of(binder->counts, input);
        bool is_needed = operands[input->operand].is_needed;
        bool is_first = input == metric->inputs.items || input[-1].operand != input->operand;
        size_t rank = event->metrics.count + (is_needed && !event->spec->tool ? 0 : UINT32_MAX);

        if (is_first && rank < lowest) {
            lowest = rank;
            metric->host = input->event;
        }
        if (is_needed) {
            leader = leader ?: leader_of(event);
            metric->is_one_group &= leader == leader_of(event);
        }
    }
}

/* Kinds of core have metrics of the same names, so a title tells which. */
static int find_column(struct metrics *metrics, struct metric *metric)
{
    const char *label = metrics->definitions.items[metric->definition].label;
    AUTO_FREE char *title =
        TRY_MEMORY(metric->kind ? mem_printf("%s [%s]", label, metric->kind) : mem_strdup(label));
    uint64_t key = hash_bytes(title, strlen(title));

    metric->column = (uint32_t)map_get(&metrics->columns_by_hash, key) - 1;
    if (metric->column != UINT32_MAX && !strcmp(metrics->columns.items[metric->column], title))
        return 0;
    metric->column = (uint32_t)metrics->columns.count;
    TRY(map_put(&metrics->columns_by_hash, key, metrics->columns.count + 1));
    return vec_push(&metrics->columns, TRY_MEMORY(arena_strdup(&metrics->strings, title)));
}

int metrics_add_instance(struct metrics *metrics, struct counts *counts, struct metric *metric)
{
    TRY(find_column(metrics, metric));
    TRY(vec_reserve(&metrics->instances, 1));
    TRY(vec_push(&counts->events.items[metric->host].metrics, (uint32_t)metrics->instances.count));
    counts->events.items[metric->host].serves_metric = true;
    vec_each(input, &metric->inputs)
        counts->events.items[input->event].serves_metric = true;
    metrics->instances.items[metrics->instances.count++] = *metric;
    *metric = (struct metric){0};
    return 0;
}

/* Returns whether it has made one. An instance for a kind of core needs an event of that kind. */
static int bind(const struct metric_binder *binder, uint32_t definition)
{
    uint32_t host = (uint32_t)(binder->model - binder->counts->events.items); /* for a constant */
    CLEANUP(metric_release) struct metric metric = {definition, host};
    int is_complete = find_inputs(binder, &metric);

    TRY(is_complete);
    vec_each(input, &metric.inputs) {
        const struct event_spec *spec = event_of(binder->counts, input)->spec;

        if (spec->core_type && (binder->core_type || !metric.kind))
            metric.kind = spec->pmu;
        else if (spec->core_type && strcmp(metric.kind, spec->pmu) != 0)
            metric.kind = "";
    }
    if (!is_complete || (binder->core_type && !metric.kind))
        return false;
    if (metric.kind && !*metric.kind)
        metric.kind = NULL;
    describe_instance(binder, &metric);
    return metrics_add_instance(binder->metrics, binder->counts, &metric) ?: true;
}

typedef VEC(uint32_t) core_types;

static int bind_in_cgroup(struct metric_binder *binder, const core_types *kinds)
{
    for (uint32_t definition = 0; definition < binder->metrics->definitions.count; definition++) {
        bool is_bound = false;

        vec_each(kind, kinds) {
            binder->core_type = *kind;
            int result = bind(binder, definition);
            TRY(result);
            is_bound |= result;
        }
        binder->core_type = 0;
        if (!is_bound)
            TRY(bind(binder, definition));
    }
    return 0;
}

/* NULL if it has none that the kernel refused. */
static const struct stat_event *find_unsupported(const struct metrics *metrics,
                                                 const struct counts *counts,
                                                 const struct metric *metric)
{
    const struct metric_definition *definition = &metrics->definitions.items[metric->definition];

    vec_each(input, &metric->inputs) {
        if (definition->operands.items[input->operand].is_needed &&
            !event_of(counts, input)->readings.count)
            return event_of(counts, input);
    }
    return NULL;
}

/* So that no command is run for nothing. */
static int check_support(const struct metrics *metrics, const struct counts *counts)
{
    const struct stat_event *lacking = NULL;

    vec_each(metric, &metrics->instances) {
        if (!(lacking = find_unsupported(metrics, counts, metric)))
            return 0;
    }
    if (lacking)
        return failure(EOPNOTSUPP,
                       "no metric can be counted, since events such as '%s' are not supported%s",
                       lacking->spec->name,
                       lacking->spec->is_uncore ? "; try -a" : "; 'perk doctor' says what is");
    if (metrics->definitions.count)
        return failure(ENODATA, "no metric has counts of all its events");
    return 0;
}

int metrics_bind(struct metrics *metrics, struct counts *counts, bool merges_kinds)
{
    AUTO_VEC core_types kinds = {0};
    CLEANUP(map_release) struct map seen_kinds = {0};
    CLEANUP(map_release) struct map seen_cgroups = {0};

    vec_each(event, &counts->events) {
        uint32_t kind = merges_kinds ? 0 : event->spec->core_type;

        if (kind && !map_get(&seen_kinds, kind)) {
            TRY(map_put(&seen_kinds, kind, true));
            TRY(vec_push(&kinds, kind));
        }
    }
    vec_each(event, &counts->events) {
        const char *cgroup = event->cgroup ?: "";
        uint64_t key = hash_bytes(cgroup, strlen(cgroup));

        if (map_get(&seen_cgroups, key))
            continue;
        TRY(map_put(&seen_cgroups, key, true));
        TRY(bind_in_cgroup(&(struct metric_binder){metrics, counts, event}, &kinds));
    }
    return check_support(metrics, counts);
}
