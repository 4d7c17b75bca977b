/* What stands between the slashes of an event, as in cpu/mem-loads,ldlat=30,period=1000/. */
#include "kernel/event_internal.h"

#include "base/parse.h"
#include "base/path.h"
#include "base/suggest.h"
#include "base/text.h"
#include "kernel/generic_events.h"
#include "kernel/pmu.h"

#include <ctype.h>
#include <strings.h>

struct term {
    const char *name;
    const char *value; /* NULL if there is no '=' */
};

struct terms {
    char *text; /* what the terms point into */
    VEC(struct term) list;
};

static void terms_release(struct terms *terms)
{
    free(terms->text);
    vec_release(&terms->list);
}

static char *trim(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';

    size_t length = strlen(text);
    if (length < 2 || text[0] != '\'' || text[length - 1] != '\'')
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static int terms_split(struct terms *terms, const char *text)
{
    terms->text = TRY_MEMORY(mem_strdup(text));

    for (char *rest = terms->text; *rest;) {
        char *value = rest;
        for (bool is_quoted = false; *rest && (is_quoted || *rest != ','); rest++)
            is_quoted ^= *rest == '\'';
        if (*rest)
            *rest++ = '\0';
        char *name = strsep(&value, "=");
        TRY(vec_push(&terms->list, (struct term){trim(name), value ? trim(value) : NULL}));
    }
    return 0;
}

static bool terms_have(const struct terms *terms, const char *name)
{
    vec_each(term, &terms->list) {
        if (!strcmp(term->name, name))
            return true;
    }
    return false;
}

static int store_number(void *field, const char *value)
{
    *(uint64_t *)field = 1;
    return value ? parse_unsigned(value, field) : 0;
}

static int store_positive(void *field, const char *value)
{
    uint64_t *number = field;
    TRY(store_number(number, value));
    return *number && *number <= INT64_MAX ? 0 : failure(ERANGE, "it must be from 1 to 2^63 - 1");
}

static int store_text(void *field, const char *value)
{
    return value && *value ? event_spec_set(field, value) : failure(EINVAL, "it needs a value");
}

static int store_choice(void *field, const char *value)
{
    uint64_t number;
    TRY(store_number(&number, value));
    *(enum event_choice *)field = number ? EVENT_ON : EVENT_OFF;
    return number <= 1 ? 0 : failure(ERANGE, "it must be 0 or 1");
}

static int store_opposite(void *field, const char *value)
{
    enum event_choice *choice = field;
    TRY(store_choice(choice, value));
    *choice = *choice == EVENT_ON ? EVENT_OFF : EVENT_ON;
    return 0;
}

#define FIELD(name) offsetof(struct event_spec, name)

static const struct common_term {
    const char *name;
    int (*store)(void *field, const char *value); /* NULL if only perf has it */
    size_t offset;
} common_terms[] = {
    {"config", store_number, FIELD(attr.config)},
    {"config1", store_number, FIELD(attr.config1)},
    {"config2", store_number, FIELD(attr.config2)},
    {"config3", store_number, FIELD(attr) + EVENT_CONFIG3_OFFSET},
    {"name", store_text, FIELD(name)},
    {"period", store_positive, FIELD(terms.period)},
    {"freq", store_positive, FIELD(terms.frequency)},
    {"call-graph", store_text, FIELD(terms.call_graph)},
    {"stack-size", store_positive, FIELD(terms.stack_size)},
    {"max-stack", store_positive, FIELD(terms.max_stack)},
    {"time", store_choice, FIELD(terms.time)},
    {"inherit", store_choice, FIELD(terms.inherit)},
    {"no-inherit", store_opposite, FIELD(terms.inherit)},
    {"overwrite", store_choice, FIELD(terms.overwrite)},
    {"no-overwrite", store_opposite, FIELD(terms.overwrite)},
    {"no-inlines", store_opposite, FIELD(terms.inlines)},
    {"percore", store_choice, FIELD(terms.per_core)},
    {"aux-output"},
    {"aux-sample-size"},
    {"branch_type"},
    {"metric-id"},
    {"nr"},
    {0},
};

static int refuse_term(const char *pmu, const char *name)
{
    struct suggestion suggestion = {.typed = name};
    AUTO_NAMES struct names fields = {0};
    AUTO_NAMES struct names aliases = {0};
    AUTO_TEXT struct text known = {0};

    if (pmu) {
        TRY(pmu_list_terms(pmu, &fields));
        TRY(pmu_list_aliases(pmu, &aliases));
    }
    vec_each(alias, &aliases.list)
        suggestion_offer(&suggestion, *alias);
    for (const struct common_term *term = common_terms; term->store; term++)
        TRY(names_add(&fields, mem_strdup(term->name)));
    vec_each(field, &fields.list) {
        suggestion_offer(&suggestion, *field);
        text_printf(&known, known.size ? ", %s" : "; the terms are %s", *field);
    }
    const char *hint = suggestion_hint(&suggestion, "");
    return failure(EINVAL, "it is unknown%s", *hint ? hint : text_string(&known));
}

static const struct common_term *find_common_term(const char *name)
{
    for (const struct common_term *common = common_terms; common->name; common++) {
        if (!strcmp(name, common->name))
            return common;
    }
    return NULL;
}

/* As in cs_etm/@tmc_etr0/, which says where the trace is to go. */
static int store_sink(struct event_spec *spec, const char *sink)
{
    AUTO_NAMES struct names sinks = {0};
    AUTO_TEXT struct text known = {0};
    char format[PMU_LINE_SIZE];
    uint64_t id = pmu_number(spec->pmu, format_path("sinks/%s", sink).text, UINT64_MAX);

    if (id != UINT64_MAX && pmu_read(spec->pmu, format, "format/sinkid"))
        return pmu_format_store(format, id, spec);
    TRY(pmu_list_folder(spec->pmu, "sinks", &sinks));
    vec_each(name, &sinks.list)
        text_printf(&known, known.size ? ", %s" : ", or give one of %s", *name);
    return failure(ENOENT, "there is no CoreSight sink '%.100s'; leave it to the kernel%s", sink,
                   text_string(&known));
}

static int store_term(struct event_spec *spec, const struct term *term)
{
    const struct common_term *common = find_common_term(term->name);
    if (common)
        return common->store
                   ? common->store((char *)spec + common->offset, term->value)
                   : failure(ENOTSUP, "perf has it, but it is not supported; leave it out");
    if (spec->pmu && *term->name == '@')
        return store_sink(spec, term->name + 1);

    char format[PMU_LINE_SIZE];
    uint64_t number;
    if (spec->pmu && pmu_read(spec->pmu, format, "format/%s", term->name)) {
        TRY(store_number(&number, term->value));
        return pmu_format_store(format, number, spec);
    }
    bool is_bare = spec->pmu && !term->value;
    if (is_bare && generic_event_for_pmu(term->name, spec))
        return 0;
    return refuse_term(spec->pmu, term->name);
}

static int apply_term(struct event_spec *spec, const struct term *term)
{
    int result = store_term(spec, term);
    return result < 0 ? failure_context(result, "term '%.100s'", term->name) : 0;
}

/* An event that one of the terms names. */
struct named_event {
    const struct term *term; /* NULL if none does */
    const char *name;
    const struct vendor_event *vendors; /* NULL if it is from sysfs */
};

static int apply_definition(struct event_spec *spec, const char *alias, const char *definition,
                            const struct terms *given)
{
    CLEANUP(terms_release) struct terms terms = {0};

    TRY(terms_split(&terms, definition));
    vec_each(term, &terms.list) {
        if (!term->value || strcmp(term->value, "?") != 0)
            TRY(apply_term(spec, term));
        else if (!terms_have(given, term->name))
            return failure(EINVAL, "it needs a value for '%s', as in %s/%s,%s=1/", term->name,
                           spec->pmu, alias, term->name);
    }
    return 0;
}

static int apply_alias(struct event_spec *spec, const char *alias, const struct terms *given)
{
    char line[PMU_LINE_SIZE];

    if (!pmu_read(spec->pmu, line, "events/%s", alias))
        return -EIO;
    TRY(apply_definition(spec, alias, line, given));
    if (pmu_read(spec->pmu, line, "events/%s.unit", alias))
        TRY(event_spec_set(&spec->unit, line));
    if (pmu_read(spec->pmu, line, "events/%s.scale", alias))
        TRY(parse_decimal(line, &spec->scale));
    spec->is_snapshot = pmu_read(spec->pmu, line, "events/%s.snapshot", alias);
    return 0;
}

static int apply_vendor_event(struct event_spec *spec, const struct vendor_event *event,
                              const struct terms *given)
{
    const char *unit = "";
    int result = apply_definition(spec, event->name, event->terms, given)
                     ?: vendor_scale_parse(event->scale_unit, &spec->scale, &unit);
    if (result < 0)
        return failure_context(result, "the table has %s/%.200s/ for '%.200s'", spec->pmu,
                               event->terms, event->name);
    spec->terms.usual_period = spec->terms.period;
    spec->terms.period = 0;
    return *unit ? event_spec_set(&spec->unit, unit) : 0;
}

/* Only a word that means nothing else is worth loading the tables for. */
static bool is_unknown_word(const struct event_spec *spec, const char *word)
{
    char format[PMU_LINE_SIZE];

    return isalpha((unsigned char)*word) && !find_common_term(word) &&
           !generic_event_find(word, &(struct event_spec){0}) &&
           !pmu_read(spec->pmu, format, "format/%s", word);
}

/* Both "ALIAS" and "event=ALIAS" name one. `found->name` stays NULL if the term does not. */
static int find_named_event(const struct event_spec *spec, const struct names *aliases,
                            struct event_specs *specs, struct named_event *found)
{
    const struct term *term = found->term;
    const char *word = term->value ?: term->name;
    const struct vendor_tables *tables;

    if (!spec->pmu || (term->value && strcmp(term->name, "event") != 0))
        return 0;
    vec_each(alias, &aliases->list) {
        if (!found->name && !strcasecmp(*alias, word))
            found->name = *alias;
    }
    if (!found->name && spec->core_type && !term->value)
        found->name = generic_event_alias(word, spec->pmu);
    if (found->name || !specs || !is_unknown_word(spec, word))
        return 0;

    TRY(event_specs_tables(specs, &tables));
    TRY(vendor_tables_find_on(tables, word, spec->pmu, &found->vendors));
    found->name = found->vendors ? found->vendors->name : NULL;
    return 0;
}

int terms_apply(struct event_spec *spec, const char *text, struct event_specs *specs)
{
    CLEANUP(terms_release) struct terms terms = {0};
    AUTO_NAMES struct names aliases = {0};
    struct named_event chosen = {0};

    TRY(terms_split(&terms, text));
    if (spec->pmu && terms.list.count)
        TRY(pmu_list_aliases(spec->pmu, &aliases));

    /* An alias goes first, wherever it stands, so that the other terms override its own. */
    vec_each(term, &terms.list) {
        struct named_event found = {term};
        TRY(find_named_event(spec, &aliases, specs, &found));
        if (found.name && chosen.name)
            return failure(EINVAL, "'%s' and '%s' are two events; give one", chosen.name,
                           found.name);
        chosen = found.name ? found : chosen;
    }
    if (chosen.vendors)
        TRY(apply_vendor_event(spec, chosen.vendors, &terms));
    else if (chosen.name)
        TRY(apply_alias(spec, chosen.name, &terms));
    vec_each(term, &terms.list) {
        if (term != chosen.term)
            TRY(apply_term(spec, term));
    }
    if (spec->terms.period && spec->terms.frequency)
        return failure(EINVAL, "period and freq both say how often to sample; give only one");
    return 0;
}
