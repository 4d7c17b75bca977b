#include "views/report/labels.h"

#include "base/lack_of_memory.h"
#include "views/report/layout.h"

#define DEFAULT_PARENTS "^sys_|^do_page_fault"

enum {
    LEAST_KNOWN_LABELS = 1 << 12,
    MOST_KNOWN_LABELS = 1 << 17,
    ROWS_PER_KNOWN_LABEL = 4,
    SLOTS_PER_SEARCH = 8,
};

/* What a column last made of its traits. */
struct known_label {
    uint64_t traits[2];
    const struct label *label;
};

struct label_cache {
    struct known_label *slots; /* by a hash of the traits */
    size_t mask;
    size_t places[2]; /* of the traits in a row; the same twice if there is one */
};

struct label_maker {
    _Alignas(CACHE_LINE_SIZE) struct text text;
    struct row_types types;
    struct label_cache caches[COLUMN_LIMIT]; /* for each labelled column */
};

static void label_maker_release(struct label_maker *maker)
{
    text_release(&maker->text);
    row_types_release(&maker->types);
    for (size_t i = 0; i < COUNT_OF(maker->caches); i++)
        free(maker->caches[i].slots);
}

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
    intern_init(&labeler->lists, 0);
    TRY(frame_table_init(&labeler->frames, profile->session, layout->details, options));
    labeler->labels = TRY_MEMORY(mem_zeroed(layout->labelled.count, sizeof(*labeler->labels)));
    while (labeler->column_count < layout->labelled.count)
        intern_init(&labeler->labels[labeler->column_count++], 0);
    if (layout->labelled.count)
        labeler->makers =
            TRY_MEMORY(mem_aligned(session_workers(profile->session), sizeof(*labeler->makers)));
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
    for (size_t i = 0; i < labeler->column_count; i++)
        intern_release(&labeler->labels[i]);
    free(labeler->labels);
    intern_release(&labeler->lists);
    for (unsigned i = 0; labeler->makers && i < session_workers(labeler->profile->session); i++)
        label_maker_release(&labeler->makers[i]);
    free(labeler->makers);
}

static uint16_t plain_size_of(const char *text)
{
    size_t size = 0;

    while (text[size] >= ' ' && text[size] <= '~')
        size++;
    return text[size] || size > UINT16_MAX ? 0 : (uint16_t)size;
}

static int make_label(struct labeler *labeler, struct label_maker *maker,
                      const struct profile_row *row, size_t index, const struct label **label)
{
    const struct column *column = labeler->layout->labelled.items[index];
    struct draft draft = {labeler, row, column, column->argument, &maker->text, &maker->types};

    maker->text.size = 0;
    TRY(column->describe(&draft));

    const char *text = text_string(draft.text);
    TRY(text_status(draft.text));
    draft.label.plain_size = plain_size_of(text);
    draft.label.text = intern_string(&labeler->frames.strings, text);
    if (!draft.label.width)
        draft.label.width = (uint32_t)draft.text->size;
    *label = draft.label.text ? intern(&labeler->labels[index], &draft.label, sizeof(draft.label))
                              : NULL;
    return *label ? 0 : -ENOMEM;
}

/* Places and addresses are many, and the values of other traits few. */
static int start_cache(const struct profile *profile, unsigned traits, struct label_cache *cache)
{
    unsigned first = traits & -traits;
    size_t wanted = traits & TRAITS_OF_LOCATIONS ? profile->rows.count / ROWS_PER_KNOWN_LABEL : 0;
    size_t count = LEAST_KNOWN_LABELS;

    if (traits == first)
        wanted = MIN(wanted, session_location_count(profile->session));
    while (count < MIN(wanted, MOST_KNOWN_LABELS))
        count *= 2;
    cache->mask = count - 1;
    cache->places[0] = profile_trait_place(profile, first);
    cache->places[1] = profile_trait_place(profile, traits - first ?: first);
    cache->slots = TRY_MEMORY(mem_zeroed(count + SLOTS_PER_SEARCH, sizeof(*cache->slots)));
    return 0;
}

/* The second trait is the finer one. */
static struct known_label *slot_of(const struct label_cache *cache, const struct profile_row *row)
{
    return &cache->slots[hash_u64(row->traits[cache->places[1]]) & cache->mask];
}

static int find_label(struct labeler *labeler, struct label_maker *maker,
                      const struct profile_row *row, size_t index, const struct label **label)
{
    const struct column *column = labeler->layout->labelled.items[index];
    struct label_cache *cache = &maker->caches[index];

    if (!column->is_by_traits)
        return make_label(labeler, maker, row, index, label);
    if (!cache->slots)
        TRY(start_cache(labeler->profile, column->traits, cache));

    struct known_label *home = slot_of(cache, row);
    struct known_label *known = home;
    uint64_t first = row->traits[cache->places[0]];
    uint64_t second = row->traits[cache->places[1]];
    for (; known < home + SLOTS_PER_SEARCH && known->label; known++) {
        *label = known->label;
        if (known->traits[0] == first && known->traits[1] == second)
            return 0;
    }
    TRY(make_label(labeler, maker, row, index, label));
    *(known < home + SLOTS_PER_SEARCH ? known : home) =
        (struct known_label){{first, second}, *label};
    return 0;
}

void labeler_prefetch(const struct labeler *labeler, unsigned worker, const struct profile_row *row)
{
    for (size_t i = 0; i < labeler->column_count; i++) {
        const struct label_cache *cache = &labeler->makers[worker].caches[i];
        if (cache->mask >= LEAST_KNOWN_LABELS && cache->slots)
            prefetch(slot_of(cache, row));
    }
}

int labeler_describe(struct labeler *labeler, unsigned worker, const struct profile_row *row,
                     const struct label **labels)
{
    for (size_t i = 0; i < labeler->layout->labelled.count; i++)
        TRY(find_label(labeler, &labeler->makers[worker], row, i, &labels[i]));
    return 0;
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
