#include "views/report/frames.h"

#include <inttypes.h>

/* One function at a location. */
struct position {
    const struct location *location;
    const struct binary_spec *binary;
    const struct symbol *symbol; /* may be NULL */
    const char *function;        /* may be NULL */
    const char *file;            /* as it is shown; may be NULL */
    uint64_t address;            /* to show if there is no symbol */
    uint32_t line;
    bool inlined;
};

enum {
    RECENT_LISTS = 1 << 13
};

struct known_list {
    struct list_key {
        const void *code; /* a location, or a symbol that stands for all of its own */
        uint64_t address;
        uint32_t cpumode;
        uint32_t inlines;
    } key;
    const struct frame_list *list;
};

/* What a worker keeps to itself. A list may be made twice, which does no harm. */
struct frame_finder {
    _Alignas(CACHE_LINE_SIZE) struct arena lists;
    struct text step;
    struct known_list *recent; /* by a hash of the key */
};

int frame_table_init(struct frame_table *table, const struct session *session, unsigned details,
                     const struct report_options *options)
{
    *table = (struct frame_table){session, details, options};
    intern_init(&table->strings, 0);
    intern_init(&table->sites, offsetof(struct site, key));
    intern_init(&table->steps, 0);
    for (size_t i = 0; i < COUNT_OF(table->lists); i++)
        table->lists[i] =
            TRY_MEMORY(mem_zeroed(session_location_count(session), sizeof(*table->lists[i])));
    table->finders = TRY_MEMORY(mem_aligned(session_workers(session), sizeof(*table->finders)));
    return 0;
}

void frame_table_release(struct frame_table *table)
{
    for (unsigned i = 0; table->finders && i < session_workers(table->session); i++) {
        arena_release(&table->finders[i].lists);
        free(table->finders[i].recent);
        text_release(&table->finders[i].step);
    }
    free(table->finders);
    free(table->lists[0]);
    free(table->lists[1]);
    intern_release(&table->strings);
    intern_release(&table->sites);
    intern_release(&table->steps);
}

static int keep_text(struct frame_table *table, struct text *text, const char **kept)
{
    const char *string = text_string(text);
    TRY(text_status(text));
    *kept = TRY_MEMORY(intern_string(&table->strings, string));
    return 0;
}

static uint64_t function_address(const struct position *at)
{
    /* A function can be compiled many times, and is still one. */
    if (at->symbol && (at->binary->kind == BINARY_JIT || at->binary->kind == BINARY_JIT_DUMP))
        return 0;
    return at->symbol ? at->symbol->start : at->address;
}

static void add_file_and_line(struct text *text, const struct position *at)
{
    text_add_name(text, at->file);
    text_add_char(text, ':');
    text_add_unsigned(text, at->line, 0);
}

static void add_offset_in_symbol(struct text *text, const struct position *at)
{
    text_add_char(text, '+');
    text_add_unsigned(text, at->location->key.offset - at->symbol->start, 0);
}

static int describe_line(struct frame_table *table, const struct position *at, const char **line)
{
    AUTO_TEXT struct text text = {0};

    if (at->file) {
        add_file_and_line(&text, at);
    } else if (at->symbol) {
        text_add_name(&text, at->symbol->name);
        add_offset_in_symbol(&text, at);
    } else if (!location_is_unmapped(at->location)) {
        uint64_t address;
        TRY(binary_link_address(at->location->key.binary, at->location->key.offset, &address));
        text_add_name(&text, at->binary->short_name);
        text_printf(&text, "[%" PRIx64 "]", address);
    } else {
        text_add(&text, "??:0");
    }
    return keep_text(table, &text, line);
}

static struct position position_of(const struct frame_table *table, const struct location *location,
                                   const struct location_frames *frames, uint32_t index)
{
    const struct source_frame *source = &frames->items[index];
    bool inlined = index + 1 < frames->count;
    const char *file = source->file;

    return (struct position){
        .location = location,
        .binary = binary_spec(location->key.binary),
        .symbol = frames->symbol,
        .function = inlined && !source->function ? "??" : source->function,
        .file = file && !table->options->full_paths ? basename(file) : file,
        .line = source->line,
        .inlined = inlined,
    };
}

int frame_table_line(struct frame_table *table, struct location *location, const char **line)
{
    struct location_frames frames;

    TRY(location_expand(location, FRAMES_LINE, &frames));
    struct position at = position_of(table, location, &frames, 0);
    return describe_line(table, &at, line);
}

static int describe_place(struct frame_table *table, const struct position *at, const char **place)
{
    AUTO_TEXT struct text text = {0};

    text_printf(&text, "[%c] ", location_level(at->location));
    if (at->symbol)
        text_printf(&text, "%s+0x%" PRIx64, at->symbol->name,
                    at->location->key.offset - at->symbol->start);
    else
        text_printf(&text, "%#.16" PRIx64, at->address);
    return keep_text(table, &text, place);
}

static int find_site(struct frame_table *table, const struct position *at, uint32_t *id)
{
    struct site_key key = {0};
    bool by_function = table->details & DETAIL_FUNCTION;

    /* Functions of different binaries stay apart even where no column shows the binary. */
    if ((table->details & DETAIL_BINARY || (by_function && at->function)) &&
        !location_is_unmapped(at->location))
        key.binary = TRY_MEMORY(intern_string(&table->strings, at->binary->short_name));
    if (by_function) {
        if (at->function)
            key.function = TRY_MEMORY(intern_string(&table->strings, at->function));
        key.address = function_address(at);
        key.level = (uint8_t)location_level(at->location);
        key.inlined = at->inlined;
    }
    if (table->details & DETAIL_LINE)
        TRY(describe_line(table, at, &key.line));
    if (table->details & DETAIL_FILE)
        key.file = TRY_MEMORY(intern_string(&table->strings, at->file ? at->file : ""));
    if (table->details & DETAIL_SIZE && at->symbol)
        key.size = at->symbol->size;
    if (table->details & DETAIL_OFFSET)
        TRY(describe_place(table, at, &key.place));

    uint32_t known = intern_count(&table->sites);
    struct site *site = TRY_MEMORY(intern(&table->sites, &key, sizeof(key)));
    *id = intern_id(site);
    if (*id >= known && !at->function)
        atomic_store_explicit(&site->first_was_unnamed, true, memory_order_relaxed);
    return 0;
}

static void add_label(struct text *text, const struct position *at, enum graph_key key)
{
    if (!at->function) {
        text_add(text, at->address ? "0x" : "");
        text_add_hex(text, at->address, 0);
        return;
    }
    text_add_name(text, at->function);
    if (key != KEY_FUNCTION && at->file) {
        text_add_char(text, ' ');
        add_file_and_line(text, at);
    } else if (key == KEY_ADDRESS && at->symbol) {
        text_add_char(text, ' ');
        add_offset_in_symbol(text, at);
    }
    if (at->inlined)
        text_add(text, " (inlined)");
}

static int find_step(struct frame_table *table, struct text *bytes, const struct position *at,
                     uint32_t *id)
{
    struct step key = {0};

    if (table->options->graph.key == KEY_SRCLINE && at->function && at->file) {
        TRY(describe_line(table, at, &key.scope));
    } else if (table->options->graph.key != KEY_ADDRESS && at->inlined) {
        key.scope = TRY_MEMORY(intern_string(&table->strings, ""));
    } else {
        key.scope = TRY_MEMORY(intern_string(
            &table->strings, location_is_unmapped(at->location) ? "" : at->binary->path));
        key.address = table->options->graph.key == KEY_ADDRESS ? at->address : function_address(at);
    }
    bytes->size = 0;
    text_add_bytes(bytes, &key, sizeof(key));
    add_label(bytes, at, table->options->graph.key);
    TRY(text_status(bytes));

    const struct step *step = TRY_MEMORY(intern(&table->steps, bytes->bytes, bytes->size));
    *id = intern_id(step);
    return 0;
}

static int make_list(struct frame_table *table, struct frame_finder *finder,
                     const struct location *location, const struct location_frames *frames,
                     uint64_t address, const struct frame_list **made)
{
    struct frame_list *list = TRY_MEMORY(
        arena_alloc(&finder->lists, sizeof(*list) + frames->count * sizeof(*list->frames)));

    *list = (struct frame_list){frames->count, !frames->symbol, address};
    for (uint32_t i = 0; i < frames->count; i++) {
        struct position at = position_of(table, location, frames, i);
        at.address = address;
        TRY(find_site(table, &at, &list->frames[i].site));
        if (table->options->graph.shape != GRAPH_NONE)
            TRY(find_step(table, &finder->step, &at, &list->frames[i].step));
    }
    *made = list;
    return 0;
}

int frame_table_find(struct frame_table *table, unsigned worker, uint32_t location, bool inlines,
                     const unaligned_u64 *address, const struct frame_list **list)
{
    struct frame_finder *finder = &table->finders[worker];
    struct location *place = session_location(table->session, location);
    bool has_lines =
        table->details & (DETAIL_LINE | DETAIL_FILE) || table->options->graph.key != KEY_FUNCTION;
    enum frame_detail detail = inlines ? FRAMES_INLINED : has_lines ? FRAMES_LINE : FRAMES_SYMBOL;
    struct location_frames frames;

    if (!finder->recent)
        finder->recent = TRY_MEMORY(mem_zeroed(RECENT_LISTS, sizeof(*finder->recent)));
    TRY(location_expand(place, detail, &frames));

    /* Without lines, all places in a function are alike. */
    bool is_alike = frames.symbol && detail == FRAMES_SYMBOL && !(table->details & DETAIL_OFFSET);
    struct list_key key = {.inlines = inlines, .cpumode = place->key.cpumode};
    key.code = is_alike ? (const void *)frames.symbol : place;
    key.address = is_alike ? 0 : frames.symbol ? place->key.offset : *address;

    struct known_list *known = &finder->recent[hash_bytes(&key, sizeof(key)) % RECENT_LISTS];
    if (memcmp(&known->key, &key, sizeof(key)) != 0) {
        TRY(make_list(table, finder, place, &frames, key.address, &known->list));
        known->key = key;
    }
    *list = known->list;
    if (!atomic_load_explicit(&table->lists[inlines][location], memory_order_relaxed))
        atomic_store_explicit(&table->lists[inlines][location], *list, memory_order_release);
    return 0;
}
