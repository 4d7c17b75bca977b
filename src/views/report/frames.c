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

struct list_at_address {
    const struct frame_list *list;
    struct address_key {
        uint64_t address;
        uint32_t location;
        uint32_t inlines;
    } key;
};

int frame_table_new(const struct session *session, unsigned details,
                    const struct report_options *options, struct frame_table **table)
{
    AUTO(frame_table) struct frame_table *made = mem_new(struct frame_table);
    if (!made)
        return -ENOMEM;
    made->session = session;
    made->details = details;
    made->options = options;
    intern_init(&made->lists_by_address, offsetof(struct list_at_address, key));
    intern_init(&made->strings, 0);
    intern_init(&made->sites, offsetof(struct site, key));
    intern_init(&made->steps, 0);
    intern_init(&made->frames, 0);
    made->lists = mem_zeroed(session_location_count(session), 2 * sizeof(*made->lists));
    if (!made->lists)
        return -ENOMEM;
    *table = TAKE(made);
    return 0;
}

void frame_table_free(struct frame_table *table)
{
    free(table->lists);
    map_release(&table->lists_by_symbol);
    intern_release(&table->lists_by_address);
    intern_release(&table->strings);
    intern_release(&table->sites);
    intern_release(&table->steps);
    intern_release(&table->frames);
    arena_release(&table->arena);
    text_release(&table->scratch);
    free(table);
}

static int keep_string(struct frame_table *table, const char *string, const char **kept)
{
    *kept = intern_string(&table->strings, string);
    return *kept ? 0 : -ENOMEM;
}

static int keep_scratch(struct frame_table *table, const char **kept)
{
    const char *string = text_string(&table->scratch);
    table->scratch.size = 0;
    TRY(text_status(&table->scratch));
    return keep_string(table, string, kept);
}

static bool is_mapped(const struct position *at)
{
    return at->binary->kind != BINARY_UNMAPPED;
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
    struct text *text = &table->scratch;

    if (at->file) {
        add_file_and_line(text, at);
    } else if (at->symbol) {
        text_add_name(text, at->symbol->name);
        add_offset_in_symbol(text, at);
    } else if (is_mapped(at)) {
        uint64_t address;
        TRY(binary_link_address(at->location->key.binary, at->location->key.offset, &address));
        text_add_name(text, at->binary->short_name);
        text_printf(text, "[%" PRIx64 "]", address);
    } else {
        text_add(text, "??:0");
    }
    return keep_scratch(table, line);
}

static void set_source(const struct frame_table *table, struct position *at,
                       const struct source_frame *source)
{
    if (source->file) {
        at->file = table->options->full_paths ? source->file : basename(source->file);
        at->line = source->line;
    }
}

int frame_table_line(struct frame_table *table, struct location *location, const char **line)
{
    struct position at = {.location = location, .binary = binary_spec(location->key.binary)};
    const struct source_stack *source;

    TRY(location_symbol(location, &at.symbol));
    TRY(location_source(location, &source));
    set_source(table, &at, source->frames);
    return describe_line(table, &at, line);
}

static int describe_place(struct frame_table *table, const struct position *at, const char **place)
{
    struct text *text = &table->scratch;

    text_printf(text, "[%c] ", location_level(at->location));
    if (at->symbol)
        text_printf(text, "%s+0x%" PRIx64, at->symbol->name,
                    at->location->key.offset - at->symbol->start);
    else
        text_printf(text, "%#.16" PRIx64, at->address);
    return keep_scratch(table, place);
}

static int find_site(struct frame_table *table, const struct position *at, struct site **site)
{
    struct site_key key = {0};
    bool by_function = table->details & DETAIL_FUNCTION;

    /* Functions of different binaries stay apart even where no column shows the binary. */
    if ((table->details & DETAIL_BINARY || (by_function && at->function)) && is_mapped(at))
        TRY(keep_string(table, at->binary->short_name, &key.binary));
    if (by_function) {
        if (at->function)
            TRY(keep_string(table, at->function, &key.function));
        key.address = function_address(at);
        key.level = (uint8_t)location_level(at->location);
        key.inlined = at->inlined;
    }
    if (table->details & DETAIL_LINE)
        TRY(describe_line(table, at, &key.line));
    if (table->details & DETAIL_FILE)
        TRY(keep_string(table, at->file ? at->file : "", &key.file));
    if (table->details & DETAIL_SIZE && at->symbol)
        key.size = at->symbol->size;
    if (table->details & DETAIL_OFFSET)
        TRY(describe_place(table, at, &key.place));

    uint32_t known = intern_count(&table->sites);
    *site = intern(&table->sites, &key, sizeof(key));
    if (!*site)
        return -ENOMEM;
    if (intern_id(*site) == known)
        (*site)->first_was_unnamed = !at->function;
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

static int find_step(struct frame_table *table, const struct position *at, const struct step **step)
{
    struct step key = {0};

    add_label(&table->scratch, at, table->options->graph.key);
    TRY(keep_scratch(table, &key.label));
    if (table->options->graph.key == KEY_SRCLINE && at->function && at->file) {
        TRY(describe_line(table, at, &key.scope));
    } else if (table->options->graph.key != KEY_ADDRESS && at->inlined) {
        TRY(keep_string(table, "", &key.scope));
    } else {
        TRY(keep_string(table, is_mapped(at) ? at->binary->path : "", &key.scope));
        key.address = table->options->graph.key == KEY_ADDRESS ? at->address : function_address(at);
    }
    *step = intern(&table->steps, &key, sizeof(key));
    return *step ? 0 : -ENOMEM;
}

static int find_frame(struct frame_table *table, const struct position *at,
                      const struct report_frame **frame)
{
    struct report_frame key;
    TRY(find_site(table, at, &key.site));
    TRY(find_step(table, at, &key.step));
    *frame = intern(&table->frames, &key, sizeof(key));
    return *frame ? 0 : -ENOMEM;
}

static bool needs_source(const struct frame_table *table, bool inlines)
{
    return inlines || table->details & (DETAIL_LINE | DETAIL_FILE) ||
           table->options->graph.key != KEY_FUNCTION;
}

static int make_list(struct frame_table *table, struct location *location, bool inlines,
                     uint64_t address, const struct frame_list **made)
{
    const struct symbol *symbol;
    const struct source_stack *source = NULL;

    TRY(location_symbol(location, &symbol));
    if (needs_source(table, inlines))
        TRY(location_source(location, &source));

    uint32_t count = inlines ? source->count : 1;
    struct frame_list *list =
        arena_alloc(&table->arena, sizeof(*list) + count * sizeof(*list->frames));
    if (!list)
        return -ENOMEM;
    list->count = count;
    list->unnamed = !symbol;
    list->address = address;

    for (uint32_t i = 0; i < count; i++) {
        struct position at = {
            .location = location,
            .binary = binary_spec(location->key.binary),
            .symbol = symbol,
            .function = symbol ? symbol->name : NULL,
            .address = address,
            .inlined = i + 1 < count,
        };
        if (at.inlined)
            at.function = source->frames[i].function ? source->frames[i].function : "??";
        if (source)
            set_source(table, &at, &source->frames[i]);
        TRY(find_frame(table, &at, &list->frames[i]));
    }
    *made = list;
    return 0;
}

int frame_table_fill(struct frame_table *table, uint32_t location, bool inlines)
{
    struct location *place = session_location(table->session, location);
    const struct frame_list **list = frame_table_slot(table, location, inlines);
    const struct symbol *symbol;

    TRY(location_symbol(place, &symbol));
    if (!symbol || needs_source(table, inlines) || table->details & DETAIL_OFFSET)
        return make_list(table, place, inlines, place->key.offset, list);

    /* Without lines, all places in a function are alike. */
    *list = map_get_pointer(&table->lists_by_symbol, (uintptr_t)symbol);
    if (*list)
        return 0;
    TRY(make_list(table, place, inlines, place->key.offset, list));
    return map_put_pointer(&table->lists_by_symbol, (uintptr_t)symbol, *list);
}

int frame_table_get_unnamed(struct frame_table *table, uint32_t location, bool inlines,
                            uint64_t address, const struct frame_list **list)
{
    struct address_key key = {address, location, inlines};
    struct list_at_address *known = intern(&table->lists_by_address, &key, sizeof(key));

    if (!known)
        return -ENOMEM;
    if (!known->list)
        TRY(make_list(table, session_location(table->session, location), inlines, address,
                      &known->list));
    *list = known->list;
    return 0;
}
