#include "format/attr_size.h"
#include "kernel/event_internal.h"
#include "kernel/event_syntax.h"
#include "kernel/pmu.h"

enum {
    MAX_EVENTS = 1 << 14
};

int event_spec_take(char **field, char *value)
{
    if (!value)
        return -ENOMEM;
    free(*field);
    *field = value;
    return 0;
}

int event_spec_set(char **field, const char *value)
{
    return event_spec_take(field, mem_strdup(value));
}

bool event_spec_needs_ibs(const struct event_spec *spec)
{
    return (spec->pmu && starts_with(spec->pmu, "ibs_")) ||
           (spec->attr.precise_ip && !spec->wants_most_precise && pmu_exists("ibs_op"));
}

uint32_t event_spec_attr_size(const struct event_spec *spec)
{
    return spec->attr_words[EVENT_CONFIG3_OFFSET / sizeof(uint64_t)]
               ? MAX(sizeof(spec->attr_words), attr_smallest_size(&spec->attr))
               : attr_smallest_size(&spec->attr);
}

int event_specs_add(struct event_specs *specs, const char *name, struct event_spec **spec)
{
    if (specs->list.count >= MAX_EVENTS)
        return failure(E2BIG, "that is more than the limit of %d events", MAX_EVENTS);
    TRY(vec_reserve(&specs->list, 1));
    *spec = memset(&specs->list.items[specs->list.count++], 0, sizeof(**spec));
    (*spec)->scale = 1;
    (*spec)->attr.exclude_guest = 1;
    return event_spec_set(&(*spec)->name, name);
}

int event_specs_filter(struct event_specs *specs, const char *filter)
{
    if (specs->latest >= specs->list.count)
        return failure(EINVAL, "--filter must follow the -e that it is for");

    for (size_t i = specs->latest; i < specs->list.count; i++) {
        struct event_spec *spec = &specs->list.items[i];
        /* Of the other PMUs, those that trace instructions take address filters. */
        if (spec->attr.type != PERF_TYPE_TRACEPOINT && spec->attr.type < PERF_TYPE_MAX)
            return failure(EINVAL,
                           "--filter is for tracepoints, and '%.200s' is none; give it an -e of "
                           "its own",
                           spec->name);
        char *both = !spec->filter ? mem_strdup(filter)
                     : spec->attr.type == PERF_TYPE_TRACEPOINT || spec->probe_path
                         ? mem_printf("(%s) && (%s)", spec->filter, filter)
                         : mem_printf("%s,%s", spec->filter, filter);
        TRY(event_spec_take(&spec->filter, both));
    }
    return 0;
}

int event_specs_tables(struct event_specs *specs, const struct vendor_tables **tables)
{
    if (!specs->tables && !specs->own_tables)
        TRY(vendor_tables_load(NULL, &specs->own_tables));
    *tables = specs->tables ?: specs->own_tables;
    return 0;
}

void event_specs_truncate(struct event_specs *specs, size_t count)
{
    while (specs->list.count > count) {
        struct event_spec *spec = &specs->list.items[--specs->list.count];
        free(spec->name);
        free(spec->group_name);
        free(spec->written_name);
        free(spec->pmu);
        free(spec->unit);
        free(spec->filter);
        free(spec->probe_path);
        free(spec->tracepoint);
        free(spec->terms.call_graph);
        vec_release(&spec->probe_ids);
        cpu_list_release(&spec->cpus);
    }
}

void event_specs_release(struct event_specs *specs)
{
    event_specs_truncate(specs, 0);
    vec_release(&specs->list);
    vendor_tables_free(TAKE(specs->own_tables));
    if (specs->probes)
        probe_group_free(TAKE(specs->probes));
}
