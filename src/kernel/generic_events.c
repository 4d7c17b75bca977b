#include "kernel/generic_events.h"

#include "format/event.h"
#include "format/event_name.h"
#include "kernel/pmu.h"

#include <stdio.h>
#include <strings.h>

enum {
    MAX_RAW_DIGITS = 16
};

const char *const tool_event_names[] = {
    [EVENT_TOOL_DURATION_TIME] = "duration_time",
    [EVENT_TOOL_USER_TIME] = "user_time",
    [EVENT_TOOL_SYSTEM_TIME] = "system_time",
};

/* What the drivers for Arm's and Apple's cores call generic events in sysfs. */
static const struct synonym {
    const char *generic;
    const char *alias;
} synonyms[] = {
    {"cycles", "cpu_cycles"},
    {"cycles", "cycles"},
    {"instructions", "inst_retired"},
    {"instructions", "instructions"},
    {"branches", "br_retired"},
    {"branches", "pc_write_retired"},
    {"branch-misses", "br_mis_pred"},
    {"bus-cycles", "bus_cycles"},
    {"stalled-cycles-frontend", "stall_frontend"},
    {"stalled-cycles-backend", "stall_backend"},
    {"L1-dcache-loads", "l1d_cache"},
    {"L1-dcache-load-misses", "l1d_cache_refill"},
    {"cache-references", "l1d_cache"},
    {"cache-misses", "l1d_cache_refill"},
    {"L1-icache-loads", "l1i_cache"},
    {"L1-icache-load-misses", "l1i_cache_refill"},
    {"dTLB-loads", "l1d_tlb"},
    {"dTLB-load-misses", "l1d_tlb_refill"},
    {"iTLB-loads", "l1i_tlb"},
    {"iTLB-load-misses", "l1i_tlb_refill"},
    {"branch-loads", "br_pred"},
    {"branch-load-misses", "br_mis_pred"},
    {"LLC-loads", "ll_cache_rd"},
    {"LLC-load-misses", "ll_cache_miss_rd"},
};

static bool find_named_event(const char *name, struct perf_event_attr *attr)
{
    for (const struct generic_event *event = generic_events; event->name; event++) {
        if (!strcmp(name, event->name) || (event->alias && !strcmp(name, event->alias))) {
            attr->type = event->type;
            attr->config = event->config;
            return true;
        }
    }
    return false;
}

/* Steps over one of `words` and yields its index, or -1. A dash comes first unless `is_first`. */
static int take_cache_word(const char **rest, const struct cache_word *words, int count,
                           bool is_first)
{
    if (!is_first && **rest != '-')
        return -1;

    const char *start = *rest + !is_first;
    for (int index = 0; index < count; index++) {
        for (const char *const *word = words[index].spellings; *word; word++) {
            size_t length = strlen(*word);
            if (!strncasecmp(start, *word, length) && (!start[length] || start[length] == '-')) {
                *rest = start + length;
                return index;
            }
        }
    }
    return -1;
}

static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
    int cache = take_cache_word(&name, cache_names, COUNT_OF(cache_names), true);
    if (cache < 0)
        return false;

    int operation = take_cache_word(&name, cache_operations, COUNT_OF(cache_operations), false);
    int result = take_cache_word(&name, cache_results, COUNT_OF(cache_results), false);
    if (operation < 0)
        operation = take_cache_word(&name, cache_operations, COUNT_OF(cache_operations), false);
    if (operation < 0)
        operation = PERF_COUNT_HW_CACHE_OP_READ;
    if (result < 0)
        result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
    if (*name || !cache_has_operation(cache, operation))
        return false;

    attr->type = PERF_TYPE_HW_CACHE;
    attr->config = cache_event_config(cache, operation, result);
    return true;
}

static bool find_raw_event(const char *name, struct perf_event_attr *attr)
{
    if (name[0] != 'r')
        return false;

    const char *digits = name + (starts_with(name, "r0x") ? 3 : 1);
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if (!length || length > MAX_RAW_DIGITS || digits[length])
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(digits, NULL, 16);
    return true;
}

bool generic_event_find(const char *name, struct event_spec *spec)
{
    for (unsigned tool = EVENT_TOOL_DURATION_TIME; tool < COUNT_OF(tool_event_names); tool++) {
        if (!strcmp(name, tool_event_names[tool])) {
            spec->tool = tool;
            return find_named_event("dummy", &spec->attr);
        }
    }
    return find_named_event(name, &spec->attr) || find_cache_event(name, &spec->attr) ||
           find_raw_event(name, &spec->attr);
}

bool generic_event_is_hardware(const struct perf_event_attr *attr)
{
    return attr_is_generic(attr) || attr->type == PERF_TYPE_RAW;
}

bool generic_event_for_pmu(const char *name, struct event_spec *spec)
{
    struct event_spec found = {0};
    if (!generic_event_find(name, &found) || !generic_event_is_hardware(&found.attr))
        return false;

    if (found.attr.type != PERF_TYPE_RAW) {
        bool lists_cores = spec->cpus.numbers.count && !spec->is_uncore;
        if (!lists_cores && spec->attr.type != PERF_TYPE_RAW)
            return false;
        found.attr.config |= (uint64_t)spec->core_type << PERF_PMU_TYPE_SHIFT;
        spec->attr.type = found.attr.type;
    }
    spec->attr.config = found.attr.config;
    return true;
}

const char *generic_event_alias(const char *name, const char *pmu)
{
    struct event_spec wanted = {0}, found = {0};
    char line[PMU_LINE_SIZE];

    if (starts_with(pmu, "cpu") || !generic_event_find(name, &wanted))
        return NULL;
    for (const struct synonym *row = synonyms; row < synonyms + COUNT_OF(synonyms); row++) {
        if (generic_event_find(row->generic, &found) && found.attr.type == wanted.attr.type &&
            found.attr.config == wanted.attr.config && pmu_read(pmu, line, "events/%s", row->alias))
            return row->alias;
    }
    return NULL;
}

struct generic_code generic_event_meant(const struct event_spec *spec)
{
    const char *slash = strchr(spec->name, '/'), *start = slash ? slash + 1 : spec->name;
    struct event_spec found = {.attr = spec->attr};
    char word[32];

    if (spec->attr.type == PERF_TYPE_RAW || spec->attr.type >= PERF_TYPE_MAX) {
        snprintf(word, sizeof(word), "%.*s", (int)strcspn(start, "/:"), start);
        const char *name = word;
        for (size_t i = COUNT_OF(synonyms); i--;)
            name = strcmp(word, synonyms[i].alias) ? name : synonyms[i].generic;
        if (!spec->is_uncore)
            generic_event_find(name, &found);
    }
    return attr_is_generic(&found.attr) ? (struct generic_code){found.attr.type, found.attr.config}
                                        : (struct generic_code){PERF_TYPE_MAX};
}
