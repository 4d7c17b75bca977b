/*
 * A ratio is right only if its parts were counted at the same times, which a group ensures. Each
 * further group makes all take turns, so metrics share one where they can.
 */
#include "stat/metrics/metrics.h"

#include <strings.h>

/* The events of different PMUs cannot be in one group. */
enum event_class {
    CLASS_CORE,
    CLASS_UNCORE,
    CLASS_SLOTS, /* Intel's slots and its parts, which cannot run without a group */
    CLASS_LOOSE, /* it always runs, or its metric wants no group */
};

struct planned_event {
    struct metric_operand *operand;
    enum event_class class;
    uint32_t core_type;
    unsigned excluded_levels;
    bool takes_counter;
};

typedef VEC(struct planned_event) planned_events;

/* An event is in it once for each metric that uses it. */
struct planned_group {
    planned_events events;
    unsigned counters_taken;
};

typedef VEC(struct planned_group) planned_groups;

static void planned_groups_release(planned_groups *groups)
{
    vec_each(group, groups)
        vec_release(&group->events);
    vec_release(groups);
}

static int classify(const struct metrics *metrics, const struct metric_definition *definition,
                    struct planned_event *event)
{
    CLEANUP(event_specs_release)
    struct event_specs trial = {.tables = metrics->tables ?: &no_vendor_tables};

    TRY(event_specs_parse(&trial, event->operand->syntax));
    const struct event_spec *spec = trial.list.items;
    bool is_of_core = spec_is_of_core(spec);

    event->class = is_of_core ? CLASS_CORE : spec->is_uncore ? CLASS_UNCORE : CLASS_LOOSE;
    event->excluded_levels = spec->attr.exclude_user | spec->attr.exclude_kernel << 1;
    event->core_type = trial.list.count == 1 ? spec->core_type : 0;
    /* Intel's slots and its parts have the event number 0, and registers of their own. */
    event->takes_counter =
        is_of_core && (spec->attr.type != PERF_TYPE_RAW || (uint8_t)spec->attr.config);
    if (!definition->wants_group)
        event->class = is_of_core && !event->takes_counter ? CLASS_SLOTS : CLASS_LOOSE;
    return 0;
}

static const struct planned_event *find_event(const planned_events *events,
                                              const struct metric_operand *operand)
{
    vec_each(event, events) {
        if (!strcasecmp(event->operand->syntax, operand->syntax))
            return event;
    }
    return NULL;
}

/* Whether it has all of them already, or room for the rest. */
static bool can_take(const struct planned_group *group, const planned_events *events,
                     unsigned counter_count)
{
    const struct planned_event *own = group->events.items, *other = events->items;
    unsigned taken = group->counters_taken;
    bool has_all = true;

    if (own->class != other->class)
        return false;
    vec_each(event, events) {
        bool is_new = !find_event(&group->events, event->operand);
        has_all &= !is_new;
        taken += is_new && event->takes_counter;
    }
    if (has_all || own->class == CLASS_LOOSE)
        return true;
    if (own->core_type != other->core_type || own->excluded_levels != other->excluded_levels)
        return false;
    return own->class == CLASS_SLOTS || (counter_count && taken <= counter_count);
}

static int place(planned_groups *groups, const planned_events *events, unsigned counter_count,
                 bool may_share)
{
    struct planned_group *chosen = NULL;

    vec_each(group, groups) {
        if (!chosen && may_share && can_take(group, events, counter_count))
            chosen = group;
    }
    if (!chosen) {
        TRY(vec_push(groups, (struct planned_group){0}));
        chosen = vec_last(groups);
    }
    vec_each(event, events) {
        chosen->counters_taken +=
            event->takes_counter && !find_event(&chosen->events, event->operand);
        TRY(vec_push(&chosen->events, *event));
    }
    return 0;
}

static int plan_metric(planned_groups *groups, const struct metrics *metrics,
                       const struct metric_definition *definition, bool may_share)
{
    AUTO_VEC planned_events all = {0};

    vec_each(operand, &definition->operands) {
        if (!operand->is_wanted)
            continue;
        TRY(vec_push(&all, (struct planned_event){operand}));
        TRY(classify(metrics, definition, vec_last(&all)));
    }
    for (enum event_class class = CLASS_CORE; class <= CLASS_LOOSE; class ++) {
        AUTO_VEC planned_events events = {0};

        vec_each(event, &all) {
            if (event->class == class)
                TRY(vec_push(&events, *event));
        }
        if (events.count)
            TRY(place(groups, &events, definition->counter_count, may_share));
    }
    return 0;
}

/* Gives each event its position, from `position` on, and adds it to the list unless that has it. */
static void list_events(struct text *list, const struct planned_group *group, bool take_counters,
                        uint32_t *position)
{
    vec_each(event, &group->events) {
        const struct planned_event *earliest = find_event(&group->events, event->operand);

        if (event->takes_counter != take_counters)
            continue;
        event->operand->position = earliest == event ? (*position)++ : earliest->operand->position;
        if (earliest == event)
            text_printf(list, ",%s", event->operand->syntax);
    }
}

static int add_group(struct event_specs *specs, const struct planned_group *group)
{
    AUTO_TEXT struct text list = {0};
    bool is_loose = group->events.items->class == CLASS_LOOSE;
    uint32_t position = specs->written_count;

    /* If the group must be split, the parts of slots are to stay with it. */
    list_events(&list, group, false, &position);
    list_events(&list, group, true, &position);
    text_add(&list, is_loose ? "" : "}:W");
    text_string(&list);
    TRY(text_status(&list));
    *list.bytes = is_loose ? ' ' : '{';
    TRY(event_specs_parse(specs, list.bytes));

    /* A raw code gets the name that the formula has for it. */
    for (size_t i = specs->latest; i < specs->list.count; i++) {
        struct event_spec *spec = &specs->list.items[i];

        vec_each(event, &group->events) {
            const struct metric_operand *operand = event->operand;
            if (operand->position == spec->position && operand->syntax != operand->name)
                TRY(event_spec_set(&spec->name, operand->name));
        }
    }
    return 0;
}

static size_t count_wanted(const struct metric_definition *definition)
{
    size_t count = 0;

    vec_each(operand, &definition->operands)
        count += operand->is_wanted;
    return count;
}

static int compare_largest_first(const void *a, const void *b)
{
    const struct metric_definition *x = *(struct metric_definition *const *)a;
    const struct metric_definition *y = *(struct metric_definition *const *)b;

    return COMPARE(count_wanted(y), count_wanted(x)) ?: COMPARE(x, y);
}

int metrics_add_events(struct metrics *metrics, const struct metric_options *options,
                       struct event_specs *specs)
{
    static const struct metric_operand elapsed_time = {
        "duration_time", "duration_time", NO_POSITION, .is_wanted = true, .is_elapsed_time = true};
    AUTO_VEC VEC(struct metric_definition *) order = {0};
    CLEANUP(planned_groups_release) planned_groups groups = {0};

    vec_each(definition, &metrics->definitions) {
        if (!count_wanted(definition)) /* a constant needs a line to be shown on */
            TRY(vec_push(&definition->operands, elapsed_time));
        TRY(vec_push(&order, definition));
    }
    vec_sort(&order, compare_largest_first);
    vec_each(definition, &order)
        TRY(plan_metric(&groups, metrics, *definition, !options->no_merge));
    specs->tables = metrics->tables ?: specs->tables;
    vec_each(group, &groups)
        TRY(add_group(specs, group));
    return 0;
}
