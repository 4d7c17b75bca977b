#include "symbols/jit_dump.h"

#include "symbols/binary_internal.h"
#include "symbols/jit_source.h"

#include <fnmatch.h>
#include <sys/mman.h>

#define V8_MARK 0xdeadbeef /* in the header's padding */

enum {
    MAGIC = 0x4a695444,
    HEADER_SIZE = 40,
    RECORD_HEADER_SIZE = 16,
    FLAG_ARCH_TIMESTAMP = 1,
    V8_SPOILED_SIZE = 16,
    V8_LINE_SHIFT = 64, /* V8 adds the size of the ELF header that perf puts before the code */
};

enum record_kind {
    CODE_LOAD,
    CODE_MOVE,
    CODE_DEBUG_INFO,
    CODE_CLOSE,
    CODE_UNWINDING_INFO,
};

struct jit_dump_parser {
    struct jit_dump *dump;
    struct map *codes_by_index; /* each plus one */
    bool is_v8;
    uint64_t lines_address; /* these three wait for the code that they describe */
    struct cursor lines;
    struct cursor eh_frame;
};

bool is_jit_dump_path(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && starts_with(name, "/jit-") && fnmatch("/jit-[0-9]*.dump", name, 0) == 0;
}

/* A name is JS:FUNCTION FILE:LINE:COLUMN. */
static int find_script(struct jit_dump *dump, struct jit_code *code)
{
    const char *space = strchr(code->name, ' ');
    if (!space)
        return 0;

    char *script = TRY_MEMORY(arena_strdup(&dump->strings, space + 1));
    char *colon;
    for (int i = 0; i < 2 && (colon = strrchr(script, ':')); i++)
        *colon = '\0';
    code->script = script;
    return 0;
}

static int read_load(struct jit_dump_parser *parser, struct cursor body, uint64_t time)
{
    struct jit_dump *dump = parser->dump;
    struct jit_code code = {.eh_frame = parser->eh_frame};

    parser->eh_frame = (struct cursor){0};
    cursor_take(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid and vma */
    uint64_t address = cursor_u64(&body);
    code.size = cursor_u64(&body);
    code.index = cursor_u64(&body);
    code.name = cursor_string(&body);
    const uint8_t *bytes = cursor_take(&body, code.size);
    if (body.overrun || !code.size)
        return 0;

    code.offset = (uint64_t)(bytes - dump->bytes);
    code.lines_base = address + (parser->is_v8 ? V8_LINE_SHIFT : 0);
    if (parser->lines_address == address)
        code.lines = parser->lines;
    if (parser->is_v8 && cursor_left(&code.lines))
        TRY(find_script(dump, &code));
    parser->lines = (struct cursor){0};
    TRY(vec_push(&dump->placements,
                 (struct jit_placement){address, time, (uint32_t)dump->codes.count, time}));
    TRY(vec_push(&dump->codes, code));
    return map_put(parser->codes_by_index, code.index, dump->codes.count);
}

static int read_move(struct jit_dump_parser *parser, struct cursor body, uint64_t time)
{
    cursor_take(&body, 2 * (sizeof(uint32_t) + sizeof(uint64_t))); /* pid, tid, vma, old address */
    uint64_t address = cursor_u64(&body);
    cursor_u64(&body); /* the size, which cannot change */
    uint64_t number = map_get(parser->codes_by_index, cursor_u64(&body));

    if (body.overrun || !number)
        return 0;
    return vec_push(&parser->dump->placements,
                    (struct jit_placement){address, time, (uint32_t)number - 1, time});
}

/* The data is an .eh_frame and then an .eh_frame_hdr, which one function has no need of. */
static struct cursor read_eh_frame(struct cursor body)
{
    uint64_t size = cursor_u64(&body);
    uint64_t header_size = cursor_u64(&body);

    cursor_u64(&body); /* how much of it is mapped */
    return cursor_split(&body, size - header_size);
}

static int read_records(struct jit_dump_parser *parser, struct cursor file)
{
    for (;;) {
        uint32_t kind = cursor_u32(&file);
        uint64_t size = cursor_u32(&file);
        uint64_t time = cursor_u64(&file);
        struct cursor body = cursor_split(&file, size - RECORD_HEADER_SIZE);

        if (file.overrun)
            return 0;
        if (kind == CODE_LOAD)
            TRY(read_load(parser, body, time));
        if (kind == CODE_MOVE)
            TRY(read_move(parser, body, time));
        if (kind == CODE_UNWINDING_INFO)
            parser->eh_frame = read_eh_frame(body);
        if (kind == CODE_DEBUG_INFO) {
            parser->lines_address = cursor_u64(&body);
            parser->lines = body;
        }
    }
}

int jit_dump_index_placements(struct jit_dump *dump)
{
    AUTO_SYMBOL_BUILDER struct symbol_builder builder = {0};

    vec_each(placement, &dump->placements)
        TRY(symbol_builder_add_range(&builder, placement->address,
                                     dump->codes.items[placement->code].size,
                                     builder.entries.count));
    return symbol_builder_finish(&builder, &dump->ranges);
}

static int parse(struct jit_dump *dump, const char *path)
{
    CLEANUP(map_release) struct map codes_by_index = {0};
    struct jit_dump_parser parser = {dump, &codes_by_index};
    struct cursor file = cursor_over(dump->bytes, dump->size, load_u32(dump->bytes) != MAGIC);

    if (cursor_u32(&file) != MAGIC)
        return failure(EBADMSG, "%s is not a jitdump file", path);
    cursor_u32(&file); /* the version */
    uint64_t header_size = cursor_u32(&file);
    dump->machine = (uint16_t)cursor_u32(&file);
    parser.is_v8 = cursor_u32(&file) == V8_MARK;
    cursor_take(&file, sizeof(uint32_t) + sizeof(uint64_t)); /* pid and time */
    dump->is_monotonic = !(cursor_u64(&file) & FLAG_ARCH_TIMESTAMP);
    cursor_take(&file, header_size - HEADER_SIZE);

    TRY(read_records(&parser, file));
    return jit_dump_index_placements(dump);
}

static int read_dump(int fd, const char *path, struct jit_dump **result)
{
    struct stat status;
    void *bytes;

    if (fstat(fd, &status) < 0 || status.st_size < HEADER_SIZE)
        return failure(EBADMSG, "%s is not a jitdump file", path);

    AUTO(jit_dump) struct jit_dump *dump = TRY_MEMORY(mem_new(struct jit_dump));
    int read_result = file_read_start(fd, (size_t)status.st_size, &bytes);
    if (read_result < 0)
        return failure_context(read_result, "%s", path);
    dump->bytes = bytes;
    dump->size = status.st_size;
    TRY(parse(dump, path));
    *result = TAKE(dump);
    return 0;
}

int jit_dump_open(const char *path, struct jit_dump **dump)
{
    AUTO_CLOSE int fd = open_regular_file(path);

    TRY(fd);
    return read_dump(fd, path, dump);
}

void jit_dump_free(struct jit_dump *dump)
{
    if (!dump)
        return;
    if (dump->bytes)
        munmap((void *)dump->bytes, dump->size);
    arena_release(&dump->strings);
    vec_release(&dump->codes);
    vec_release(&dump->placements);
    symbol_table_release(&dump->ranges);
    free(dump);
}

static const struct jit_code *code_of(const struct jit_dump *dump,
                                      const struct jit_placement *placement)
{
    return &dump->codes.items[placement->code];
}

static bool differ(const struct jit_dump *dump, const struct jit_placement *a,
                   const struct jit_placement *b)
{
    return a && b && strcmp(code_of(dump, a)->name, code_of(dump, b)->name) != 0;
}

enum jit_match jit_dump_locate(const struct jit_dump *dump, uint64_t address, uint64_t time,
                               uint64_t *offset)
{
    const struct jit_placement *found = NULL;
    const struct jit_placement *possible = NULL; /* any that may have come by then */
    const struct jit_placement *next = NULL;

    if (!dump->is_monotonic)
        time = JIT_NO_TIME;
    for (const struct symbol_entry *range = symbol_table_find(&dump->ranges, address); range;
         range = symbol_table_find_next(&dump->ranges, range, address)) {
        const struct jit_placement *placement = &dump->placements.items[range->name];

        if (placement->goes_stale && placement->gone_at <= time)
            return JIT_AMBIGUOUS;
        if (placement->gone_at && placement->gone_at <= time)
            continue;
        if (time == JIT_NO_TIME || (placement->earliest <= time && time < placement->time)) {
            if (differ(dump, possible, placement))
                return JIT_AMBIGUOUS;
            possible = placement;
        }
        if (placement->time > time)
            next = next && next < placement ? next : placement;
        else if (!found || placement > found)
            found = placement;
    }
    if (differ(dump, possible, found) || (!found && !possible && next && next->was_absent))
        return JIT_AMBIGUOUS;

    const struct jit_placement *best = found ?: next;
    if (!best)
        return JIT_NO_CODE;
    *offset = code_of(dump, best)->offset + (address - best->address);
    return !found ? JIT_NOT_YET : next || found->gone_at ? JIT_FOR_NOW : JIT_FOR_GOOD;
}

/* V8 marks the compiler that made the code: JS:~f is interpreted, JS:*f optimized, and so on. */
static void add_without_tier(struct text *text, const char *name)
{
    static const char *const kinds[] = {"JS:", "LazyCompile:", "Function:"};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!starts_with(name, kinds[i]))
            continue;
        text_add(text, "JS:");
        name += strlen(kinds[i]);
        name += strspn(name, "~^+*'");
        break;
    }
    text_add(text, name);
}

int jit_dump_symbols(const struct jit_dump *dump, bool keeps_tiers, struct symbol_table *table)
{
    AUTO_SYMBOL_BUILDER struct symbol_builder builder = {0};
    AUTO_TEXT struct text name = {0};

    vec_each(code, &dump->codes) {
        struct symbol_entry entry = {code->offset, symbol_entry_size(code->size)};

        if (!*code->name)
            continue;
        name.size = 0;
        (keeps_tiers || !dump->bytes ? text_add : add_without_tier)(&name, code->name);
        TRY(text_status(&name));
        TRY(symbol_builder_add(&builder, entry, name.bytes, name.size));
    }
    return symbol_builder_finish(&builder, table);
}

static int compare_with_code(const void *offset, const void *item)
{
    const struct jit_code *code = item;
    uint64_t wanted = *(const uint64_t *)offset;

    return wanted < code->offset ? -1 : wanted - code->offset >= code->size;
}

const struct jit_code *jit_dump_find_code(const struct jit_dump *dump, uint64_t offset)
{
    if (!dump->codes.count)
        return NULL;
    return bsearch(&offset, dump->codes.items, dump->codes.count, sizeof(struct jit_code),
                   compare_with_code);
}

static bool is_text(const char *string)
{
    while ((uint8_t)*string >= ' ')
        string++;
    return !*string;
}

/*
 * node 20 frees a file's name before it writes it, which spoils its start, often with NULs. Its
 * length and its end still tell if it is the function's own script. Returns NULL for other garbage.
 */
static const char *take_file(struct cursor *lines, const char *script)
{
    size_t size = script ? strlen(script) + 1 : 0;
    size_t spoiled = MIN(size - 1, V8_SPOILED_SIZE);
    struct cursor plain = *lines;
    const char *file = cursor_string(&plain);
    const char *bytes = cursor_take(lines, size);

    if (script && bytes && memcmp(bytes + spoiled, script + spoiled, size - spoiled) == 0 &&
        (size > V8_SPOILED_SIZE + 1 || strlen(file) + 1 != size || !is_text(file)))
        return script;
    *lines = plain;
    return file[0] && is_text(file) ? file : NULL;
}

struct source_frame jit_dump_find_line(const struct jit_dump *dump, uint64_t offset)
{
    struct source_frame frame = {0};
    const struct jit_code *code = jit_dump_find_code(dump, offset);

    if (!code)
        return frame;

    struct cursor lines = code->lines;
    for (uint64_t left = cursor_u64(&lines); left; left--) {
        uint64_t address = cursor_u64(&lines);
        uint32_t line = cursor_u32(&lines);
        cursor_u32(&lines); /* the column */
        const char *file = take_file(&lines, code->script);

        if (lines.overrun || address > code->lines_base + (offset - code->offset))
            break;
        if (!file)
            return (struct source_frame){0};
        frame.line = line;
        if (strcmp(file, "\xff") != 0) /* which means the same file again */
            frame.file = file;
    }
    return frame;
}

static int load_dump(struct binary *binary)
{
    if (jit_dump_is_of_map(binary))
        return jit_source_load_history(binary, &binary->dump);

    AUTO_CLOSE int fd = jit_source_open_dump(binary);
    return only_memory_failure(fd < 0 ? fd : read_dump(fd, binary->spec.path, &binary->dump));
}

int binary_jit_dump(struct binary *binary, const struct jit_dump **dump)
{
    TRY(binary_load_once(binary, &binary->dump_once, load_dump));
    *dump = binary->dump;
    return 0;
}

uint64_t binary_doubt_jit_code(struct binary *history)
{
    const struct jit_code *last = vec_last(&history->dump->codes);

    if (!atomic_exchange(&history->mismatch_noted, true))
        notify(history->options->notifier,
               "some JIT code has no name, since its address may have been reused and %s cannot "
               "tell which ran; a jitdump can, as with node --perf-prof",
               history->spec.path);
    return last->offset + last->size;
}

int binary_locate_jit_code(struct binary *binary, uint64_t address, uint64_t time, uint64_t *offset)
{
    const struct jit_dump *dump;

    TRY(binary_jit_dump(binary, &dump));
    enum jit_match match = dump ? jit_dump_locate(dump, address, time, offset) : JIT_NO_CODE;
    if (match == JIT_AMBIGUOUS && jit_dump_is_of_map(binary)) {
        *offset = binary_doubt_jit_code(binary);
        return JIT_FOR_NOW;
    }
    if (match == JIT_AMBIGUOUS && !atomic_exchange(&binary->mismatch_noted, true))
        notify(binary->options->notifier,
               "JIT code shared addresses, and the recording's clock cannot tell which ran; record "
               "with -k mono");
    return (int)match;
}
