#include "symbols/jit_history.h"

#include "base/clock.h"
#include "symbols/jit_dump.h"
#include "symbols/symbol_text.h"

/* Writes that are this close to each other, or to an exit, are taken to be one act. */
#define MOMENT (50 * NS_PER_MS)

struct timed_line {
    struct jit_map_line line;
    struct jit_growth growth;
    uint64_t gone_at; /* as in struct jit_placement, like the next two */
    bool was_absent;
    bool goes_stale;
    uint32_t first_map; /* the numbers of the maps in a row that list it */
    uint32_t last_map;
};

/* The time from one map until it was written anew. */
struct map_interval {
    uint64_t from;
    bool has_turnover; /* code may have come and gone in it, and be in neither map */
};

/* Of one program of a process. */
struct life {
    uint64_t start; /* the exec that ended an earlier one with generated code, or 0 */
    uint64_t exec;  /* UINT64_MAX if there was none, like the next */
    uint64_t exit;
    bool was_asked;
};

typedef VEC(struct timed_line) timed_lines;
typedef VEC(struct map_interval) map_intervals; /* by the number of the first map */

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

static struct life find_life(struct cursor growths, const struct jit_process *process)
{
    struct life life = {0, UINT64_MAX, UINT64_MAX};

    for (struct jit_growth mark; take_growth(&growths, &mark);) {
        if (!mark.size && mark.from == JIT_MARK_EXIT)
            life.exit = mark.until;
        else if (!mark.size && mark.from == JIT_MARK_ASKED)
            life.was_asked = true;
        else if (!mark.size && mark.from == JIT_MARK_EXEC && mark.until <= process->seen_at)
            life.start = MAX(life.start, mark.until);
        else if (!mark.size && mark.from == JIT_MARK_EXEC)
            life.exec = MIN(life.exec, mark.until);
    }
    return life;
}

bool jit_history_keep_own(struct text *map, struct cursor growths,
                          const struct jit_process *process)
{
    struct life life = find_life(growths, process);
    uint64_t start = 0;
    uint64_t end = 0;

    for (struct jit_growth growth; take_growth(&growths, &growth);) {
        if (growth.size || growth.from == JIT_MARK_REWRITE) {
            start = growth.until < life.start ? growth.size : MIN(start, growth.size);
            end = growth.until <= life.exec ? growth.size : MIN(end, growth.size);
        }
    }
    if (life.exec != UINT64_MAX)
        map->size = MIN(map->size, end);
    if (map->size)
        memset(map->bytes, '\n', MIN(map->size, start));
    return life.exec == UINT64_MAX && !life.was_asked;
}

/*
 * A line is written when its code is made, unless the write looks like that of a whole map, of a
 * full buffer or of an exit. Then it may have waited since the write before. Lines past the last
 * growth came after the recording.
 */
static int read_timed_lines(const struct text *maps, struct cursor growths, struct life life,
                            timed_lines *lines, map_intervals *intervals)
{
    const char *map = maps->bytes;
    size_t length = strlen(map), done = 0, first_line = 0;
    struct jit_growth last = {0};
    uint64_t whole_from = 0, whole_until = UINT64_MAX; /* of the writing of a whole map */
    bool was_cut = false;
    bool follows_whole_map = false; /* the recorder remembers only so much */

    for (struct jit_growth growth; take_growth(&growths, &growth);) {
        if (!growth.size && growth.from == JIT_MARK_REWRITE) {
            if ((map += length + 1) == maps->bytes + maps->size)
                break;
            for (; first_line < lines->count; first_line++)
                lines->items[first_line].gone_at = growth.until;
            TRY(vec_push(intervals, (struct map_interval){last.until}));
            follows_whole_map = last.size <= length;
            length = strlen(map);
            done = 0;
            whole_from = last.from;
            whole_until = UINT64_MAX;
        }
        if (!growth.size)
            continue;

        struct timed_line timed = {.growth = growth, .was_absent = follows_whole_map};
        timed.first_map = timed.last_map = (uint32_t)intervals->count;
        bool is_cut = growth.size > length || map[growth.size - 1] != '\n' ||
                      growth.size % STDIO_BUFFER_SIZE == 0;
        if (whole_until == UINT64_MAX || (was_cut && growth.until < whole_until + MOMENT)) {
            timed.growth.from = whole_from;
            whole_until = growth.until;
        } else if (is_cut || was_cut || growth.until + MOMENT > life.exit) {
            timed.growth.from = last.from;
        }
        was_cut = is_cut;
        last = growth;
        for (size_t end; done < length; done = end) {
            end = MIN(length, (size_t)(strchrnul(map + done, '\n') - map) + 1);
            if (end > growth.size)
                break;
            if (growth.until >= life.start && growth.until <= life.exec &&
                jit_map_line_parse(map + done, &timed.line))
                TRY(vec_push(lines, timed));
        }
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

static bool hides(const struct timed_line *one, const struct timed_line *other)
{
    return one->line.start == other->line.start && one->line.size >= other->line.size &&
           one->growth.until == other->growth.until && one->gone_at == other->gone_at;
}

static bool have_one_name(const struct jit_map_line *a, const struct jit_map_line *b)
{
    return a->name_length == b->name_length && memcmp(a->name, b->name, a->name_length) == 0;
}

/* Makes one line of those that map after map repeats. They are sorted by address. */
static void join_repeats(timed_lines *lines)
{
    size_t kept = 0;

    vec_each(timed, lines) {
        struct timed_line *before = kept ? &lines->items[kept - 1] : NULL;

        if (before && before->last_map + 1 == timed->first_map &&
            before->line.start == timed->line.start && before->line.size == timed->line.size &&
            have_one_name(&before->line, &timed->line)) {
            before->last_map = timed->last_map;
            before->gone_at = timed->gone_at;
        } else {
            lines->items[kept++] = *timed;
        }
    }
    lines->count = kept;
}

/*
 * Code that is in just one map shows that the runtime frees code as fast as it writes maps. In the
 * interval after that map, only what is in both is sure to be what ran.
 */
static void doubt_turnover(timed_lines *lines, map_intervals *intervals, struct life life)
{
    vec_each(timed, lines) {
        if (timed->gone_at && timed->gone_at <= life.exec && timed->first_map == timed->last_map)
            intervals->items[timed->last_map].has_turnover = true;
    }
    vec_each(timed, lines) {
        if (timed->was_absent && intervals->items[timed->first_map - 1].has_turnover)
            timed->growth.from = timed->growth.until;
        if (timed->gone_at && intervals->items[timed->last_map].has_turnover)
            timed->gone_at = MAX(intervals->items[timed->last_map].from, 1);
    }
}

/* Returns 0 if the last map never went stale. In any case it was right when it was written. */
static uint64_t find_stale_time(struct cursor growths)
{
    uint64_t written_at = 1, stale_at = 0;

    for (struct jit_growth growth; take_growth(&growths, &growth);) {
        if (growth.size) {
            written_at = growth.until;
            stale_at = 0;
        } else if (growth.from == JIT_MARK_STALE && !stale_at) {
            stale_at = MAX(growth.until, written_at);
        }
    }
    return stale_at;
}

/* No later map tells which code stayed, but a JVM never frees these. */
static void doubt_stale_map(timed_lines *lines, uint64_t stale_at)
{
    vec_each(timed, lines) {
        if (timed->gone_at || starts_with(timed->line.name, "Interpreter\n") ||
            starts_with(timed->line.name, "StubRoutines ("))
            continue;
        timed->gone_at = stale_at;
        timed->goes_stale = stale_at;
    }
}

/* One between two unlike others of its growth changes no answer, and would only slow lookups. */
static void keep_needed(timed_lines *lines, bool keeps_lone)
{
    uint64_t reached = 0;
    size_t kept = 0;

    vec_each(timed, lines) {
        const struct jit_map_line *line = &timed->line;
        const struct timed_line *next = timed == vec_last(lines) ? NULL : timed + 1;
        bool overlaps =
            line->start < reached || (next && next->line.start - line->start < line->size);
        const struct timed_line *before = kept ? &lines->items[kept - 1] : NULL;
        bool is_hidden = before && next && hides(before, timed) && hides(next, timed) &&
                         !have_one_name(&before->line, &next->line);

        reached = MAX(reached, line->start + line->size);
        if ((overlaps || timed->gone_at || timed->was_absent || keeps_lone) && !is_hidden)
            lines->items[kept++] = *timed;
    }
    lines->count = kept;
    vec_sort(lines, compare_by_position);
}

int jit_history_read(const struct text *maps, struct cursor growths,
                     const struct jit_process *process, struct jit_dump **result)
{
    AUTO_VEC timed_lines lines = {0};
    AUTO_VEC map_intervals intervals = {0};
    struct life life = find_life(growths, process);
    uint64_t offset = 0;

    *result = NULL;
    TRY(read_timed_lines(maps, growths, life, &lines, &intervals));
    vec_sort(&lines, compare_by_address);
    join_repeats(&lines);
    doubt_turnover(&lines, &intervals, life);
    doubt_stale_map(&lines, find_stale_time(growths));
    keep_needed(&lines, jit_process_has_inherited(process));
    if (!lines.count)
        return 0;

    AUTO(jit_dump) struct jit_dump *dump = TRY_MEMORY(mem_new(struct jit_dump));
    dump->is_monotonic = true;
    vec_each(timed, &lines) {
        char *name =
            TRY_MEMORY(arena_copy(&dump->strings, timed->line.name, timed->line.name_length + 1));
        name[timed->line.name_length] = '\0';
        TRY(vec_push(&dump->placements,
                     (struct jit_placement){timed->line.start, timed->growth.until,
                                            (uint32_t)dump->codes.count, timed->growth.from,
                                            timed->gone_at, timed->was_absent, timed->goes_stale}));
        TRY(vec_push(&dump->codes, (struct jit_code){name, offset, timed->line.size}));
        offset += timed->line.size;
    }
    TRY(jit_dump_index_placements(dump));
    *result = TAKE(dump);
    return 0;
}
