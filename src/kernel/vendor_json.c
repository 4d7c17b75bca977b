/* One JSON file of the kernel's pmu-events, or of `perf list --json`, read with Jansson. */
#include "kernel/vendor_internal.h"

#include "build_options.h"

#if HAVE_JANSSON
#include "base/lack_of_memory.h"
#include "base/parse.h"
#include "base/shared_library.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <strings.h>

#define JANSSON_CALLS(X)      \
    X(json_loadb)             \
    X(json_delete)            \
    X(json_array_size)        \
    X(json_array_get)         \
    X(json_object)            \
    X(json_object_get)        \
    X(json_object_set_new)    \
    X(json_object_iter)       \
    X(json_object_iter_next)  \
    X(json_object_iter_key)   \
    X(json_object_iter_value) \
    X(json_string_value)      \
    X(json_number_value)

SHARED_LIBRARY(jansson, "libjansson.so.4", JANSSON_CALLS)

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* One object of a file. As with a cursor, the first fault stays, and is checked once. */
struct table_entry {
    const struct vendor_reader *reader;
    const char *file;
    const char *topic;
    const json_t *own;
    const json_t *standard; /* has what `own` leaves out; or NULL */
    struct saved_failure fault;
};

/* A member of an event, and the term that it becomes. */
struct member_term {
    const char *member;
    const char *term;
};

static const struct member_term member_terms[] = {
    {"AnyThread", "any"},           {"PortMask", "ch_mask"},      {"CounterMask", "cmask"},
    {"EdgeDetect", "edge"},         {"FCMask", "fc_mask"},        {"Invert", "inv"},
    {"SampleAfterValue", "period"}, {"UMask", "umask"},           {"NodeType", "type"},
    {"RdWrMask", "rdwrmask"},       {"EnAllCores", "enallcores"}, {"EnAllSlices", "enallslices"},
    {"SliceId", "sliceid"},         {"ThreadMask", "threadmask"},
};

/* The registers that qualify one of Intel's events, and what the kernel calls them. */
static const struct extra_register {
    uint64_t msr;
    const char *term;
} extra_registers[] = {
    {0x1a6, "offcore_rsp"},
    {0x1a7, "offcore_rsp"},
    {0x3f6, "ldlat"},
    {0x3f7, "frontend"},
};

/* Intel's tables give its fixed counters made-up codes. The kernel wants the architectural ones. */
static const char *const fixed_counters[][2] = {
    {"cpu_clk_unhalted.core", "event=0x3c"},   {"cpu_clk_unhalted.ref", "event=0,umask=3"},
    {"cpu_clk_unhalted.thread", "event=0x3c"}, {"cpu_clk_unhalted.thread_any", "event=0x3c,any=1"},
    {"inst_retired.any", "event=0xc0"},        {"inst_retired.any_p", "event=0xc0"},
};
#define FIXED_COUNTER_PERIOD ",period=2000003"

/* The units that the kernel's drivers name otherwise. */
static const char *const unit_pmus[][2] = {
    {"CBO", "uncore_cbox"},   {"SBO", "uncore_sbox"},   {"iMPH-U", "uncore_arb"},
    {"QPI LL", "uncore_qpi"}, {"UPI LL", "uncore_upi"}, {"DFPMC", "amd_df"},
    {"L3PMC", "amd_l3"},      {"UMCPMC", "amd_umc"},
};

/* A unit that starts so is already a PMU's name. */
static const char *const pmu_prefixes[] = {"ali_", "amd_", "arm", "cpu", "hisi_", "imx", "uncore_"};

static void delete_json(json_t **json)
{
    if (*json)
        jansson.json_delete(*json);
}

static const json_t *find_member(const struct table_entry *entry, const char *member)
{
    const json_t *value = jansson.json_object_get(entry->own, member);
    return value || !entry->standard ? value : jansson.json_object_get(entry->standard, member);
}

/* Yields "" for one that is missing. The string is the JSON's. */
static const char *peek_string(struct table_entry *entry, const char *member)
{
    const json_t *value = find_member(entry, member);

    if (value && !json_is_string(value) && !json_is_null(value))
        failure_save(&entry->fault, failure(EINVAL, "%s must be a string", member));
    return jansson.json_string_value(value) ?: "";
}

static char *keep(struct table_entry *entry, const char *string)
{
    char *copy = arena_strdup(&entry->reader->tables->strings, string);
    if (!copy)
        failure_save(&entry->fault, -ENOMEM);
    return copy;
}

static const char *keep_text(struct table_entry *entry, struct text *text)
{
    const char *string = text_string(text);
    failure_save(&entry->fault, text_status(text));
    return keep(entry, string) ?: "";
}

static const char *keep_lower_case(struct table_entry *entry, const char *string)
{
    char *copy = keep(entry, string);
    for (char *letter = copy; letter && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return copy ?: "";
}

static const char *read_string(struct table_entry *entry, const char *member)
{
    return keep(entry, peek_string(entry, member)) ?: "";
}

/* Of a list, as in "0xB7, 0xBB", the first counts. One that is missing is 0. */
static uint64_t read_number(struct table_entry *entry, const char *member)
{
    const json_t *value = find_member(entry, member);
    uint64_t number = 0;
    char first[32];

    if (json_is_number(value)) {
        snprintf(first, sizeof(first), "%.15g", jansson.json_number_value(value));
    } else {
        const char *list = peek_string(entry, member);
        snprintf(first, sizeof(first), "%.*s", (int)strcspn(list, ","), list);
    }
    if (starts_with(first, "0X"))
        first[1] = 'x';
    if (*first && parse_unsigned(first, &number) < 0)
        failure_save(&entry->fault, failure_context(-EINVAL, "%s", member));
    return number;
}

static const char *read_latency(struct table_entry *entry)
{
    const json_t *value = find_member(entry, "RetirementLatencyMean");
    AUTO_TEXT struct text cycles = {0};

    if (!json_is_number(value))
        return read_string(entry, "RetirementLatencyMean");
    text_add_fixed(&cycles, jansson.json_number_value(value), 0, 6);
    return keep_text(entry, &cycles);
}

/* Without its last full stop, and with the remarks that perf adds. */
static const char *read_description(struct table_entry *entry, const char *member)
{
    const char *words = peek_string(entry, member), *errata = peek_string(entry, "Errata");
    AUTO_TEXT struct text text = {0};
    size_t length = strlen(words);

    if (!length)
        return "";
    while (length > 1 && words[length - 1] == ' ')
        length--;
    text_add_bytes(&text, words, words[length - 1] == '.' ? length - 1 : strlen(words));
    if (find_member(entry, "Data_LA"))
        text_printf(&text, "  Supports address when precise%s", *errata ? "." : "");
    if (*errata)
        text_printf(&text, "  Spec update: %s", errata);
    uint64_t precision = read_number(entry, "PEBS");
    if (precision && !strstr(peek_string(entry, "BriefDescription"), "(Precise Event)"))
        text_add(&text, precision == 2 ? " (Must be precise)" : " (Precise event)");
    return keep_text(entry, &text);
}

static const char *read_pmu(struct table_entry *entry)
{
    const char *unit = peek_string(entry, "Unit");
    char name[128];

    if (!*unit || !strcmp(unit, "default_core"))
        return entry->reader->core_pmu;
    for (size_t i = 0; i < COUNT_OF(unit_pmus); i++) {
        if (!strcmp(unit, unit_pmus[i][0]))
            return unit_pmus[i][1];
    }
    bool is_pmu = find_member(entry, "Encoding");
    for (size_t i = 0; i < COUNT_OF(pmu_prefixes); i++)
        is_pmu |= starts_with(unit, pmu_prefixes[i]);
    snprintf(name, sizeof(name), "%s%s", is_pmu ? "" : "uncore_", unit);
    return keep_lower_case(entry, name);
}

static void add_term(struct text *terms, const char *name, uint64_t value)
{
    bool is_decimal = value < 10 || !strcmp(name, "period");

    text_add(terms, terms->size ? "," : "");
    text_printf(terms, is_decimal ? "%s=%" PRIu64 : "%s=%#" PRIx64, name, value);
}

static void add_extra_register(struct table_entry *entry, struct text *terms)
{
    uint64_t msr = read_number(entry, "MSRIndex");

    for (size_t i = 0; i < COUNT_OF(extra_registers); i++) {
        if (extra_registers[i].msr == msr) {
            add_term(terms, extra_registers[i].term, read_number(entry, "MSRValue"));
            return;
        }
    }
    if (msr)
        failure_save(&entry->fault, failure(EINVAL, "MSRIndex %#" PRIx64 " is not known", msr));
}

static void add_terms(struct table_entry *entry, const char *name, struct text *terms)
{
    const char *listed = strchr(peek_string(entry, "Encoding"), '/');

    if (listed) {
        text_add_bytes(terms, listed + 1, strcspn(listed + 1, "/"));
        return;
    }
    for (size_t i = 0; i < COUNT_OF(fixed_counters); i++) {
        if (!strcmp(name, fixed_counters[i][0])) {
            text_printf(terms, "%s" FIXED_COUNTER_PERIOD, fixed_counters[i][1]);
            return;
        }
    }

    if (find_member(entry, "ConfigCode"))
        add_term(terms, "config", read_number(entry, "ConfigCode"));
    else if (find_member(entry, "EventidCode"))
        add_term(terms, "eventid", read_number(entry, "EventidCode"));
    else
        add_term(terms, "event",
                 read_number(entry, "EventCode") | read_number(entry, "ExtSel") << 8);
    for (size_t i = 0; i < COUNT_OF(member_terms); i++) {
        uint64_t value = read_number(entry, member_terms[i].member);
        if (value)
            add_term(terms, member_terms[i].term, value);
    }
    if (*peek_string(entry, "Filter"))
        text_printf(terms, ",%s", peek_string(entry, "Filter"));
    add_extra_register(entry, terms);
}

/* The tables and the lists also have the generic events and those of sysfs, which perk knows. */
static bool is_vendors_event(struct table_entry *entry)
{
    const char *unit = peek_string(entry, "Unit"), *topic = peek_string(entry, "Topic");

    if (!strcmp(unit, "software") || !strcmp(unit, "tool"))
        return false;
    if (find_member(entry, "EventType"))
        return *topic && !starts_with(topic, "legacy") && find_member(entry, "Encoding");
    return !find_member(entry, "LegacyConfigCode") && !find_member(entry, "LegacyCacheCode");
}

static int add_event(struct table_entry *entry, const char *name)
{
    struct vendor_tables *tables = entry->reader->tables;
    AUTO_TEXT struct text terms = {0};

    /* perf lists one that has no description as PMU/NAME/. */
    name = strchr(name, '/') ? strchr(name, '/') + 1 : name;
    AUTO_FREE char *bare = TRY_MEMORY(mem_strndup(name, strcspn(name, "/")));
    struct vendor_event event = {
        .name = keep_lower_case(entry, bare),
        .pmu = read_pmu(entry),
        .scale_unit = read_string(entry, "ScaleUnit"),
        .description = read_description(entry, "BriefDescription"),
        .long_description = read_description(entry, "PublicDescription"),
        .topic = find_member(entry, "Topic") ? read_string(entry, "Topic") : entry->topic,
        .compat = read_string(entry, "Compat"),
        .retirement_latency = read_latency(entry),
        .is_deprecated = read_number(entry, "Deprecated"),
        .order = tables->events.count,
    };

    add_terms(entry, event.name, &terms);
    event.terms = keep_text(entry, &terms);
    return vec_push(&tables->events, event);
}

static int add_metric(struct table_entry *entry, const char *name)
{
    struct vendor_tables *tables = entry->reader->tables;
    const char *compat = peek_string(entry, "Compat");
    struct vendor_metric metric = {
        .name = keep(entry, name) ?: "",
        .expression = read_string(entry, "MetricExpr"),
        .threshold = read_string(entry, "MetricThreshold"),
        .groups = read_string(entry, "MetricGroup"),
        .scale_unit = read_string(entry, "ScaleUnit"),
        .description = read_description(entry, "BriefDescription"),
        .long_description = read_description(entry, "PublicDescription"),
        .pmu = read_pmu(entry),
        .constraint = read_string(entry, "MetricConstraint"),
        .no_group = read_string(entry, "MetricgroupNoGroup"),
        .aggregation = read_string(entry, "AggregationMode"),
        .file = entry->file,
        .order = tables->metrics.count,
    };

    TRY(failure_restore(&entry->fault));
    if (!*metric.expression)
        return failure(EINVAL, "it has no MetricExpr");
    if (!strcmp(metric.description, metric.long_description))
        metric.long_description = "";
    int is_present = *compat ? vendor_compat_is_present(compat) : 1;
    return is_present > 0 ? vec_push(&tables->metrics, metric) : is_present;
}

static int add_standard(struct table_entry *entry, const char *name)
{
    json_t *shared = json_incref((json_t *)entry->own);
    const char *key = keep_lower_case(entry, name);

    return jansson.json_object_set_new(entry->reader->standards, key, shared) ? out_of_memory() : 0;
}

/* One that is neither an event nor a metric, such as the number of counters, is passed over. */
static int add_entry(struct table_entry *entry)
{
    if (!json_is_object(entry->own))
        return failure(EINVAL, "it must be an object");

    const char *standard = keep_lower_case(entry, peek_string(entry, "ArchStdEvent"));
    if (*standard)
        entry->standard = jansson.json_object_get(entry->reader->standards, standard);
    if (*standard && !entry->standard)
        return failure(EINVAL, "no file beside a mapfile.csv above it defines this ArchStdEvent");

    const char *event = peek_string(entry, "EventName"), *metric = peek_string(entry, "MetricName");
    if (entry->reader->reads_standards)
        return failure_restore(&entry->fault) ?: add_standard(entry, *event ? event : metric);
    if (*metric)
        TRY(add_metric(entry, metric));
    else if (!*event && find_member(entry, "MetricExpr"))
        return failure(EINVAL, "it has no MetricName");
    if (*event && is_vendors_event(entry))
        TRY(add_event(entry, event));
    return failure_restore(&entry->fault);
}

/* "uncore-memory.json" is about "uncore memory". */
static char *topic_of(struct arena *strings, const char *path)
{
    const char *name = basename(path);
    char *topic = arena_strndup(strings, name, strcspn(name, "."));

    for (char *dash = topic; dash && (dash = strchr(dash, '-'));)
        *dash = ' ';
    return topic;
}

static int add_entries(const struct vendor_reader *reader, const char *path, const json_t *array)
{
    const char *file = TRY_MEMORY(arena_strdup(&reader->tables->strings, path));
    const char *topic = TRY_MEMORY(topic_of(&reader->tables->strings, path));

    for (size_t i = 0; i < jansson.json_array_size(array); i++) {
        struct table_entry entry = {reader, file, topic, jansson.json_array_get(array, i)};
        int result = add_entry(&entry);
        if (result == 0)
            continue;
        const json_t *name = find_member(&entry, "EventName") ?: find_member(&entry, "MetricName")
                                                                 ?: find_member(&entry, "ArchStdEvent");
        return failure_context(result, "%s: entry %zu (%.100s)", path, i + 1,
                               jansson.json_string_value(name) ?: "unnamed");
    }
    return 0;
}

static int add_groups(struct vendor_tables *tables, const char *path, json_t *object)
{
    for (void *member = jansson.json_object_iter(object); member;
         member = jansson.json_object_iter_next(object, member)) {
        const char *name = jansson.json_object_iter_key(member);
        const char *about = jansson.json_string_value(jansson.json_object_iter_value(member));

        if (!about)
            return failure(EINVAL,
                           "%s: '%.100s' is no group's description; events and metrics go in one "
                           "array, as in the kernel's pmu-events",
                           path, name);
        name = TRY_MEMORY(arena_strdup(&tables->strings, name));
        about = TRY_MEMORY(arena_strdup(&tables->strings, about));
        TRY(vec_push(&tables->groups, (struct vendor_metric_group){name, about}));
    }
    return 0;
}

const char *vendor_json_lack(void)
{
    return jansson_load() ? NULL
                          : "vendors' tables need Jansson, and libjansson.so.4 cannot be loaded";
}

int vendor_json_read(struct vendor_reader *reader, const char *path, const struct text *json)
{
    CLEANUP(delete_json) json_t *root = NULL;
    json_error_t error;
    size_t start = strlen(BYTE_ORDER_MARK);

    if (vendor_json_lack())
        return failure(ENOTSUP, "%s", vendor_json_lack());
    if (!json->size)
        return failure(EINVAL, "%s is empty", path);
    if (reader->reads_standards && !reader->standards &&
        !(reader->standards = jansson.json_object()))
        return out_of_memory();
    if (json->size < start || memcmp(json->bytes, BYTE_ORDER_MARK, start) != 0)
        start = 0;

    TRY_ALLOCATING(
        !(root = jansson.json_loadb(json->bytes + start, json->size - start, 0, &error)));
    if (!root)
        return failure(EINVAL, "%s:%d:%d: %s", path, error.line, error.column, error.text);
    return json_is_array(root) ? add_entries(reader, path, root)
                               : add_groups(reader->tables, path, root);
}

void vendor_reader_release(struct vendor_reader *reader)
{
    delete_json(&reader->standards);
}
#else
const char *vendor_json_lack(void)
{
    return "vendors' tables need a perk built with Jansson";
}

int vendor_json_read(struct vendor_reader *reader, const char *path, const struct text *json)
{
    (void)reader;
    (void)json;
    return failure(ENOTSUP, "%s: %s", path, vendor_json_lack());
}

void vendor_reader_release(struct vendor_reader *reader)
{
    (void)reader;
}
#endif
