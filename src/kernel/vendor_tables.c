#include "kernel/vendor_internal.h"

#include "base/parse.h"
#include "base/sorted.h"
#include "kernel/pmu.h"

#include <strings.h>

#define DIGITS "0123456789"

const struct vendor_tables no_vendor_tables;

static int compare_events(const void *a, const void *b)
{
    const struct vendor_event *x = a, *y = b;
    return strcasecmp(x->name, y->name) ?: strcmp(x->pmu, y->pmu) ?: COMPARE(x->order, y->order);
}

static int compare_metric_names(const struct vendor_metric *x, const struct vendor_metric *y)
{
    return strcmp(x->name, y->name) ?: strcmp(x->pmu, y->pmu);
}

static int compare_metrics(const void *a, const void *b)
{
    const struct vendor_metric *x = a, *y = b;
    return compare_metric_names(x, y) ?: COMPARE(x->order, y->order);
}

/* `perf list` prints a metric once for each of its groups, or as its own group if it has none. */
static int join_groups(struct vendor_tables *tables, struct vendor_metric *first, size_t count)
{
    AUTO_TEXT struct text groups = {0};

    for (const struct vendor_metric *twin = first; twin < first + count; twin++) {
        if (twin->file == first->file && *twin->groups && strcmp(twin->groups, twin->name) != 0)
            text_printf(&groups, "%s%s", groups.size ? ";" : "", twin->groups);
    }
    first->groups = TRY_MEMORY(arena_strdup(&tables->strings, text_string(&groups)));
    return text_status(&groups);
}

int vendor_tables_finish(struct vendor_tables *tables)
{
    size_t kept = 0;

    vec_sort(&tables->events, compare_events);
    vec_sort(&tables->metrics, compare_metrics);
    for (size_t first = 0, end = 0; first < tables->metrics.count; first = end) {
        struct vendor_metric *metrics = tables->metrics.items;
        while (end < tables->metrics.count && !compare_metric_names(&metrics[first], &metrics[end]))
            end++;
        TRY(join_groups(tables, &metrics[first], end - first));
        metrics[kept++] = metrics[first];
    }
    tables->metrics.count = kept;
    return 0;
}

void vendor_tables_free(struct vendor_tables *tables)
{
    if (!tables)
        return;
    vec_release(&tables->events);
    vec_release(&tables->metrics);
    vec_release(&tables->groups);
    arena_release(&tables->strings);
    free(tables);
}

const char *vendor_tables_describe_group(const struct vendor_tables *tables, const char *group)
{
    vec_each(known, &tables->groups) {
        if (!strcmp(known->name, group))
            return known->description;
    }
    return "";
}

int vendor_scale_parse(const char *text, double *scale, const char **unit)
{
    const char *end = text + strspn(text, DIGITS ".");
    size_t exponent = end > text && (*end == 'e' || *end == 'E') ? strspn(end + 1, "+-" DIGITS) : 0;

    *unit = end + (exponent ? exponent + 1 : 0);
    *scale = 1;
    AUTO_FREE char *factor = TRY_MEMORY(mem_strndup(text, (size_t)(*unit - text)));
    return *factor ? parse_decimal(factor, scale) : 0;
}

static int has_identifier(const char *pmu, const char *compat)
{
    char identifier[PMU_LINE_SIZE];
    return pmu_read(pmu, identifier, "identifier") ? regex_matches_whole(compat, identifier) : 0;
}

int vendor_compat_is_present(const char *compat)
{
    AUTO_NAMES struct names pmus = {0};
    int result = pmu_list(&pmus);

    vec_each(pmu, &pmus.list)
        result = result ?: has_identifier(*pmu, compat);
    return result;
}

static const char *without_uncore(const char *pmu)
{
    return pmu + (starts_with(pmu, "uncore_") ? strlen("uncore_") : 0);
}

/* Instances have numbers or addresses: imc_0, ali_drw_21a00, and hisi_sccl3_l3c1 for a comma. */
static bool is_of_family(const char *pmu, const char *family)
{
    pmu = without_uncore(pmu);
    family = without_uncore(family);
    for (size_t length; *family; family += length + (family[length] == ',')) {
        length = strcspn(family, ",");
        if (strncmp(pmu, family, length) != 0)
            return false;
        pmu += length;
        if (family[length]) {
            pmu += strspn(pmu, DIGITS);
            pmu += *pmu == '_';
        }
    }
    bool is_address = strlen(pmu) > strlen("_ff");
    return !pmu[strspn(pmu, is_address ? "_abcdef" DIGITS : "_" DIGITS)];
}

int vendor_event_is_of(const struct vendor_event *event, const char *pmu)
{
    char line[PMU_LINE_SIZE];

    if (!*event->pmu)
        return !strcmp(pmu, "cpu") || (!starts_with(pmu, "uncore_") && pmu_read(pmu, line, "cpus"));

    /* Units that are found by discovery are called as in uncore_type_0_1, and have an alias. */
    if (!is_of_family(pmu, event->pmu) &&
        !(starts_with(pmu, "uncore_type_") && pmu_read(pmu, line, "alias") &&
          is_of_family(line, event->pmu)))
        return 0;
    return *event->compat ? has_identifier(pmu, event->compat) : 1;
}

const struct vendor_event *vendor_tables_find(const struct vendor_tables *tables, const char *name)
{
    const struct vendor_event *events = tables->events.items;
    size_t at = BISECT(i, 0, tables->events.count, strcasecmp(events[i].name, name) < 0);

    return at < tables->events.count && !strcasecmp(events[at].name, name) ? &events[at] : NULL;
}

int vendor_tables_find_on(const struct vendor_tables *tables, const char *name, const char *pmu,
                          const struct vendor_event **found)
{
    const struct vendor_event *event = vendor_tables_find(tables, name);

    *found = NULL;
    for (; event && event <= vec_last(&tables->events) && !strcasecmp(event->name, name); event++) {
        int is_own = vendor_event_is_of(event, pmu);
        TRY(is_own);
        if (is_own) {
            *found = event;
            break;
        }
    }
    return 0;
}
