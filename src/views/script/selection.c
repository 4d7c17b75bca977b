#include "views/script/selection.h"

#include "base/suggest.h"
#include "format/synthetic.h"
#include "views/script/fields.h"

static const field_set PLACE_FIELDS = FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO);
static const field_set HEADING_FIELDS =
    FIELD(COMM) | FIELD(TID) | FIELD(CPU) | FIELD(TIME) | FIELD(EVENT);

static const char *const kind_names[KIND_COUNT] = {
    [KIND_HARDWARE] = "hw", [KIND_SOFTWARE] = "sw",      [KIND_TRACEPOINT] = "trace",
    [KIND_RAW] = "raw",     [KIND_BREAKPOINT] = "break", [KIND_SYNTHETIC] = "synth",
};

static const char *const unsupported_fields[] = {
    "iregs",          "uregs",          "brstack", "brstacksym", "brstackoff", "brstackinsn",
    "brstackinsnlen", "data_src",       "weight",  "bpf-output", "callindent", "insn",
    "insnlen",        "phys_addr",      "metric",  "srccode",    "ipc",        "tod",
    "data_page_size", "code_page_size", "ins_lat",
};

static int find_field(const char *name, field_set *field)
{
    struct suggestion suggestion = {.typed = name};

    for (unsigned i = 0; i < FIELD_COUNT; i++) {
        *field = (field_set)1 << i;
        if (strcmp(field_table[i].name, name) == 0)
            return 0;
        suggestion_offer(&suggestion, field_table[i].name);
    }
    for (size_t i = 0; i < COUNT_OF(unsupported_fields); i++)
        if (strcmp(unsupported_fields[i], name) == 0)
            return failure(ENOTSUP, "perf's field '%s' is not supported", name);

    const char *hint = suggestion_hint(&suggestion, "");
    return failure(EINVAL, "unknown field '%s'%s", name,
                   *hint ? hint : "; 'perk script --help' lists the fields");
}

static int parse_fields(char *list, struct field_choice *choice)
{
    bool changes = false;

    *choice = (struct field_choice){.replaces_defaults = !*list};
    for (char *rest, *word = strtok_r(list, ", ", &rest); word;
         word = strtok_r(NULL, ", ", &rest)) {
        bool has_sign = *word == '+' || *word == '-';
        field_set field;

        TRY(find_field(word + has_sign, &field));
        choice->added = *word == '-' ? choice->added & ~field : choice->added | field;
        choice->removed = *word == '-' ? choice->removed | field : choice->removed & ~field;
        choice->replaces_defaults |= !has_sign;
        changes |= has_sign;
    }
    if (changes && choice->replaces_defaults)
        return failure(EINVAL, "either list the fields or change them with + and -, not both");
    return 0;
}

static void merge(struct field_choice *into, struct field_choice choice)
{
    if (choice.replaces_defaults) {
        *into = choice;
        return;
    }
    into->added = (into->added | choice.added) & ~choice.removed;
    into->removed = (into->removed | choice.removed) & ~choice.added;
}

int field_selection_apply(struct field_selection *selection, const char *list)
{
    AUTO_FREE char *copy = mem_strdup(list);
    if (!copy)
        return -ENOMEM;

    char *colon = strchr(copy, ':');
    struct field_choice choice;
    if (!*copy)
        return failure(EINVAL, "the list of fields is empty");
    TRY(parse_fields(colon ? colon + 1 : copy, &choice));
    if (colon)
        *colon = '\0';

    bool applied = false;
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        if (!colon || (kind_names[kind] && strcmp(kind_names[kind], copy) == 0)) {
            merge(&selection->kinds[kind], choice);
            applied = true;
        }
    }
    if (!applied)
        return failure(EINVAL, "unknown kind of event '%s'; use hw, sw, trace, raw, break or synth",
                       copy);
    return 0;
}

static enum choice_kind kind_of(const struct event *event)
{
    switch (event->attr.type) {
    case PERF_TYPE_HARDWARE:
    case PERF_TYPE_HW_CACHE:
        return KIND_HARDWARE;
    case PERF_TYPE_SOFTWARE:
        return KIND_SOFTWARE;
    case PERF_TYPE_TRACEPOINT:
        return KIND_TRACEPOINT;
    case PERF_TYPE_RAW:
        return KIND_RAW;
    case PERF_TYPE_BREAKPOINT:
        return KIND_BREAKPOINT;
    case EVENT_TYPE_SYNTHETIC:
        return KIND_SYNTHETIC;
    default:
        return KIND_OTHER;
    }
}

static field_set default_fields(enum choice_kind kind, bool with_stacks)
{
    if (kind == KIND_TRACEPOINT)
        return HEADING_FIELDS | FIELD(TRACE) | (with_stacks ? PLACE_FIELDS : 0);
    if (kind == KIND_SYNTHETIC)
        return HEADING_FIELDS | FIELD(SYNTH) | PLACE_FIELDS;
    return HEADING_FIELDS | FIELD(PERIOD) | PLACE_FIELDS;
}

int field_selection_for_event(const struct field_selection *selection, const struct event *event,
                              bool with_stacks, field_set *fields)
{
    enum choice_kind kind = kind_of(event);
    const struct field_choice *choice = &selection->kinds[kind];
    field_set defaults = choice->replaces_defaults ? 0 : default_fields(kind, with_stacks);

    if (defaults && event_is_branch_trace(event) && event_samples(event, PERF_SAMPLE_ADDR))
        defaults |= FIELD(ADDR);
    *fields = (defaults | choice->added) & ~choice->removed;
    if (kind != KIND_TRACEPOINT)
        *fields &= ~FIELD(TRACE);
    if (kind != KIND_SYNTHETIC)
        *fields &= ~FIELD(SYNTH);
    for (unsigned i = 0; i < FIELD_COUNT; i++) {
        const struct field_row *row = &field_table[i];
        field_set field = (field_set)1 << i;
        if (!(*fields & field) || !row->needs || event_samples(event, row->needs))
            continue;

        if (choice->added & field && !event_is_dummy(event) && !event->is_synthesized &&
            kind != KIND_OTHER)
            return failure(ENODATA, "the samples of %s have no field '%s'%s%s", event->name,
                           row->name, row->record_flag ? "; record them with " : "",
                           row->record_flag ?: "");
        *fields &= ~field;
    }
    return 0;
}

void field_selection_describe(struct text *help)
{
    text_add(help, "\nFields:\n");
    for (unsigned i = 0; i < FIELD_COUNT; i++)
        text_printf(help, "  %-16s %s\n", field_table[i].name, field_table[i].help);
}
