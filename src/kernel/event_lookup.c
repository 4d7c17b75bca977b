/* Finds what one written event stands for: a glob or a hybrid machine makes it several. */
#include "kernel/event_internal.h"

#include "base/suggest.h"
#include "kernel/event_catalog.h"
#include "kernel/event_modifiers.h"
#include "kernel/generic_events.h"
#include "kernel/pmu.h"
#include "kernel/pt_defaults.h"
#include "kernel/tracepoints.h"

#include <strings.h>

enum {
    FIRST_ARM_CODE_OF_A_CORE = 0xc0 /* lower ones mean the same on every core */
};

int event_finish(struct event_spec *spec, const struct written_event *written, const char *rest)
{
    if (written->terms)
        TRY(terms_apply(spec, written->terms, NULL));
    TRY(modifiers_apply(spec, rest + (*rest == ':'), true));
    return modifiers_apply(spec, written->modifiers, true);
}

/* PMU/EVENT,TERMS/MODIFIERS, for a written event that stands for those of several PMUs. */
static char *name_on_pmu(const struct written_event *written, const char *pmu, const char *event,
                         const char *rest)
{
    const char *terms = written->terms ? written->terms : "";
    return mem_printf("%s/%s%s%s/%s%s", pmu, event, *event && *terms ? "," : "", terms,
                      rest + (*rest == ':'), written->modifiers);
}

static int add_bare(struct event_specs *specs, const struct written_event *written, const char *pmu,
                    const char *event, const char *rest, bool is_renamed)
{
    AUTO_FREE char *name = name_on_pmu(written, pmu, event, rest);
    struct event_spec *spec;

    TRY(name ? event_specs_add(specs, is_renamed ? name : written->whole, &spec) : -ENOMEM);
    return pmu_claim(pmu, spec);
}

/* `alias` may be empty. */
static int add_to_pmu(struct event_specs *specs, const struct written_event *written,
                      const char *pmu, const char *alias, const char *rest, bool is_renamed)
{
    const char *terms = written->terms ? written->terms : "";
    AUTO_FREE char *all = mem_printf("%s%s%s", alias, *alias && *terms ? "," : "", terms);

    TRY(all ? add_bare(specs, written, pmu, alias, rest, is_renamed) : -ENOMEM);
    struct event_spec *spec = vec_last(&specs->list);
    if (is_renamed && spec->is_uncore)
        TRY(event_spec_set(&spec->written_name, written->whole));
    if (event_spec_is_pt(spec))
        TRY(pt_defaults_apply(spec));
    TRY(terms_apply(spec, all, specs));
    return event_finish(spec, &(struct written_event){.modifiers = written->modifiers}, rest);
}

static int add_generic(struct event_specs *specs, const struct written_event *written,
                       const char *name, const char *rest)
{
    AUTO_NAMES struct names cores = {0};
    struct event_spec found = {0}, *spec;

    if (!generic_event_find(name, &found))
        return 0;
    if (generic_event_is_hardware(&found.attr))
        TRY(pmu_list_hybrid(&cores));
    vec_each(core, &cores.list) {
        if (generic_event_alias(name, *core)) {
            TRY(add_to_pmu(specs, written, *core, name, rest, true));
            continue;
        }
        TRY(add_bare(specs, written, *core, name, rest, true));
        generic_event_for_pmu(name, vec_last(&specs->list));
        TRY(event_finish(vec_last(&specs->list), written, rest));
    }
    if (cores.list.count)
        return 0;

    TRY(event_specs_add(specs, written->whole, &spec));
    generic_event_find(name, spec);
    return event_finish(spec, written, rest);
}

static int add_pmu_events(struct event_specs *specs, const struct written_event *written,
                          const char *name, const char *rest)
{
    AUTO_NAMES struct names pmus = {0};

    if (written->terms)
        TRY(pmu_list_matching(name, &pmus));
    vec_each(pmu, &pmus.list)
        TRY(add_to_pmu(specs, written, *pmu, "", rest, pmus.list.count > 1));
    return 0;
}

/* An alias without its PMU stands for that of every PMU that has it. */
static int add_aliases(struct event_specs *specs, const struct written_event *written,
                       const char *name, const char *rest)
{
    AUTO_NAMES struct names pmus = {0};
    AUTO_NAMES struct names owners = {0};

    TRY(pmu_list(&pmus));
    vec_each(pmu, &pmus.list) {
        AUTO_NAMES struct names aliases = {0};
        TRY(pmu_list_aliases(*pmu, &aliases));
        vec_each(alias, &aliases.list) {
            if (!strcasecmp(*alias, name) && !pmu_is_offline(*pmu))
                TRY(names_add(&owners, mem_strdup(*pmu)));
        }
    }
    vec_each(pmu, &owners.list)
        TRY(add_to_pmu(specs, written, *pmu, name, rest, owners.list.count > 1));
    return 0;
}

/* Likewise for an event of the vendor's tables. */
static int add_table_events(struct event_specs *specs, const struct written_event *written,
                            const char *name, const char *rest)
{
    AUTO_NAMES struct names pmus = {0};
    AUTO_NAMES struct names owners = {0};
    const struct vendor_tables *tables;
    const struct vendor_event *event;

    if (*rest && !looks_like_modifiers(rest + 1))
        return 0;
    TRY(event_specs_tables(specs, &tables));
    TRY(pmu_list(&pmus));
    vec_each(pmu, &pmus.list) {
        TRY(vendor_tables_find_on(tables, name, *pmu, &event));
        if (event && !pmu_is_offline(*pmu))
            TRY(names_add(&owners, TAKE(*pmu)));
    }
    vec_each(pmu, &owners.list)
        TRY(add_to_pmu(specs, written, *pmu, name, rest, owners.list.count > 1));
    return 0;
}

static int add_tracepoints(struct event_specs *specs, const struct written_event *written)
{
    const char *rest = strchrnul(strchr(written->head, ':') + 1, ':');
    AUTO_FREE char *pattern = mem_strndup(written->head, (size_t)(rest - written->head));
    size_t first = specs->list.count;

    TRY(pattern ? tracepoints_add(specs, pattern) : -ENOMEM);
    for (size_t i = first; i < specs->list.count; i++)
        TRY(event_finish(&specs->list.items[i], written, rest));
    return 0;
}

static int add_vendor_code(struct event_specs *specs, const struct written_event *written,
                           const struct perf_event_attr *code, const char *name, const char *rest,
                           bool has_twins)
{
    AUTO_NAMES struct names pmus = {0};
    struct event_spec *spec;

    TRY(pmu_list_of_type(code->type, &pmus));
    if (pmus.list.count > 1 && code->config >= FIRST_ARM_CODE_OF_A_CORE)
        return failure(EINVAL, "'%.200s' differs by kind of core; name one, as in %s/r%llx/", name,
                       *pmus.list.items, code->config);
    for (size_t i = 0; i < MAX(pmus.list.count, 1); i++) {
        TRY(pmus.list.count ? add_bare(specs, written, pmus.list.items[i], name, rest,
                                       has_twins || pmus.list.count > 1)
                            : event_specs_add(specs, written->whole, &spec));
        spec = vec_last(&specs->list);
        spec->attr = *code;
        spec->attr.type = pmus.list.count > 1 ? spec->core_type : code->type;
        spec->has_chosen_levels = code->exclude_user || code->exclude_kernel;
        TRY(event_finish(spec, written, rest));
    }
    return 0;
}

/* Each kind of core has codes of its own, and a name may be known on several. */
static int add_vendor_event(struct event_specs *specs, const struct written_event *written)
{
    const char *rest = strrchr(written->head, ':');
    if (!rest || !looks_like_modifiers(rest + 1))
        rest = strchr(written->head, '\0');
    AUTO_FREE char *name = mem_strndup(written->head, (size_t)(rest - written->head));
    AUTO_VEC struct vendor_codes codes = {0};

    TRY(name ? vendor_event_find(name, &codes) : -ENOMEM);
    vec_each(code, &codes.list)
        TRY(add_vendor_code(specs, written, code, name, rest, codes.list.count > 1));
    return 0;
}

/* Tables that the user has named come before libpfm4. An installed perf is slow, and comes last. */
static int add_vendors(struct event_specs *specs, const struct written_event *written,
                       const char *name, const char *rest)
{
    bool has_tables = specs->tables || vendor_tables_are_named();
    bool is_bare_pmu = written->terms && !*written->terms; /* as in intel_pt// */
    size_t first = specs->list.count;

    if (has_tables)
        TRY(add_table_events(specs, written, name, rest));
    if (specs->list.count > first)
        return 0;

    /* libpfm4 refuses a mask that it does not know, which a newer table may have. */
    struct saved_failure refusal = {0};
    failure_save(&refusal, add_vendor_event(specs, written));
    if (specs->list.count > first || has_tables || is_bare_pmu || refusal.result == -ENOMEM)
        return failure_restore(&refusal);
    TRY(add_table_events(specs, written, name, rest));
    return specs->list.count > first ? 0 : failure_restore(&refusal);
}

static int refuse_name(const struct event_specs *specs, const char *name, bool has_terms)
{
    const struct vendor_tables *tables = specs->tables ?: specs->own_tables ?: &no_vendor_tables;
    const struct vendor_event *known = vendor_tables_find(tables, name);
    struct suggestion suggestion = {.typed = name};
    AUTO_NAMES struct names pmus = {0};

    if (known)
        return failure(ENODEV, "'%.200s' is an event of the PMU '%.100s', which this machine lacks",
                       name, *known->pmu ? known->pmu : "cpu");
    vec_each(event, &tables->events)
        suggestion_offer(&suggestion, event->name);
    if (has_terms)
        TRY(pmu_list(&pmus));
    vec_each(pmu, &pmus.list)
        suggestion_offer(&suggestion, *pmu);
    for (enum event_kind kind = 0; kind < EVENT_KIND_TRACEPOINT; kind++) {
        AUTO_EVENT_CATALOG struct event_catalog catalog = {0};
        TRY(event_catalog_load(&catalog, kind));
        vec_each(other, &catalog.names.list)
            suggestion_offer(&suggestion, *other);
        vec_each(alias, &catalog.aliases.list)
            suggestion_offer(&suggestion, *alias);
    }

    if (!strcmp(name, "cpu"))
        return failure(EINVAL, "this machine has no PMU called 'cpu'; see 'perk list pmu'");
    const char *hint = suggestion_hint(&suggestion, "");
    const char *lack = tables->remark ?: tables->events.count ? NULL : vendor_events_lack();
    if (!*hint && !has_terms && lack)
        return failure(EINVAL, "unknown event '%.200s'; 'perk list' shows them all, but %s", name,
                       lack);
    return failure(EINVAL, "unknown %s '%.200s'%s", has_terms ? "PMU or event" : "event", name,
                   *hint ? hint : "; 'perk list' shows them all");
}

/* A tracepoint, or a vendor's event and mask: the second word says which to try first. */
static int add_other(struct event_specs *specs, const struct written_event *written,
                     const char *name, const char *rest)
{
    size_t first = specs->list.count;
    bool may_be_tracepoint = *rest && rest[1] && rest[1] != ':';
    bool is_likely = may_be_tracepoint && !looks_like_modifiers(rest + 1);

    int result = is_likely ? add_tracepoints(specs, written) : 0;
    if (specs->list.count > first)
        return result;
    TRY(add_vendors(specs, written, name, rest));
    if (specs->list.count > first)
        return 0;
    if (is_likely)
        return result;
    result = may_be_tracepoint ? add_tracepoints(specs, written) : 0;
    return specs->list.count > first ? result : refuse_name(specs, name, written->terms);
}

int event_lookup(struct event_specs *specs, const struct written_event *written)
{
    const char *rest = strchrnul(written->head, ':');
    AUTO_FREE char *name = TRY_MEMORY(mem_strndup(written->head, (size_t)(rest - written->head)));
    size_t first = specs->list.count;

    if (!*name)
        return failure(EINVAL, "it has no name");

    if (*rest && !strcmp(name, "mem"))
        return breakpoint_add(specs, written, rest + 1);
    if (probe_event_length(written->head))
        return probe_events_add(specs, written);

    /* These claim a name in turn. Each adds nothing if it does not know it. */
    TRY(add_generic(specs, written, name, rest));
    /* The system of a tracepoint may be named like a PMU, as power and msr are. */
    bool has_second_name = *rest && !looks_like_modifiers(rest + 1);
    if (specs->list.count == first && !has_second_name)
        TRY(add_pmu_events(specs, written, name, rest));
    if (specs->list.count == first && !has_second_name)
        TRY(add_aliases(specs, written, name, rest));
    return specs->list.count > first ? 0 : add_other(specs, written, name, rest);
}
