#include "views/flamegraph/json.h"

#include <inttypes.h>

void page_add_string(struct text *out, const char *name)
{
    AUTO_TEXT struct text shown = {0};

    text_add_name(&shown, name);
    out->failed |= shown.failed;
    text_add_char(out, '"');
    for (const char *rest = text_string(&shown); *rest;) {
        size_t plain = strcspn(rest, "\"\\<");

        text_add_bytes(out, rest, plain);
        rest += plain;
        if (*rest == '<')
            text_add(out, "\\u003c");
        else if (*rest)
            text_add(out, *rest == '"' ? "\\\"" : "\\\\");
        rest += *rest != '\0';
    }
    text_add_char(out, '"');
}

struct page_line {
    uint32_t label;
    uint32_t is_old;
    const struct flame_line *line;
    uint64_t self;
    uint64_t total;
};

typedef VEC(struct page_line) page_lines;

static int compare_lines(const void *left, const void *right)
{
    const struct page_line *a = left;
    const struct page_line *b = right;

    if (a->label != b->label || a->is_old != b->is_old)
        return COMPARE(a->label, b->label) ?: COMPARE(a->is_old, b->is_old);
    return a->line->file == b->line->file ? COMPARE(a->line->number, b->line->number)
                                          : strcmp(a->line->file->path, b->line->file->path);
}

static int list_lines(const struct flame_source *source, struct flame_content content,
                      const struct flame_graph *graph, const struct summed_event *event,
                      page_lines *lines)
{
    vec_each(index, &flame_source_share(source, event)->lines) {
        const struct flame_line_sum *sum = &source->lines.sums.items[*index];
        uint32_t label = (uint32_t)map_get(&graph->function_labels, sum->line->function);

        if (!label || (sum->is_idle && content.hides_idle))
            continue;
        TRY(vec_push(lines,
                     (struct page_line){
                         label - 1, source->recordings.items[sum->recording].is_old, sum->line,
                         flame_content_weigh(source, content, event, sum->recording, sum->self),
                         flame_content_weigh(source, content, event, sum->recording, sum->total)}));
    }
    return 0;
}

static void sort_and_merge_lines(page_lines *lines)
{
    struct page_line *kept = NULL;

    vec_sort(lines, compare_lines);
    vec_each(line, lines) {
        if (kept && compare_lines(kept, line) == 0) {
            kept->self += line->self;
            kept->total += line->total;
        } else {
            kept = kept ? kept + 1 : lines->items;
            *kept = *line;
        }
    }
    lines->count = kept ? (size_t)(kept - lines->items) + 1 : 0;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static int add_packed_lines(struct text *out, const page_lines *lines, page_files *files)
{
    uint64_t unit = 0;
    uint32_t label = 0;

    vec_each(line, lines)
        unit = common_divisor(line->self, common_divisor(line->total, unit));
    unit = unit ?: 1;
    page_add_packed(out, lines->count);
    page_add_packed(out, unit);
    vec_each(line, lines) {
        struct flame_file *file = line->line->file;

        if (!file->number) {
            TRY(vec_push(files, file));
            file->number = (uint32_t)files->count;
        }
        page_add_packed(out, (uint64_t)(line->label - label) << 1 | line->is_old);
        page_add_packed(out, file->number - 1);
        page_add_packed(out, line->line->number);
        page_add_packed(out, line->self / unit);
        page_add_packed(out, line->total / unit);
        label = line->label;
    }
    return 0;
}

static void add_listing(struct text *out, const struct flame_code *code,
                        const struct flame_listing *listing, uint32_t label)
{
    text_printf(out, "\n[%u,%u,", label, listing->recording);
    page_add_string(out, listing->failure ?: "");
    text_add(out, ",[");
    for (size_t i = listing->first; i < listing->end; i++) {
        const struct flame_listing_line *line = &code->listing_lines.items[i];

        text_add(out, i == listing->first ? "[" : ",[");
        if (line->text)
            page_add_string(out, line->text);
        if (line->text && line->kind == LINE_INSTRUCTION)
            text_printf(out, ",%u,%" PRIu64, line->offset, line->period);
        text_add_char(out, ']');
    }
    text_add(out, "]]");
}

int page_add_lines(struct text *out, const struct flame_source *source,
                   struct flame_content content, const struct flame_graph *graph, page_files *files)
{
    AUTO_VEC page_lines lines = {0};
    const char *separator = "";

    vec_each(event, &source->sums->events)
        if (flame_content_has(source, content, event))
            TRY(list_lines(source, content, graph, event, &lines));
    sort_and_merge_lines(&lines);
    text_add(out, "\"lines\":\"");
    TRY(add_packed_lines(out, &lines, files));

    text_add(out, "\",\"listings\":[");
    vec_each(listing, &source->code.listings) {
        uint32_t label = (uint32_t)map_get(&graph->function_labels, listing->function);

        if (!label || &source->sums->events.items[listing->event] != content.event)
            continue;
        text_add(out, separator);
        add_listing(out, &source->code, listing, label - 1);
        separator = ",";
    }
    text_add_char(out, ']');
    return 0;
}

static int compare_texts(const void *left, const void *right)
{
    const struct flame_text_key *a = &((const struct flame_source_text *)left)->key;
    const struct flame_text_key *b = &((const struct flame_source_text *)right)->key;

    return COMPARE(a->file->number, b->file->number)
               ?: COMPARE(a->is_old, b->is_old) ?: COMPARE(a->number, b->number);
}

int page_add_files(struct text *out, const struct flame_source *source, const page_files *files)
{
    AUTO_VEC VEC(struct flame_source_text) texts = {0};

    text_add(out, "\"files\":[");
    vec_each(file, files) {
        text_add(out, file == files->items ? "" : ",");
        page_add_string(out, (*file)->path);
    }

    for (uint32_t id = 0; id < intern_count(&source->code.texts); id++) {
        const struct flame_source_text *text = intern_at(&source->code.texts, id);
        if (text->key.file->number)
            TRY(vec_push(&texts, *text));
    }
    vec_sort(&texts, compare_texts);
    text_add(out, "],\n\"texts\":{");
    vec_each(text, &texts) {
        text_printf(out, "%s\"%u %u %u\":", text == texts.items ? "" : ",",
                    text->key.file->number - 1, text->key.is_old, text->key.number);
        page_add_string(out, text->text);
    }
    text_add_char(out, '}');
    return 0;
}
