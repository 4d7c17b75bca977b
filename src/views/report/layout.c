#include "views/report/layout.h"

#include "base/parse.h"

enum {
    MAX_WIDTH = 4096
};

static bool has_column(const struct column_list *list, const struct column *column)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == column)
            return true;
    return false;
}

static void add_column(struct column_list *list, const struct column *column)
{
    if (!has_column(list, column))
        list->items[list->count++] = column;
}

bool layout_starts_level(const struct layout *layout, const struct column *column)
{
    return !column->is_number && !has_column(&layout->joined, column);
}

/* Whether a comma follows the last opening brace before `end`, and no closing one does. */
static bool is_joined(const char *names, size_t end)
{
    const char *brace = memrchr(names, '{', end);
    size_t size = brace ? end - (size_t)(brace - names) : 0;

    return brace && memchr(brace, ',', size) && !memchr(brace, '}', size);
}

static int note_field(struct field_names *fields, const struct field_name *name, unsigned *slot)
{
    for (*slot = 0; *slot < fields->count; ++*slot)
        if (memcmp(&fields->items[*slot], name, sizeof(*name)) == 0)
            return 0;
    if (fields->count == NAMED_FIELD_LIMIT)
        return failure(EINVAL, "the limit is %d fields; trace_fields is all", NAMED_FIELD_LIMIT);
    fields->items[fields->count++] = *name;
    return 0;
}

static int add_star(struct layout *layout, struct column_list *list)
{
    struct trace_formats *formats = layout->options->formats;

    vec_each(event, &formats->header->events) {
        for (unsigned slot = NAMED_FIELD_LIMIT; slot < FIELD_SLOT_LIMIT; slot++) {
            const struct trace_field *field;

            TRY(field_names_find(&layout->fields, slot, formats, *event, &field));
            if (!field)
                break;
            add_column(list, &field_columns[slot]);
        }
    }
    return 0;
}

/* Fails if the recording has nothing for the column, whose name may then be that of a field. */
static int check_recorded(const struct layout *layout, const struct column *column)
{
    const struct header *header = layout->options->formats->header;

    /* The other names of the means would hide a field such as "ret". */
    if ((column->shares || (column->is_mean && !column->help)) && !layout->options->by_memory)
        return failure(EINVAL, "the key '%s' is for 'perk mem report'", column->name);
    if (column->traits & TRAIT_PARALLELISM)
        return header_check_switches(header);
    if ((column->details & DETAIL_STATE || column->traits & TRAIT_WAKER) &&
        !header_has_waits(header))
        return failure(ENODATA, "the key '%s' needs waits; record with --off-cpu", column->name);
    vec_each(event, &header->events)
        if (!column->is_seconds || event_counts_time((*event)->shown))
            return 0;
    return column->is_seconds
               ? failure(ENODATA, "the key '%s' needs a clock or waits", column->name)
               : 0;
}

/* `typed` has just failed as the name of a column. */
static int add_field(struct layout *layout, struct column_list *list, const char *typed)
{
    struct field_name name;
    unsigned slot;

    TRY(field_name_parse(typed, &name));
    TRY(field_name_check(&name, layout->options->formats, failure_message()));
    TRY(note_field(&layout->fields, &name, &slot));
    if (field_name_is_star(&name))
        return add_star(layout, list);
    add_column(list, &field_columns[slot]);
    return 0;
}

static int add_named(struct layout *layout, struct column_list *list, const char *names)
{
    AUTO_FREE char *copy = TRY_MEMORY(mem_strdup(names));

    size_t found = 0;
    for (char *rest = copy, *name; (name = strtok_r(rest, "{}, ", &rest)); found++) {
        /* As in perf, names such as "snoop" and "weight" mean amounts in --fields alone. */
        bool prefers_amounts = layout->options->is_mem_report && list == &layout->shown;
        const struct column *column = prefers_amounts ? column_find_of_memory(name) : NULL;

        if (column || (column_find(name, &column) == 0 && check_recorded(layout, column) == 0))
            add_column(list, column);
        else
            TRY(add_field(layout, list, name));
        if (list->count && is_joined(names, (size_t)(name - copy)))
            add_column(&layout->joined, list->items[list->count - 1]);
    }
    return found ? 0 : failure(EINVAL, "no key is given; --help lists the keys");
}

/* A list that starts with a plus adds to the default one. */
static bool replaces_default(const char *list)
{
    return list && list[0] != '+';
}

static int add_given(struct layout *layout, struct column_list *list, const char *names,
                     const char *flag)
{
    int result = names ? add_named(layout, list, names + (names[0] == '+')) : 0;
    return result < 0 ? failure_context(result, "%s", flag) : 0;
}

#define MEMORY_KEYS \
    "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat"

/* The keys that a report has unless --sort replaces them. */
static const char *layout_default_keys(const struct report_options *options)
{
    if (options->branches == BRANCHES_COUNTED)
        return "comm,dso_from,symbol_from,symbol_to,cycles";
    if (options->by_memory)
        return options->has_pipeline_cycles || options->has_retire_latency ? MEMORY_KEYS
                   ",local_p_stage_cyc"
                                                                           : MEMORY_KEYS;
    if (options->only_tracepoints && !options->name_part)
        return "trace";
    if (options->shows_wall_time)
        return options->omits_comm ? "state,dso,symbol" : "comm,state,dso,symbol";
    return options->omits_comm ? "dso,symbol" : "comm,dso,symbol";
}

/* perf adds this empty column when the key is spelled out, and scripts count on its columns. */
static bool has_empty_ipc(const struct report_options *options)
{
    const char *sort = options->sort ?: "";
    return strstr(sort, "symbol") && !strstr(sort, "waker_symbol") && !options->is_hierarchy;
}

void text_add_sort_order(struct text *text, const struct report_options *options)
{
    bool is_new = options->is_mem_report;

    if (is_new && options->fields && !options->sort)
        return;
    text_add(text, "# Sort order   : ");
    if (!replaces_default(options->sort)) {
        text_add(text, is_new ? MEMORY_KEYS ",local_p_stage_cyc" : layout_default_keys(options));
        text_add(text, options->sort ? "," : "");
    }
    if (options->sort)
        text_add(text, options->sort + (options->sort[0] == '+'));
    text_add(text, is_new && has_empty_ipc(options) ? ",ipc_null\n" : "\n");
}

/* The amounts that come before the keys. */
static int plan_amounts(struct layout *layout, struct column_list *amounts)
{
    const struct report_options *options = layout->options;
    const char *names = "overhead_children,overhead";
    struct column_list all = {0};

    if (options->latency == LATENCY_FIRST)
        names = "latency_children,overhead_children,latency,overhead";
    else if (options->latency == LATENCY_IF_PARALLEL)
        names = "overhead_children,latency_children,overhead,latency";
    else if (options->shows_wall_time)
        names = "overhead_children,seconds_children,overhead,seconds";
    if (!replaces_default(options->fields))
        TRY(add_named(layout, &all, names));

    /* As in perf, a --sort that names one of these stands for all of them. */
    const char *sort = options->sort ?: "";
    bool are_named = options->latency == LATENCY_IF_PARALLEL &&
                     (strstr(sort, "overhead") || strstr(sort, "latency"));
    vec_each(column, &all)
        if (!are_named && (options->children || !(*column)->has_children))
            add_column(amounts, *column);
    return 0;
}

static int plan_order(struct layout *layout)
{
    const struct report_options *options = layout->options;
    struct column_list *order = &layout->order;
    const char *sort = options->sort ? options->sort : "";

    vec_each(amount, &layout->shown)
        if (!strstr(sort, (*amount)->name))
            add_column(order, *amount);
    if (options->sort ? !replaces_default(sort) : !replaces_default(options->fields))
        TRY(add_named(layout, order, layout_default_keys(options)));
    TRY(add_given(layout, order, options->sort, "--sort"));

    if (has_empty_ipc(options))
        TRY(add_named(layout, order, "ipc_null"));
    return options->parent ? add_named(layout, order, "parent") : 0;
}

static int plan_shown(struct layout *layout)
{
    const struct report_options *options = layout->options;
    struct column_list *shown = &layout->shown;

    if (!replaces_default(options->fields)) {
        if (options->show_modes)
            TRY(add_named(layout, shown, "overhead_sys,overhead_us"));
        if (options->show_samples)
            TRY(add_named(layout, shown, "sample"));
        if (options->show_period)
            TRY(add_named(layout, shown, "period"));
    }
    return add_given(layout, shown, options->fields, "--fields");
}

static int parse_widths(const char *list, unsigned *widths)
{
    AUTO_FREE char *copy = TRY_MEMORY(mem_strdup(list));

    char *rest = copy;
    for (size_t i = 0; rest && i < COLUMN_LIMIT; i++) {
        const char *word = strsep(&rest, ",");
        uint64_t width = 0;
        if (*word && (parse_unsigned(word, &width) < 0 || width > MAX_WIDTH))
            return failure(EINVAL, "--column-widths: '%s' is not a width from 0 to %d", word,
                           MAX_WIDTH);
        widths[i] = (unsigned)width;
    }
    return 0;
}

static int gather_needs(struct layout *layout)
{
    layout->details = layout->options->hides_orphans ? DETAIL_PARENT : 0;
    for (size_t i = 0; i < layout->shown.count; i++) {
        const struct column *column = layout->shown.items[i];

        if (column->traits & TRAITS_OF_BRANCHES && layout->options->branches != BRANCHES_COUNTED)
            return failure(EINVAL, "the key '%s' needs branch stacks; record and report with -b",
                           column->name);
        layout->details |= column->details;
        layout->traits |= column->traits;
        layout->has_shares |= column->shares != SHARES_NONE;
        layout->has_means |= column->is_mean;
        if (column->describe)
            add_column(&layout->labelled, column);
    }
    if (layout->options->name_part && !(layout->details & DETAIL_FUNCTION))
        return failure(EINVAL, "--symbol-filter needs the key 'symbol'");
    return 0;
}

int layout_plan(const struct report_options *options, struct layout *layout)
{
    *layout = (struct layout){
        .options = options,
        .overhead_is_self = options->children && !replaces_default(options->fields),
    };
    if (options->separator && options->separator[0] == '.')
        return failure(EINVAL, "--field-separator cannot start with a full stop, which replaces "
                               "the separator within names");
    TRY(plan_amounts(layout, &layout->shown));
    TRY(plan_order(layout));
    TRY(plan_shown(layout));
    vec_each(column, &layout->order)
        add_column(&layout->shown, *column);
    vec_each(column, &layout->shown)
        add_column(&layout->order, *column);
    TRY(gather_needs(layout));
    return options->widths ? parse_widths(options->widths, layout->chosen_widths) : 0;
}

static bool remove_column(struct column_list *list, const struct column *column)
{
    size_t before = list->count;

    list->count = 0;
    for (size_t i = 0; i < before; i++)
        if (list->items[i] != column)
            list->items[list->count++] = list->items[i];
    return list->count < before;
}

int layout_hide_chosen(struct layout *layout, const struct session *session, struct text *heading)
{
    struct sole_names sole = session_sole_names(session);
    const char *keys[] = {"comm", "dso", "symbol"};
    const char *names[] = {sole.comm, sole.binary, sole.symbol};
    struct column_list shown = layout->shown;

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct column *column;
        TRY(column_find(keys[i], &column));
        if (names[i] && remove_column(&shown, column) && heading) {
            text_printf(heading, "# %s: ", keys[i]);
            text_add_name(heading, names[i]);
            text_add_char(heading, '\n');
        }
    }
    for (size_t i = 0; i < shown.count; i++)
        if (!shown.items[i]->is_number)
            layout->shown = shown;
    return 0;
}

const char *layout_title(const struct layout *layout, const struct column *column,
                         const struct section *section, const struct trace_field **field)
{
    *field = NULL;
    if (column->is_seconds && !event_counts_time(section->events.items[0].event))
        return NULL;
    if (column->shares)
        return section->shares.titles[column->shares];
    if (column->traits == TRAIT_PIPELINE_CYCLES && !column->is_mean &&
        layout->options->has_retire_latency)
        return column->is_summed ? "Retire Latency" : "Local Retire Latency";
    if (!column_is_field(column))
        return column == overhead_column && layout->overhead_is_self ? "Self" : column->title;

    /* Collecting has compiled the formats, so this cannot fail. */
    vec_each(member, &section->events)
        if (field_names_find(&layout->fields, (unsigned)(column - field_columns),
                             layout->options->formats, member->event, field) >= 0 &&
            *field)
            return (*field)->name;
    return NULL;
}

size_t layout_label_index(const struct layout *layout, const struct column *column)
{
    for (size_t i = 0; i < layout->labelled.count; i++)
        if (layout->labelled.items[i] == column)
            return i;
    return NO_LABEL;
}

const struct label *layout_label(const struct layout *layout, const struct column *column,
                                 const struct entry *entry)
{
    static const struct label none = {""};
    size_t index = layout_label_index(layout, column);

    return index == NO_LABEL ? &none : entry->key.task->labels[index];
}
