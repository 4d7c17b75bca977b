#include "views/report/labels.h"

#include "base/lack_of_memory.h"
#include "views/report/layout.h"

#define DEFAULT_PARENTS "^sys_|^do_page_fault"

static int pattern_compile(struct name_pattern *pattern, const char *flag, const char *text)
{
    errno = 0;
    int error = regcomp(&pattern->compiled, text, REG_EXTENDED | REG_NOSUB);
    pattern->is_compiled = !error;
    if (!error)
        return 0;

    if (error == REG_ESPACE || errno == ENOMEM)
        return out_of_memory();

    char reason[FAILURE_MESSAGE_SIZE];
    regerror(error, &pattern->compiled, reason, sizeof(reason));
    return failure(EINVAL, "%s: '%s' is not a regular expression: %s", flag, text, reason);
}

static void pattern_release(struct name_pattern *pattern)
{
    if (pattern->is_compiled)
        regfree(&pattern->compiled);
    map_release(&pattern->verdicts);
}

int labeler_init(struct labeler *labeler, const struct profile *profile,
                 const struct layout *layout)
{
    const struct report_options *options = layout->options;

    *labeler = (struct labeler){.profile = profile, .layout = layout};
    intern_init(&labeler->labels, 0);
    intern_init(&labeler->lists, 0);
    TRY(frame_table_init(&labeler->frames, profile->session, layout->details, options));
    if (layout->details & DETAIL_PARENT)
        TRY(pattern_compile(&labeler->parents, "--parent", options->parent ?: DEFAULT_PARENTS));
    return options->leaves ? pattern_compile(&labeler->leaves, "--ignore-callees", options->leaves)
                           : 0;
}

void labeler_release(struct labeler *labeler)
{
    pattern_release(&labeler->parents);
    pattern_release(&labeler->leaves);
    frame_table_release(&labeler->frames);
    intern_release(&labeler->labels);
    intern_release(&labeler->lists);
    row_types_release(&labeler->types);
    text_release(&labeler->text);
}

static int make_label(struct labeler *labeler, const struct profile_row *row,
                      const struct column *column, const struct label **label)
{
    struct draft draft = {labeler, row, column, column->argument, &labeler->text};

    labeler->text.size = 0;
    TRY(column->describe(&draft));

    const char *text = text_string(draft.text);
    TRY(text_status(draft.text));
    draft.label.text = intern_string(&labeler->frames.strings, text);
    if (!draft.label.width)
        draft.label.width = (uint32_t)draft.text->size;
    *label = draft.label.text ? intern(&labeler->labels, &draft.label, sizeof(draft.label)) : NULL;
    return *label ? 0 : -ENOMEM;
}

int labeler_describe(struct labeler *labeler, const struct profile_row *row,
                     const struct label *const **labels)
{
    const struct column_list *columns = &labeler->layout->labelled;
    const struct label *list[COLUMN_LIMIT];

    for (size_t i = 0; i < columns->count; i++)
        TRY(make_label(labeler, row, columns->items[i], &list[i]));
    *labels = intern(&labeler->lists, list, columns->count * sizeof(*list));
    return *labels ? 0 : -ENOMEM;
}

static int pattern_test(struct name_pattern *pattern, const struct symbol *symbol, bool *matches)
{
    uint64_t verdict = map_get(&pattern->verdicts, (uintptr_t)symbol);

    if (!verdict) {
        int error;
        TRY_ALLOCATING((error = regexec(&pattern->compiled, symbol->name, 0, NULL, 0)));
        verdict = 1 + !error;
        TRY(map_put(&pattern->verdicts, (uintptr_t)symbol, verdict));
    }
    *matches = verdict - 1;
    return 0;
}

/* As in perf, the search runs in the direction of the call graphs. */
int labeler_find_parent(struct labeler *labeler, const struct profile_row *row,
                        const struct symbol **parent)
{
    bool from_outside = labeler->layout->options->graph.order == ORDER_CALLER;
    bool matches = false;

    for (uint32_t i = 0; i < row->depth && !matches; i++) {
        uint32_t id = row->stack[from_outside ? row->depth - 1 - i : i];
        TRY(location_symbol(session_location(labeler->profile->session, id), parent));
        if (*parent)
            TRY(pattern_test(&labeler->parents, *parent, &matches));
    }
    if (!matches)
        *parent = NULL;
    return 0;
}

int labeler_cut_callees(struct labeler *labeler, struct arena *arena,
                        const struct profile_row **row)
{
    const struct profile_row *whole = *row;
    struct profile_row *cut = NULL;
    size_t unnamed = 0;

    for (uint32_t i = 0; i < whole->depth; i++) {
        struct location *location = session_location(labeler->profile->session, whole->stack[i]);
        const struct symbol *symbol;
        bool matches = false;

        TRY(location_symbol(location, &symbol));
        unnamed += !symbol;
        if (symbol)
            TRY(pattern_test(&labeler->leaves, symbol, &matches));
        if (!matches)
            continue;
        *row = cut = TRY_MEMORY(cut ?: arena_copy(arena, whole, sizeof(*whole)));
        cut->location = location;
        cut->stack = whole->stack + i;
        cut->depth = whole->depth - i;
        cut->unnamed_addresses =
            whole->unnamed_addresses ? whole->unnamed_addresses + unnamed : NULL;
    }
    return 0;
}

int label_compare(const struct label *a, const struct label *b)
{
    if (a == b)
        return 0;
    if (a->is_missing != b->is_missing)
        return COMPARE(a->is_missing, b->is_missing);
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    if (a->text != b->text)
        return strcmp(a->text, b->text);
    return strcmp(a->scope ? a->scope : "", b->scope ? b->scope : "");
}
