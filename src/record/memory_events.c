#include "record/memory_events.h"

#include "kernel/pmu.h"

#include <fnmatch.h>
#include <inttypes.h>

struct memory_event {
    const char *tag; /* NULL if there is no such event */
    const char *terms;
    const char *file; /* that its PMU must have, or NULL */
};

static const struct memory_sampler {
    const char *pmus; /* a pattern */
    struct memory_event events[MEMORY_BOTH + 1];
    const char *latency_term;
    uint64_t usual_latency;
    uint64_t least_latency; /* other than 0 */
    uint64_t most_latency;
    const char *modifiers;
    const char *physical_terms; /* that ask for physical addresses */
} samplers[] = {
    {
        .pmus = "ibs_op",
        .events = {[MEMORY_BOTH] = {"mem-ldst", ""}},
        .latency_term = "ldlat",
        .least_latency = 128,
        .most_latency = 2048,
    },
    {
        .pmus = PMU_ARM_SPE "_*",
        .events = {[MEMORY_LOADS] = {"spe-load", "load_filter=1"},
                   [MEMORY_STORES] = {"spe-store", "store_filter=1"},
                   [MEMORY_BOTH] = {"spe-ldst", "load_filter=1,store_filter=1"}},
        .latency_term = "min_latency",
        .usual_latency = 30,
        .most_latency = 4095,
        .physical_terms = "ts_enable=1,pa_enable=1,",
    },
    {
        /* Where loads need mem-loads-aux beside them, the recorder adds it. */
        .pmus = "cpu*",
        .events = {[MEMORY_LOADS] = {"ldlat-loads", "mem-loads", "events/mem-loads"},
                   [MEMORY_STORES] = {"ldlat-stores", "mem-stores", "events/mem-stores"}},
        .latency_term = "ldlat",
        .usual_latency = 30,
        .most_latency = 65535,
        .modifiers = "P",
    },
};

/* This machine's. A zeroed one can be released. */
struct memory_pmus {
    const struct memory_sampler *sampler;
    struct names names;
};

static void memory_pmus_release(struct memory_pmus *pmus)
{
    names_release(&pmus->names);
}

static bool has_event(const char *pmu, const struct memory_event *event)
{
    char line[PMU_LINE_SIZE];
    return event->tag && (!event->file || pmu_read(pmu, line, "%s", event->file));
}

static bool can_sample(const struct memory_sampler *sampler, const char *pmu)
{
    return fnmatch(sampler->pmus, pmu, 0) == 0 && !pmu_is_offline(pmu) &&
           (has_event(pmu, &sampler->events[MEMORY_LOADS]) ||
            has_event(pmu, &sampler->events[MEMORY_BOTH]));
}

static int refuse_machine(const struct names *all)
{
    const char *cause = "it has no hardware counters at all, like many virtual machines";

    vec_each(pmu, &all->list) {
        if (starts_with(*pmu, "cpu"))
            cause = "its PMU has no mem-loads and there is no ibs_op; few hypervisors pass them on";
        else if (starts_with(*pmu, "armv") || starts_with(*pmu, "apple"))
            cause = "there is no arm_spe_0, which takes a core with SPE, firmware that describes "
                    "it, the module arm_spe_pmu and on some cores kpti=off";
    }
    return failure(ENODEV,
                   "this machine cannot sample loads and stores: %s\n"
                   "That needs Intel's PEBS, AMD's IBS or Arm's SPE. For the addresses of page "
                   "faults, use 'perk record -d -e page-faults'.",
                   cause);
}

static int find_pmus(struct memory_pmus *pmus)
{
    AUTO_NAMES struct names all = {0};

    TRY(pmu_list(&all));
    for (size_t i = 0; i < COUNT_OF(samplers); i++) {
        pmus->sampler = &samplers[i];
        vec_each(pmu, &all.list) {
            if (can_sample(pmus->sampler, *pmu))
                TRY(names_add(&pmus->names, mem_strdup(*pmu)));
        }
        if (pmus->names.list.count)
            return 0;
    }
    return refuse_machine(&all);
}

static int add_latency(const struct memory_sampler *sampler, const char *pmu,
                       const struct memory_choices *choices, struct text *out)
{
    uint64_t latency = choices->has_latency ? choices->latency : sampler->usual_latency;
    char format[PMU_LINE_SIZE];

    if (!pmu_read(pmu, format, "format/%s", sampler->latency_term))
        return choices->latency ? failure(ENOTSUP,
                                          "%s cannot filter by latency here; leave out --ldlat. "
                                          "IBS can from Zen 5 and Linux 6.15 on",
                                          pmu)
                                : 0;
    if ((latency && latency < sampler->least_latency) || latency > sampler->most_latency)
        return failure(ERANGE, "on %s, --ldlat is from %" PRIu64 " to %" PRIu64 "%s", pmu,
                       sampler->least_latency, sampler->most_latency,
                       sampler->least_latency ? ", or 0" : "");
    text_printf(out, "%s%s=%" PRIu64, ends_with(text_string(out), "/") ? "" : ",",
                sampler->latency_term, latency);
    return 0;
}

static int add_event(const struct memory_sampler *sampler, const char *pmu, unsigned operations,
                     const struct memory_choices *choices, struct text *out)
{
    const char *physical = choices->may_see_kernel ? sampler->physical_terms : NULL;

    text_printf(out, "%s/%s%s", pmu, physical ?: "", sampler->events[operations].terms);
    if (operations & MEMORY_LOADS)
        TRY(add_latency(sampler, pmu, choices, out));
    text_printf(out, "/%s", sampler->modifiers ?: "");
    return text_status(out);
}

static int find_tags(const struct memory_sampler *sampler, const char *list, unsigned *operations)
{
    AUTO_NAMES struct names tags = {0};

    *operations = 0;
    TRY(names_split(&tags, list, ","));
    vec_each(tag, &tags.list) {
        unsigned found = 0;
        for (unsigned each = MEMORY_LOADS; each <= MEMORY_BOTH; each++) {
            if (**tag && sampler->events[each].tag && strstr(sampler->events[each].tag, *tag))
                found |= each;
        }
        if (!found)
            return failure(ENOENT, "there is no memory event '%.100s'; -e list shows them", *tag);
        *operations |= found;
    }
    return 0;
}

static int add_events(const struct memory_sampler *sampler, const char *pmu, unsigned operations,
                      const struct memory_choices *choices, struct text *out)
{
    if (operations == MEMORY_BOTH && !sampler->events[MEMORY_BOTH].tag)
        return add_events(sampler, pmu, MEMORY_LOADS, choices, out)
                   ?: add_events(sampler, pmu, MEMORY_STORES, choices, out);
    if (!has_event(pmu, &sampler->events[operations]))
        return failure(ENOTSUP, "%s has no event for just %s; -e list shows what it has", pmu,
                       operations == MEMORY_LOADS ? "loads" : "stores");
    text_add(out, out->size ? "," : "");
    return add_event(sampler, pmu, operations, choices, out);
}

int memory_events_choose(const struct memory_choices *choices, struct text *events,
                         unsigned *operations)
{
    CLEANUP(memory_pmus_release) struct memory_pmus pmus = {0};

    TRY(find_pmus(&pmus));
    *operations = choices->operations ?: MEMORY_BOTH;
    if (choices->tags)
        TRY(find_tags(pmus.sampler, choices->tags, operations));
    vec_each(pmu, &pmus.names.list)
        TRY(add_events(pmus.sampler, *pmu, *operations, choices, events));
    return 0;
}

int memory_events_list(const struct memory_choices *choices, bool is_verbose, struct text *lines)
{
    CLEANUP(memory_pmus_release) struct memory_pmus pmus = {0};

    TRY(find_pmus(&pmus));
    for (unsigned each = MEMORY_LOADS; each <= MEMORY_BOTH; each++) {
        const char *pmu = pmus.names.list.items[0];
        AUTO_TEXT struct text event = {0};

        if (!has_event(pmu, &pmus.sampler->events[each]))
            continue;
        if (is_verbose)
            TRY(add_event(pmus.sampler, pmu, each, choices, &event));
        text_printf(lines, "%-13s%-*s: available\n", pmus.sampler->events[each].tag,
                    is_verbose ? 25 : 0, text_string(&event));
    }
    return text_status(lines);
}
