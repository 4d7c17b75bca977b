/* Finds the metrics that were asked for, among the built-in ones or in the vendor's tables. */
#include "stat/metrics/compiler.h"

#include "base/file.h"
#include "base/path.h"
#include "base/suggest.h"
#include "kernel/event_modifiers.h"
#include "kernel/pmu.h"
#include "kernel/policy.h"
#include "stat/metrics/built_in.h"

#include <strings.h>

enum {
    PARAMETER_LIMIT = 1024
};

struct metric_selector {
    struct metrics *metrics;
    struct metric_source built_in;
    struct metric_source vendor;
    bool prefers_vendor;
    const struct notifier *notifier;
    struct map chosen; /* a metric with its modifiers */
};

/* One name, and what has come of it. */
struct metric_request {
    const char *name;
    const char *modifiers;
    bool is_known;
    bool is_met;
    size_t left_out;
    struct saved_failure lack; /* of the first that was left out */
};

/* `list` is as in "TopdownL1;Default". */
static bool lists(const char *list, const char *name)
{
    for (; *list; list += *list == ';') {
        size_t length = strcspn(list, ";");
        if (length == strlen(name) && !strncasecmp(list, name, length))
            return true;
        list += length;
    }
    return false;
}

static bool is_hidden(const struct metric_source *source, const struct vendor_metric *metric)
{
    return !source->fallback && !*metric->description;
}

static bool is_of_other_kind(const struct metric_source *source, const struct vendor_metric *metric)
{
    const char *pmu = metric_local_pmu(source->machine, metric->pmu), *only = source->options->pmu;

    if (!is_core_kind(pmu))
        return false;
    if (only && is_core_kind(only) && strcmp(only, pmu) != 0)
        return true;
    return !source->machine->is_recorded && (!pmu_exists(pmu) || pmu_is_offline(pmu));
}

static bool is_requested(const struct vendor_metric *metric, const char *name)
{
    return !strcasecmp(metric->name, name) || lists(metric->groups, name) || !strcmp(name, "all") ||
           (!*metric->groups && !strcasecmp(name, "No_group"));
}

/* A group that opens but needs the watchdog's counter, or a sibling's, would never run. */
static bool allows_group(const struct metric_source *source, const struct vendor_metric *metric,
                         const char *requested)
{
    const char *constraint = metric->constraint;
    double has_siblings;

    if (source->options->no_group || lists(metric->no_group, requested))
        return false;
    if (!strcmp(constraint, "NO_GROUP_EVENTS_SMT"))
        return metric_literal(source->machine, "smt_on", &has_siblings) == 0 && has_siblings == 0;
    if (!strcmp(constraint, "NO_THRESHOLD_AND_NMI"))
        return source->options->no_threshold || !policy_has_nmi_watchdog();
    if (!strcmp(constraint, "NO_GROUP_EVENTS_NMI") || !strcmp(constraint, "NO_NMI_WATCHDOG"))
        return !policy_has_nmi_watchdog();
    return strcmp(constraint, "NO_GROUP_EVENTS") != 0;
}

/* On POWER, a formula with '?' stands for one of each chip or core. */
static unsigned count_parameters(const struct vendor_metric *metric)
{
    const char *file = strcmp(metric->aggregation, "PerChip") ? "coresperchip" : "sockets";
    char line[32];

    if (!strchr(metric->expression, '?') ||
        file_read_line(format_path("%s/devices/hv_24x7/interface/%s", sysfs_root(), file).text,
                       line, sizeof(line)) < 0)
        return 1;
    return (unsigned)MIN(strtoul(line, NULL, 10), PARAMETER_LIMIT);
}

static int add_definition(const struct metric_source *source, const struct vendor_metric *metric,
                          const struct metric_request *request, unsigned parameter)
{
    CLEANUP(metric_definition_release) struct metric_definition definition = {0};

    TRY(metric_compile(source, metric, request->modifiers, parameter, &definition));
    definition.wants_group = allows_group(source, metric, request->name);
    if (!source->fallback && starts_with(metric->groups, "Topdown"))
        definition.counter_count = built_in_counter_count(&source->processor, metric->pmu);
    TRY(vec_push(&source->metrics->definitions, definition));
    definition = (struct metric_definition){0};
    return 0;
}

static int choose(struct metric_selector *selector, const struct metric_source *source,
                  const struct vendor_metric *metric, struct metric_request *request)
{
    uint64_t key = (uintptr_t)metric ^ hash_bytes(request->modifiers, strlen(request->modifiers));
    unsigned count = map_get(&selector->chosen, key) ? 0 : count_parameters(metric);

    for (unsigned parameter = 0; parameter < count; parameter++) {
        int result = add_definition(source, metric, request, parameter);

        if (result == -ENOENT) {
            failure_save(&request->lack, result);
            request->left_out++;
            return 0;
        }
        TRY(result);
    }
    request->is_met = true;
    return map_put(&selector->chosen, key, true);
}

static int search(struct metric_selector *selector, const struct metric_source *source,
                  struct metric_request *request)
{
    for (size_t i = 0; i < source->count; i++) {
        const struct vendor_metric *metric = &source->items[i];

        if (is_hidden(source, metric) || !is_requested(metric, request->name) ||
            is_of_other_kind(source, metric))
            continue;
        request->is_known = true;
        TRY(choose(selector, source, metric, request));
    }
    return 0;
}

static int search_tables(struct metric_selector *selector, struct metric_request *request)
{
    struct metrics *metrics = selector->metrics;

    /* An installed perf knows the formulas of this machine, and not those of a recording's. */
    if (!selector->prefers_vendor &&
        strcmp(selector->vendor.processor.text, processor_id_read().text) != 0)
        return 0;
    if (!metrics->tables) {
        TRY(vendor_tables_load(NULL, &metrics->own_tables));
        metrics->tables = metrics->own_tables;
    }
    selector->vendor.items = metrics->tables->metrics.items;
    selector->vendor.count = metrics->tables->metrics.count;
    return search(selector, &selector->vendor, request);
}

/* Tables that nobody named come last, since they take long to get. */
static int search_all(struct metric_selector *selector, struct metric_request *request)
{
    if (selector->prefers_vendor || !strcmp(request->name, "all"))
        TRY(search_tables(selector, request));
    if (!request->is_known)
        TRY(search(selector, &selector->built_in, request));
    if (!request->is_known && !selector->prefers_vendor)
        TRY(search_tables(selector, request));
    if (request->is_known && !request->is_met)
        return failure_restore(&request->lack);
    if (request->left_out)
        notify(selector->notifier, "%s lacks %zu of its metrics here; the first is %s",
               request->name, request->left_out, request->lack.message);
    return 0;
}

static int refuse_name(const struct metric_selector *selector, const char *name)
{
    struct suggestion suggestion = {.typed = name};

    for (const struct metric_source *source = &selector->vendor; source;
         source = source->fallback) {
        for (size_t i = 0; i < source->count; i++) {
            AUTO_NAMES struct names groups = {0};

            if (is_hidden(source, &source->items[i]))
                continue;
            suggestion_offer(&suggestion, source->items[i].name);
            TRY(names_split(&groups, source->items[i].groups, ";"));
            vec_each(group, &groups.list)
                suggestion_offer(&suggestion, *group);
        }
    }
    const struct vendor_tables *tables = selector->metrics->tables;
    const char *hint = suggestion_hint(&suggestion, "");
    if (!*hint && tables && tables->remark)
        return failure(ENOENT, "no metric or group '%.100s' is built in, and %s", name,
                       tables->remark);
    return failure(ENOENT, "the processor %s has no metric or group '%.100s'%s",
                   selector->vendor.processor.text, name,
                   *hint ? hint : "; see 'perk list metric', or name tables with --metric-file");
}

static int select_named(struct metric_selector *selector, const char *written)
{
    const char *colon = strchrnul(written, ':');
    AUTO_FREE char *name = TRY_MEMORY(mem_strndup(written, (size_t)(colon - written)));
    struct metric_request request = {name, colon + !!*colon};

    if (*colon && !looks_like_modifiers(request.modifiers))
        return failure(EINVAL, "'%.100s' has no such modifiers; write it as in %.100s:u", written,
                       name);
    TRY(search_all(selector, &request));
    return request.is_known ? 0 : refuse_name(selector, name);
}

static int select_level(struct metric_selector *selector, unsigned level)
{
    struct formatted_path group = format_path("TopdownL%u", level);
    struct metric_request request = {group.text, ""};
    const char *processor = selector->vendor.processor.text;

    int result = search_all(selector, &request);
    if (result == -ENOENT && request.is_known && !selector->vendor.machine->is_recorded)
        return failure(ENOENT,
                       "this machine lacks the events for --topdown, as virtual ones often do: %s",
                       failure_message());
    TRY(result);
    if (request.is_known)
        return 0;
    if (level == 1)
        return failure(ENOENT,
                       "no top-down formulas are known for the processor %s; name its "
                       "tables with --metric-file",
                       processor);
    return failure(ENOENT,
                   "the top-down formulas for the processor %s end at level %u; lower "
                   "--td-level, or name its tables with --metric-file",
                   processor, level - 1);
}

/* Those that the events which are counted anyway give. */
static int select_ratios(struct metric_selector *selector)
{
    static const char *const groups[] = {"Default", "Stalls",   "Default2",
                                         "Caches",  "Default3", "Default4"};

    for (size_t i = 0; i < COUNT_OF(groups); i++)
        TRY(search(selector, &selector->built_in, &(struct metric_request){groups[i], ""}));
    if (!selector->metrics->definitions.count)
        return failure(ENOENT, "no metric follows from these events; name one with -M");
    return 0;
}

static int select_all(struct metric_selector *selector, const struct metric_options *options)
{
    if (!metrics_are_requested(options))
        return select_ratios(selector);
    vec_each(written, &options->requested.list)
        TRY(select_named(selector, *written));
    for (unsigned level = 1; level <= options->topdown_level; level++)
        TRY(select_level(selector, level));
    return 0;
}

int metrics_select(struct metrics *metrics, const struct metric_options *options,
                   const struct metric_machine *machine, const struct notifier *notifier)
{
    AUTO_METRIC_CATALOG struct metric_catalog catalog = {0};
    struct metric_source source = {metrics, options, machine, metric_processor(machine)};
    struct metric_selector selector = {metrics, source, source,
                                       options->tables || vendor_tables_are_named(), notifier};

    TRY(built_in_add_metrics(&catalog, &source.processor));
    selector.built_in.items = catalog.metrics.items;
    selector.built_in.count = catalog.metrics.count;
    selector.vendor.fallback = &selector.built_in;
    metrics->tables = options->tables;
    metrics->matches_names = machine->counted;
    metrics->explains_topdown = options->topdown_level;

    int result = select_all(&selector, options);
    map_release(&selector.chosen);
    return result;
}

void metrics_release(struct metrics *metrics)
{
    vec_each(definition, &metrics->definitions)
        metric_definition_release(definition);
    vec_each(metric, &metrics->instances)
        metric_release(metric);
    vec_release(&metrics->definitions);
    vec_release(&metrics->instances);
    vec_release(&metrics->columns);
    map_release(&metrics->columns_by_hash);
    vendor_tables_free(TAKE(metrics->own_tables));
    arena_release(&metrics->strings);
}
