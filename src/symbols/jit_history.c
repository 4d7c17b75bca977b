#include "symbols/jit_history.h"

#include "symbols/jit_dump.h"
#include "symbols/symbol_text.h"

struct timed_line {
    struct jit_map_line line;
    struct jit_growth growth;
};

struct timed_lines {
    VEC(struct timed_line) all;
};

void jit_growth_encode(struct text *growths, struct jit_growth growth)
{
    const uint64_t words[] = {htole64(growth.size), htole64(growth.from), htole64(growth.until)};

    text_add_bytes(growths, words, sizeof(words));
}

static bool take_growth(struct cursor *growths, struct jit_growth *growth)
{
    growths->swap = BYTE_ORDER == BIG_ENDIAN;
    growth->size = cursor_u64(growths);
    growth->from = cursor_u64(growths);
    growth->until = cursor_u64(growths);
    return !growths->overrun;
}

/* Lines past the last growth came after the recording. */
static int read_timed_lines(const char *text, struct cursor growths, struct timed_lines *lines)
{
    struct timed_line timed = {0};

    for (const char *next = text, *end; *next; next = end) {
        end = strchrnul(next, '\n');
        end += *end == '\n';
        while (timed.growth.size < (uint64_t)(end - text)) {
            if (!take_growth(&growths, &timed.growth))
                return 0;
        }
        if (jit_map_line_parse(next, &timed.line))
            TRY(vec_push(&lines->all, timed));
    }
    return 0;
}

static int compare_by_position(const void *a, const void *b)
{
    return COMPARE(((const struct timed_line *)a)->line.name,
                   ((const struct timed_line *)b)->line.name);
}

static int compare_by_address(const void *a, const void *b)
{
    return COMPARE(((const struct timed_line *)a)->line.start,
                   ((const struct timed_line *)b)->line.start)
               ?: compare_by_position(a, b);
}

/* One that the next hides within a growth is never the answer, and would only slow lookups. */
static void keep_overlapping(struct timed_lines *lines)
{
    uint64_t reached = 0;
    size_t kept = 0;

    vec_sort(&lines->all, compare_by_address);
    vec_each(timed, &lines->all) {
        const struct jit_map_line *line = &timed->line;
        const struct timed_line *next = timed == vec_last(&lines->all) ? NULL : timed + 1;
        bool overlaps =
            line->start < reached || (next && next->line.start - line->start < line->size);
        bool is_hidden = next && next->line.start == line->start && next->line.size >= line->size &&
                         next->growth.size == timed->growth.size;

        reached = MAX(reached, line->start + line->size);
        if (overlaps && !is_hidden)
            lines->all.items[kept++] = *timed;
    }
    lines->all.count = kept;
    vec_sort(&lines->all, compare_by_position);
}

static int add_code(struct jit_dump *dump, const struct jit_map_line *line, const char *name,
                    uint64_t time)
{
    const struct jit_code *last = dump->codes.count ? vec_last(&dump->codes) : NULL;
    const struct jit_code code = {name, last ? last->offset + last->size : 0, line->size};

    TRY(vec_push(&dump->placements,
                 (struct jit_placement){line->start, time, (uint32_t)dump->codes.count}));
    return vec_push(&dump->codes, code);
}

int jit_history_read(const char *text, struct cursor growths, struct jit_dump **result)
{
    AUTO_VEC struct timed_lines lines = {0};

    *result = NULL;
    TRY(read_timed_lines(text, growths, &lines));
    keep_overlapping(&lines);
    if (!lines.all.count)
        return 0;

    AUTO(jit_dump) struct jit_dump *dump = mem_new(struct jit_dump);
    if (!dump)
        return -ENOMEM;
    dump->is_monotonic = true;
    vec_each(timed, &lines.all) {
        char *name = arena_copy(&dump->strings, timed->line.name, timed->line.name_length + 1);
        if (!name)
            return -ENOMEM;
        name[timed->line.name_length] = '\0';
        TRY(add_code(dump, &timed->line, "", timed->growth.from));
        TRY(add_code(dump, &timed->line, name, timed->growth.until));
    }
    TRY(jit_dump_index_placements(dump));
    *result = TAKE(dump);
    return 0;
}
