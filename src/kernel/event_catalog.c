#include "kernel/event_catalog.h"

#include "format/event_name.h"
#include "kernel/generic_events.h"
#include "kernel/pmu.h"
#include "kernel/tracepoints.h"

static int load_generic(struct event_catalog *catalog, uint32_t type)
{
    for (const struct generic_event *event = generic_events; event->name; event++) {
        if (event->type != type)
            continue;
        TRY(names_add(&catalog->names, mem_strdup(event->name)));
        TRY(names_add(&catalog->aliases, mem_strdup(event->alias ? event->alias : "")));
    }
    return 0;
}

static int load_cache(struct names *names, unsigned cache)
{
    for (unsigned operation = 0; operation < PERF_COUNT_HW_CACHE_OP_MAX; operation++) {
        if (!cache_has_operation(cache, operation))
            continue;
        for (unsigned result = 0; result < PERF_COUNT_HW_CACHE_RESULT_MAX; result++) {
            AUTO_TEXT struct text name = {0};
            struct perf_event_attr attr = {.type = PERF_TYPE_HW_CACHE,
                                           .config = cache_event_config(cache, operation, result)};
            event_base_name_from_attr(&attr, &name);
            TRY(text_status(&name));
            TRY(names_add(names, mem_strdup(text_string(&name))));
        }
    }
    return 0;
}

static int load_pmu_events(struct event_catalog *catalog)
{
    AUTO_NAMES struct names pmus = {0};

    TRY(pmu_list(&pmus));
    vec_each(pmu, &pmus.list) {
        AUTO_NAMES struct names aliases = {0};
        TRY(pmu_list_aliases(*pmu, &aliases));
        vec_each(alias, &aliases.list)
            TRY(names_add(&catalog->names, mem_printf("%s/%s/", *pmu, *alias)));
    }
    return 0;
}

int event_catalog_load(struct event_catalog *catalog, enum event_kind kind)
{
    const char *root;

    switch (kind) {
    case EVENT_KIND_HARDWARE:
        return load_generic(catalog, PERF_TYPE_HARDWARE);
    case EVENT_KIND_SOFTWARE:
        return load_generic(catalog, PERF_TYPE_SOFTWARE);
    case EVENT_KIND_TOOL:
        for (unsigned tool = EVENT_TOOL_DURATION_TIME; tool < COUNT_OF(tool_event_names); tool++)
            TRY(names_add(&catalog->names, mem_strdup(tool_event_names[tool])));
        return 0;
    case EVENT_KIND_CACHE:
        for (unsigned cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; cache++)
            TRY(load_cache(&catalog->names, cache));
        return 0;
    case EVENT_KIND_PMU:
        return load_pmu_events(catalog);
    case EVENT_KIND_VENDOR:
        return vendor_events_list(&catalog->names, &catalog->descriptions);
    default:
        TRY(tracefs_find(&root));
        return tracepoints_list(root, "*", "*", &catalog->names);
    }
}

void event_catalog_release(struct event_catalog *catalog)
{
    names_release(&catalog->names);
    names_release(&catalog->aliases);
    names_release(&catalog->descriptions);
}
