#include "views/flamegraph/code.h"

#include "views/flamegraph/source.h"

enum {
    SOURCE_CONTEXT = 2,       /* lines on each side of a hot one */
    INSTRUCTION_CONTEXT = 16, /* likewise */
    MOST_LISTINGS = 1000,     /* of an event: a function needs one part in so many */
};

void flame_code_init(struct flame_code *code)
{
    intern_init(&code->texts, offsetof(struct flame_source_text, key));
}

void flame_code_release(struct flame_code *code)
{
    intern_release(&code->texts);
    vec_release(&code->listings);
    vec_release(&code->listing_lines);
    arena_release(&code->strings);
}

static int keep_text(struct flame_code *code, struct flame_text_key key, const char *text)
{
    struct flame_source_text *kept = TRY_MEMORY(intern(&code->texts, &key, sizeof(key)));

    if (!kept->text)
        kept->text = TRY_MEMORY(arena_strdup(&code->strings, text));
    return 0;
}

static int add_text_around(struct flame_source *source, struct annotator *annotator,
                           struct binary *binary, const struct flame_line *hot)
{
    AUTO(annotation) struct annotation *excerpt = NULL;
    struct flame_text_key key = {hot->file, 0, vec_last(&source->recordings)->is_old};
    struct source_frame place = {.file = hot->file->path, .line = (uint32_t)hot->number};

    TRY(annotation_build_excerpt(annotator, binary, place, SOURCE_CONTEXT, &excerpt));
    vec_each(note, &excerpt->notes)
        TRY(keep_text(&source->code, key, *note));
    vec_each(line, &excerpt->lines) {
        key.number = line->line_number;
        TRY(keep_text(&source->code, key, line->text));
    }
    return 0;
}

static int add_texts(struct flame_source *source, const struct session *session,
                     struct annotator *annotator)
{
    AUTO_FREE bool *is_done = TRY_MEMORY(mem_zeroed(intern_count(&source->lines.table) + 1, 1));
    AUTO_VEC flame_line_list found = {0};

    for (uint32_t id = 0; id < session_location_count(session); id++) {
        struct binary *binary = session_location(session, id)->key.binary;

        for (int inlines = 0; inlines < 2; inlines++) {
            TRY(flame_lines_at(&source->lines, source->sums, id, inlines, &found));
            vec_each(line, &found) {
                if (!*line || is_done[intern_id(*line)])
                    continue;
                is_done[intern_id(*line)] = true;
                TRY(add_text_around(source, annotator, binary, *line));
            }
        }
    }
    return 0;
}

/* A jump within the function ends in "ADDRESS <NAME+0x10>", where a C++ name can fill a page. */
static const char *keep_listed_text(struct flame_code *code, const struct annotation *annotation,
                                    const struct annotation_line *line)
{
    const char *end = line->target_line == NO_LINE ? NULL : strstr(line->text, " <");

    if (!end)
        return arena_strdup(&code->strings, line->text);
    while (end > line->text && end[-1] != ' ')
        end--;
    AUTO_FREE char *text = mem_printf("%.*s+%x", (int)(end - line->text), line->text,
                                      annotation->lines.items[line->target_line].offset);
    return text ? arena_strdup(&code->strings, text) : NULL;
}

/* Keeps the lines that are near a sampled instruction. */
static int add_listing_lines(struct flame_code *code, const struct annotation *annotation)
{
    const struct annotation_line *lines = annotation->lines.items;
    size_t count = annotation->lines.count;
    size_t next = 0;

    for (size_t hot = 0; hot < count; hot++) {
        if (lines[hot].kind != LINE_INSTRUCTION || !lines[hot].costs->samples)
            continue;
        if (hot > next + INSTRUCTION_CONTEXT) {
            TRY(vec_push(&code->listing_lines, (struct flame_listing_line){0}));
            next = hot - INSTRUCTION_CONTEXT;
        }
        for (; next < MIN(hot + INSTRUCTION_CONTEXT + 1, count); next++) {
            const struct annotation_line *line = &lines[next];
            const char *text = TRY_MEMORY(keep_listed_text(code, annotation, line));
            TRY(vec_push(
                &code->listing_lines,
                (struct flame_listing_line){text, line->kind, line->offset, line->costs->period}));
        }
    }
    return next < count ? vec_push(&code->listing_lines, (struct flame_listing_line){0}) : 0;
}

/* The rows of one event in one function. */
struct sampled_function {
    VEC(const struct profile_row *) rows;
    uint64_t period;
    struct sampled_function_key {
        const struct event *event;
        struct binary *binary;
        const struct symbol *symbol;
    } key;
};

static void sampled_functions_release(struct intern_table *functions)
{
    for (uint32_t id = 0; id < intern_count(functions); id++)
        vec_release(&((struct sampled_function *)intern_at(functions, id))->rows);
    intern_release(functions);
}

static int add_listing(struct flame_source *source, struct annotator *annotator,
                       const struct sampled_function *function)
{
    AUTO(annotation) struct annotation *annotation = NULL;
    struct flame_code *code = &source->code;
    struct section_event member = {function->key.event};
    const struct section section = {.events = {.items = &member, .count = 1}};
    const struct annotation_request request = {function->key.binary, function->key.symbol, &section,
                                               function->rows.items, function->rows.count};
    struct intern_table *strings = &source->sums->namer.strings;
    const struct function named = {
        TRY_MEMORY(intern_string(strings, function->key.symbol->name)),
        TRY_MEMORY(intern_string(strings, binary_spec(function->key.binary)->short_name))};
    struct flame_listing listing = {
        flame_function_key(&named), source->sums->event_places.items[member.event->index],
        (uint32_t)source->recordings.count - 1, .first = code->listing_lines.count};

    int result = annotation_build(annotator, &request, &annotation);
    if (result == -ENODATA)
        listing.failure = TRY_MEMORY(arena_strdup(&code->strings, failure_message()));
    else
        TRY(result ?: add_listing_lines(code, annotation));
    listing.end = code->listing_lines.count;
    return vec_push(&code->listings, listing);
}

static int add_listings(struct flame_source *source, const struct profile *profile,
                        struct annotator *annotator)
{
    CLEANUP(sampled_functions_release) struct intern_table functions;

    intern_init(&functions, offsetof(struct sampled_function, key));
    AUTO_FREE uint64_t *wholes =
        TRY_MEMORY(mem_zeroed(session_header(profile->session)->events.count, sizeof(*wholes)));

    vec_each(row, &profile->rows) {
        struct sampled_function_key key = {row->event, row->location->key.binary};

        if (row->state != WALL_RUNNING)
            continue;
        wholes[row->event->index] += row->period;
        TRY(location_symbol(row->location, &key.symbol));
        /* The kernel's instructions would give its addresses away. */
        if (!key.symbol || location_is_in_kernel(row->location) || event_wait_kind(row->event))
            continue;
        struct sampled_function *function = TRY_MEMORY(intern(&functions, &key, sizeof(key)));
        function->period += row->period;
        TRY(vec_push(&function->rows, row));
    }
    for (uint32_t id = 0; id < intern_count(&functions); id++) {
        const struct sampled_function *function = intern_at(&functions, id);
        if (function->period > wholes[function->key.event->index] / MOST_LISTINGS)
            TRY(add_listing(source, annotator, function));
    }
    return 0;
}

int flame_code_add(struct flame_source *source, const struct profile *profile,
                   const struct annotate_options *options)
{
    AUTO(annotator) struct annotator *annotator = NULL;

    TRY(annotator_new(profile->session, options, &annotator));
    TRY(add_texts(source, profile->session, annotator));
    return add_listings(source, profile, annotator);
}
