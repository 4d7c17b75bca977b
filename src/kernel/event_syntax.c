#include "kernel/event_syntax.h"

#include "base/suggest.h"
#include "format/event_name.h"

#include <strings.h>

enum {
    MAX_PRECISION = 3,
    MAX_RAW_DIGITS = 16,
};

static bool find_generic_event(const char *name, struct perf_event_attr *attr)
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

/* The kinds of event, in the order in which they get to claim a name. */
static bool (*const finders[])(const char *name, struct perf_event_attr *attr) = {
    find_generic_event,
    find_cache_event,
    find_raw_event,
};

static void offer_cache_events(struct suggestion *suggestion, unsigned cache, unsigned operation)
{
    for (unsigned result = 0; result < PERF_COUNT_HW_CACHE_RESULT_MAX; result++) {
        AUTO_TEXT struct text name = {0};
        struct perf_event_attr attr = {.type = PERF_TYPE_HW_CACHE,
                                       .config = cache_event_config(cache, operation, result)};
        event_base_name_from_attr(&attr, &name);
        suggestion_offer(suggestion, text_string(&name));
    }
}

static int refuse_name(const char *name, const char *whole)
{
    struct suggestion suggestion = {.typed = name};

    for (const struct generic_event *event = generic_events; event->name; event++) {
        suggestion_offer(&suggestion, event->name);
        if (event->alias)
            suggestion_offer(&suggestion, event->alias);
    }
    for (unsigned cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; cache++) {
        for (unsigned operation = 0; operation < PERF_COUNT_HW_CACHE_OP_MAX; operation++) {
            if (cache_has_operation(cache, operation))
                offer_cache_events(&suggestion, cache, operation);
        }
    }
    const char *hint = suggestion_hint(&suggestion, "");
    return failure(EINVAL, "unknown event '%.200s'%s", whole,
                   *hint ? hint
                         : "; use a hardware, software or cache event (such as cycles, cpu-clock, "
                           "page-faults or LLC-load-misses) or a raw code (such as r1a8)");
}

static int apply_modifiers(struct event_spec *spec, const char *modifiers)
{
    struct perf_event_attr *attr = &spec->attr;
    unsigned precision = 0;

    for (const char *letter = modifiers; *letter; letter++) {
        if (!strchr("ukhpPGHIDe", *letter))
            return failure(EINVAL,
                           "unknown modifier '%c' in event '%.200s'; the modifiers are u, k, h, p, "
                           "P, G, H, I, D and e",
                           *letter, spec->name);
        precision += *letter == 'p';
    }
    if (precision > MAX_PRECISION)
        return failure(EINVAL, "event '%.200s' is too precise; the most is ppp", spec->name);

    if (strpbrk(modifiers, "ukh")) {
        spec->has_chosen_levels = true;
        attr->exclude_user = !strchr(modifiers, 'u');
        attr->exclude_kernel = !strchr(modifiers, 'k');
        attr->exclude_hv = !strchr(modifiers, 'h');
    }
    attr->exclude_guest = !strchr(modifiers, 'G');
    attr->exclude_host = strchr(modifiers, 'G') && !strchr(modifiers, 'H');
    attr->exclude_idle = strchr(modifiers, 'I') != NULL;
    attr->pinned = strchr(modifiers, 'D') != NULL;
    attr->exclusive = strchr(modifiers, 'e') != NULL;
    attr->precise_ip = precision;
    spec->wants_most_precise = strchr(modifiers, 'P');
    return 0;
}

/* Fills in the rest of `spec` from its name. */
static int parse_event(struct event_spec *spec)
{
    size_t length = strcspn(spec->name, ":");
    const char *modifiers = spec->name + length + (spec->name[length] == ':');
    AUTO_FREE char *name = mem_strndup(spec->name, length);
    if (!name)
        return -ENOMEM;

    for (size_t i = 0; i < COUNT_OF(finders); i++) {
        if (finders[i](name, &spec->attr))
            return apply_modifiers(spec, modifiers);
    }
    return refuse_name(name, spec->name);
}

static int add_event(struct event_specs *specs, const char *text, size_t length)
{
    AUTO_FREE char *name = mem_strndup(text, length);
    if (!name)
        return -ENOMEM;

    struct event_spec spec = {.name = name, .scale = 1};
    TRY(parse_event(&spec));
    TRY(vec_reserve(&specs->list, 1));
    spec.name = TAKE(name);
    specs->list.items[specs->list.count++] = spec;
    return 0;
}

int event_specs_parse(struct event_specs *specs, const char *text)
{
    if (strpbrk(text, "{}"))
        return failure(
            ENOTSUP, "event groups, as in '%.200s', are not supported; leave out the braces", text);
    if (strchr(text, '/'))
        return failure(ENOTSUP,
                       "PMU events and terms, as in '%.200s', are not supported; use a name such "
                       "as cycles, or a raw code such as r1a8",
                       text);

    for (const char *rest = text;; rest++) {
        rest += strspn(rest, " ");
        size_t length = strcspn(rest, ",");
        const char *end = rest + length;
        while (length && rest[length - 1] == ' ')
            length--;
        if (!length)
            return failure(
                EINVAL, "an event is missing in '%.200s'; write a list as in cycles,faults", text);
        TRY(add_event(specs, rest, length));
        rest = end;
        if (!*rest)
            return 0;
    }
}

void event_specs_release(struct event_specs *specs)
{
    vec_each(spec, &specs->list)
        free(spec->name);
    vec_release(&specs->list);
}
