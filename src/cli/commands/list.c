#include "cli/commands/list.h"

#include "base/path.h"
#include "cli/command.h"
#include "cli/flags/inert.h"
#include "kernel/event_catalog.h"
#include "kernel/pmu.h"
#include "kernel/trial.h"
#include "symbols/executable.h"

#include <fnmatch.h>
#include <inttypes.h>

enum {
    NAME_WIDTH = 50
};

#define AT(member) offsetof(struct list_options, member)

static const struct flag list_flags[] = {
    {'d', "desc", VALUE_NONE, NULL, store_inverted_bool, AT(no_descriptions),
     "describe vendors' events and metrics (the default)"},
    {0, "raw-dump", VALUE_NONE, NULL, store_bool, AT(only_names),
     "print only the names, on one line"},
    {'j', "json", VALUE_NONE, NULL, store_bool, AT(is_json), "print a JSON array"},
    {'v', "long-desc", VALUE_NONE, NULL, store_bool, AT(long_descriptions),
     "print the tables' longer descriptions"},
    {0, "details", VALUE_NONE, NULL, store_bool, AT(with_encodings),
     "show what each name stands for"},
    {0, "unit", VALUE_REQUIRED, "PMU", store_string, AT(unit),
     "list only the events of this PMU, as in cpu or software"},
    {0, "cputype", VALUE_REQUIRED, "KIND", store_string, AT(core_kind),
     "list only those of this kind of core, as in core or atom"},
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, AT(output), "print to a file"},
    {0, "deprecated", VALUE_NONE, NULL, store_bool, AT(with_deprecated),
     "also list the events that the tables deprecate"},
    {0, "metric-file", VALUE_REQUIRED, "PATH", store_string, AT(tables),
     "the vendor's tables: a JSON file, or a folder of the kernel's pmu-events"},
    INERT_FLAG(0, "debug", VALUE_NONE, NULL, "perk keeps no log of how it finds events"),
    {0},
};

/* Events that have a syntax and no name. */
static const struct form {
    const char *syntax;
    const char *label;
} forms[] = {
    {"rNNN", "Raw hardware event descriptor"},
    {"cpu/t1=v1[,t2=v2,t3 ...]/modifier", "Raw hardware event descriptor"},
    {"mem:<addr>[/len][:access]", "Hardware breakpoint"},
    {"kprobe:[<module>:]<function>[+offset]", "Kernel probe"},
    {"kretprobe:[<module>:]<function>", "Kernel probe"},
    {"uprobe:<path>:<function>[+offset]", "User-space probe"},
    {"uretprobe:<path>:<function>", "User-space probe"},
    {"usdt:<path>:[<provider>:]<name>", "SDT event"},
};

static const struct kind {
    const char *words[2];
    const char *label;
    const char *unit; /* unless an event names its PMU */
    bool needs_counter;
} kinds[] = {
    [EVENT_KIND_HARDWARE] = {{"hw", "hardware"}, "Hardware event", "cpu", true},
    [EVENT_KIND_SOFTWARE] = {{"sw", "software"}, "Software event", "software"},
    [EVENT_KIND_TOOL] = {{"sw", "software"}, "Tool event", "tool"},
    [EVENT_KIND_CACHE] = {{"cache", "hwcache"}, "Hardware cache event", "cpu", true},
    [EVENT_KIND_PMU] = {{"pmu", "kernel"}, "Kernel PMU event", ""},
    [EVENT_KIND_VENDOR] = {{"vendor", "pfm"}, "Vendor event", "cpu"},
    [EVENT_KIND_TRACEPOINT] = {{"tracepoint", "tracepoints"}, "Tracepoint event", "tracepoint"},
};

/* Each but the name and the label may be NULL or empty. */
struct listed_event {
    const char *name;
    const char *alias;
    const char *label;
    const char *description;
    const char *unit;
    const char *encoding;
    const struct vendor_event *entry; /* in the tables */
};

bool list_matches(const struct event_listing *listing, const char *name)
{
    const char *search = listing->search;

    if (!search)
        return true;
    return strpbrk(search, "*?[") ? !fnmatch(search, name, FNM_CASEFOLD)
                                  : !!strcasestr(name, search);
}

void list_add_object(struct text *text, const char *const members[][2], size_t count)
{
    const char *separator = "{\n";

    for (size_t i = 0; i < count; i++) {
        if (!members[i][1] || !*members[i][1])
            continue;
        text_printf(text, "%s\t\"%s\": \"", separator, members[i][0]);
        size_t start = text->size;
        text_add(text, members[i][1]);
        text_escape_for_json(text, start);
        text_add_char(text, '"');
        separator = ",\n";
    }
    text_add(text, "\n},\n");
}

/* With perf's keys. */
static void add_object(struct text *text, const struct listed_event *event)
{
    const struct vendor_event *entry = event->entry ?: &(struct vendor_event){0};
    const char *const members[][2] = {
        {"Unit", event->unit},
        {"Topic", entry->topic},
        {"EventName", event->name},
        {"EventAlias", event->alias},
        {"ScaleUnit", entry->scale_unit},
        {"EventType", event->label},
        {"Deprecated", entry->is_deprecated ? "1" : ""},
        {"BriefDescription", event->description},
        {"PublicDescription", entry->long_description},
        {"Encoding", event->encoding},
    };

    list_add_object(text, members, COUNT_OF(members));
}

static void add_description(struct text *text, const struct list_options *options,
                            const struct listed_event *event)
{
    const struct vendor_event *entry = event->entry;
    const char *words = event->description ?: "";

    if (entry && *entry->long_description && (options->long_descriptions || !*words))
        words = entry->long_description;
    if (!*words || options->no_descriptions)
        return;
    text_add(text, "       [");
    text_add_name(text, words);
    if (entry && *entry->pmu) {
        text_add(text, ". Unit: ");
        text_add_name(text, entry->pmu);
    }
    text_add(text, "]\n");
}

static void add_row(struct text *text, const struct list_options *options,
                    const struct listed_event *event)
{
    /* Of two names, perf puts the longer first. */
    const char *name = event->name, *alias = event->alias ?: "";
    const char *longer = strlen(alias) > strlen(name) ? alias : name;
    const char *shorter = longer == name ? alias : name;
    size_t start = text->size;

    if (options->is_json) {
        add_object(text, event);
        return;
    }
    if (options->only_names) {
        text_add_name(text, longer);
        text_add_char(text, ' ');
        return;
    }
    text_add(text, "  ");
    text_add_name(text, longer);
    text_printf(text, "%s%s", *shorter ? " OR " : "", shorter);
    text_add_repeated(text, ' ', NAME_WIDTH + 2 - MIN(text->size - start, NAME_WIDTH + 2));
    text_printf(text, " [%s]\n", event->label);
    add_description(text, options, event);
    if (options->with_encodings && event->encoding && *event->encoding) {
        text_add(text, "        ");
        text_add_name(text, event->encoding);
        text_add_char(text, '\n');
    }
}

/* A generic event of the hardware has none, since the kernel picks the code. */
static void add_encoding(struct text *text, const struct event_spec *spec, const char *unit)
{
    const uint64_t configs[] = {spec->attr.config1, spec->attr.config2};

    if (spec->tool || spec->attr.type == PERF_TYPE_HARDWARE ||
        spec->attr.type == PERF_TYPE_HW_CACHE)
        return;
    text_printf(text, "%s/config=%#llx", unit, spec->attr.config);
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        if (configs[i])
            text_printf(text, ",config%zu=%#" PRIx64, i + 1, configs[i]);
    }
    text_add_char(text, '/');
}

/* Adds nothing if it is of another unit. One that needs more terms has no details. */
static int add_event(struct text *row, const struct list_options *options, enum event_kind kind,
                     struct listed_event event)
{
    CLEANUP(event_specs_release) struct event_specs specs = {.tables = &no_vendor_tables};
    AUTO_TEXT struct text encoding = {0};
    const struct event_spec *chosen = NULL;

    if ((options->is_json || options->with_encodings || options->unit) &&
        event_specs_parse(&specs, event.name) == -ENOMEM)
        return -ENOMEM;
    vec_each(spec, &specs.list) {
        if (!chosen && (!options->unit || !strcmp(spec->pmu ?: kinds[kind].unit, options->unit)))
            chosen = spec;
    }
    if (options->unit && !chosen)
        return 0;
    if (chosen) {
        event.unit = chosen->pmu ?: kinds[kind].unit;
        add_encoding(&encoding, chosen, event.unit);
    }
    event.encoding = text_string(&encoding);
    add_row(row, options, &event);
    return text_status(row) ?: text_status(&encoding);
}

static int need_tables(struct event_listing *listing)
{
    if (listing->tables)
        return 0;
    TRY(vendor_tables_load(listing->options->tables, &listing->tables));
    if (listing->tables->remark)
        notify(&console_notifier, "%s", listing->tables->remark);
    return 0;
}

/* Yields 1 if one of the PMUs that were asked for counts the event, and how to write those. */
static int find_unit(const struct event_listing *listing, const struct names *pmus,
                     const struct vendor_event *entry, const char **unit)
{
    const char *wanted = listing->options->unit;

    vec_each(pmu, &pmus->list) {
        if (wanted && strcmp(wanted, *pmu) != 0 && strcmp(wanted, entry->pmu) != 0)
            continue;
        *unit = *entry->pmu ? entry->pmu : *pmu;
        int is_own = vendor_event_is_of(entry, *pmu);
        if (is_own)
            return is_own;
    }
    return 0;
}

static int add_table_rows(struct event_listing *listing, struct names *rows)
{
    AUTO_NAMES struct names pmus = {0};

    if (listing->search && strchr(listing->search, ':')) /* it is for tracepoints */
        return 0;
    TRY(need_tables(listing));
    TRY(pmu_list(&pmus));
    vec_each(entry, &listing->tables->events) {
        struct listed_event event = {entry->name, NULL, kinds[EVENT_KIND_VENDOR].label,
                                     entry->description, .entry = entry};
        AUTO_TEXT struct text row = {0};

        if ((entry->is_deprecated && !listing->options->with_deprecated) ||
            (!list_matches(listing, entry->name) && !list_matches(listing, entry->topic) &&
             !strcasestr(entry->description, listing->search)))
            continue;
        int is_present = find_unit(listing, &pmus, entry, &event.unit);
        TRY(is_present);
        if (!is_present)
            continue;

        AUTO_FREE char *encoding = TRY_MEMORY(mem_printf("%s/%s/", event.unit, entry->terms));
        event.encoding = encoding;
        add_row(&row, listing->options, &event);
        TRY(names_add(rows, mem_strdup(text_string(&row))));
        TRY(text_status(&row));
    }
    return 0;
}

static int list_kind(struct event_listing *listing, enum event_kind kind)
{
    AUTO_EVENT_CATALOG struct event_catalog catalog = {0};
    AUTO_NAMES struct names rows = {0};

    if (kind == EVENT_KIND_VENDOR)
        TRY(add_table_rows(listing, &rows));
    TRY(event_catalog_load(&catalog, kind));
    for (size_t i = 0; i < catalog.names.list.count; i++) {
        const char *name = catalog.names.list.items[i];
        const char *alias = catalog.aliases.list.count ? catalog.aliases.list.items[i] : "";
        const char *about =
            catalog.descriptions.list.count ? catalog.descriptions.list.items[i] : "";
        if (!list_matches(listing, name) && !(*alias && list_matches(listing, alias)) &&
            !strcasestr(about, listing->search))
            continue;
        if (kinds[kind].needs_counter && !trial_finds_counter(name))
            continue;
        if (kind == EVENT_KIND_VENDOR && listing->tables &&
            vendor_tables_find(listing->tables, name))
            continue;

        AUTO_TEXT struct text row = {0};
        TRY(add_event(&row, listing->options, kind,
                      (struct listed_event){name, alias, kinds[kind].label, about}));
        TRY(names_add(&rows, mem_strdup(text_string(&row))));
    }
    if (kind != EVENT_KIND_TOOL)
        names_sort(&rows);
    vec_each(row, &rows.list)
        text_add(listing->output, *row);
    return 0;
}

static int list_all_kinds(struct event_listing *listing, const char *search)
{
    listing->search = search;
    for (enum event_kind kind = 0; kind < EVENT_KIND_TRACEPOINT; kind++)
        TRY(list_kind(listing, kind));
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        if (!listing->options->only_names && !listing->options->is_json &&
            !listing->options->unit && list_matches(listing, form->syntax))
            add_row(listing->output, listing->options,
                    &(struct listed_event){form->syntax, .label = form->label});
    }
    if (list_kind(listing, EVENT_KIND_TRACEPOINT) < 0)
        notify(&console_notifier, "leaving out tracepoints: %s", failure_message());
    return list_metrics(listing, LIST_METRICS | LIST_METRIC_GROUPS);
}

/* A row for each probe, however many sites it has. */
static int list_markers(struct event_listing *listing, const char *file, const char *glob)
{
    AUTO_EXECUTABLE struct executable program = {0};
    AUTO_VEC markers found = {0};
    AUTO_NAMES struct names names = {0};

    TRY(executable_open(file, &program));
    TRY(executable_list_markers(&program, glob, &found));
    vec_each(marker, &found)
        TRY(names_add(&names, mem_strdup(marker->name)));
    names_sort(&names);
    vec_each(name, &names.list) {
        AUTO_TEXT struct text event = {0};
        unsigned sites = 0, arguments = 0;
        char about[64];

        vec_each(marker, &found) {
            bool is_first = !strcmp(marker->name, *name) && !sites++;
            for (const char *at = marker->operands; is_first && *at; at++)
                arguments += *at == '@';
        }
        snprintf(about, sizeof(about), "sites: %u, arguments: %u", sites, arguments);
        text_add_name(&event, format_path("usdt:%s:%s", file, *name).text);
        add_row(listing->output, listing->options,
                &(struct listed_event){text_string(&event), NULL, "SDT event", about});
        TRY(text_status(&event));
    }
    return 0;
}

static int list_word(struct event_listing *listing, const char *word)
{
    size_t size = listing->output->size;
    bool is_kind = false;

    listing->search = NULL;
    for (enum event_kind kind = 0; kind < COUNT_OF(kinds); kind++) {
        if (!strcmp(word, kinds[kind].words[0]) || !strcmp(word, kinds[kind].words[1])) {
            is_kind = true;
            TRY(list_kind(listing, kind));
            if (kind == EVENT_KIND_VENDOR && !listing->tables->events.count && vendor_events_lack())
                return failure(ENOTSUP, "%s", vendor_events_lack());
        }
    }
    bool is_groups = !strcmp(word, "metricgroup") || !strcmp(word, "metricgroups");
    if (is_groups || !strcmp(word, "metric") || !strcmp(word, "metrics")) {
        TRY(need_tables(listing));
        return list_metrics(listing, is_groups ? LIST_METRIC_GROUPS : LIST_METRICS);
    }
    if (!strcmp(word, "sdt") || !strcmp(word, "usdt"))
        return failure(EINVAL, "name the program or the library, as in 'perk list usdt:postgres'");
    if (starts_with(word, "usdt:")) {
        AUTO_FREE char *parts = TRY_MEMORY(mem_strdup(word + strlen("usdt:")));
        char *glob = parts;
        const char *file = strsep(&glob, ":");
        TRY(list_markers(listing, file, glob ?: "*"));
    } else if (!is_kind) {
        TRY(list_all_kinds(listing, word));
    }
    if (listing->output->size == size && !listing->options->only_names)
        notify(&console_notifier, "no event of this machine matches '%s'", word);
    return 0;
}

static int print_list(const char *path, struct text *output)
{
    CLEANUP(staged_file_release) struct staged_file file = {0};

    if (!path || !strcmp(path, "-"))
        return sink_flush(&console_stdout, output);
    TRY(text_status(output));
    TRY(staged_file_open(&file, path, 0666));
    TRY(file_write_all(file.fd, output->bytes, output->size, path));
    return staged_file_commit(&file);
}

static void event_listing_release(struct event_listing *listing)
{
    vendor_tables_free(listing->tables);
}

static int run_list(const struct invocation *invocation)
{
    AUTO_TEXT struct text output = {0};
    struct list_options *options = invocation->options;
    CLEANUP(event_listing_release) struct event_listing listing = {options, .output = &output};
    struct formatted_path core_pmu = format_path("cpu_%s", options->core_kind ?: "");

    if (options->core_kind)
        options->unit = core_pmu.text;
    text_add(&output, options->is_json ? "[\n" : "");
    if (!invocation->words[0])
        TRY(list_all_kinds(&listing, NULL));
    for (char **word = invocation->words; *word; word++)
        TRY(list_word(&listing, *word));
    if (options->is_json) {
        output.size -= output.size > strlen("[\n") ? strlen(",\n") : 0;
        text_add(&output, "\n]\n");
    }
    return print_list(options->output, &output);
}

const struct command list_command = {
    .name = "list",
    .summary = "List the events and metrics that this machine has",
    .usage =
        "[FLAGS] [hw|sw|cache|pmu|vendor|tracepoint|metric|metricgroup|usdt:PATH|TEXT|GLOB]...",
    .syntax = {.groups = (const struct flag_group[]){{list_flags, 0}, {0}}},
    .takes_words = true,
    .options_size = sizeof(struct list_options),
    .run = run_list,
};
