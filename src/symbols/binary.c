#include "symbols/binary_internal.h"

#include "symbols/cfi.h"
#include "symbols/demangle.h"
#include "symbols/interpreted.h"
#include "symbols/jit_dump.h"
#include "symbols/jit_source.h"
#include "symbols/kernel_symbols.h"

static int keep_string(struct binary *binary, const char **string)
{
    if (*string)
        *string = TRY_MEMORY(arena_strdup(&binary->results, *string));
    return 0;
}

static int keep_interpreted_file(struct binary *binary)
{
    const char *file;
    size_t size = interpreted_find_file(binary->spec.path, &file);
    char *kept = TRY_MEMORY(arena_strdup(&binary->results, file));

    kept[size] = '\0';
    binary->spec.source_file = kept;
    return 0;
}

int binary_new(const struct binary_spec *spec, const struct symbol_options *options,
               struct binary **result)
{
    AUTO(binary) struct binary *binary = TRY_MEMORY(mem_new(struct binary));

    *binary = (struct binary){
        .spec = *spec,
        .options = options,
        .segments_once = ONCE_INIT,
        .symbols_once = ONCE_INIT,
        .sources_once = ONCE_INIT,
        .data_once = ONCE_INIT,
        .cfi_once = ONCE_INIT,
        .code_once = ONCE_INIT,
        .rules_once = ONCE_INIT,
        .dump_once = ONCE_INIT,
        .results_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, /* it is never held for long */
    };
    TRY(keep_string(binary, &binary->spec.path));
    TRY(keep_string(binary, &binary->spec.short_name));
    TRY(keep_string(binary, &binary->spec.anchor_symbol));
    if (spec->kind == BINARY_INTERPRETED)
        TRY(keep_interpreted_file(binary));
    *result = TAKE(binary);
    return 0;
}

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    rule_cache_close(binary);
    cfi_table_free(binary->cfi);
    image_close(&binary->code);
    kernel_code_release(&binary->kernel_code);
    jit_dump_free(binary->dump);
    vec_release(&binary->segments);
    symbol_table_release(&binary->symbols);
    symbol_table_release(&binary->jumps);
    sources_free(binary->sources);
    data_index_free(binary->data_index);
    map_release(&binary->named_symbols);
    map_release(&binary->shown_symbols);
    arena_release(&binary->results);
    free(binary);
}

int binary_unload(struct binary *binary, bool keeps_names)
{
    AUTO(binary) struct binary *other = NULL;
    TRY(binary_new(&binary->spec, binary->options, &other));

    struct binary loaded = *binary;
    *binary = *other;
    binary->mismatch_noted = loaded.mismatch_noted;
    if (keeps_names) {
        binary->spec = loaded.spec;
        binary->results = loaded.results;
        loaded.results = other->results;
    }
    *other = loaded;
    return 0;
}

const struct binary_spec *binary_spec(const struct binary *binary)
{
    return &binary->spec;
}

void binary_set_build_id(struct binary *binary, const struct build_id *build_id)
{
    binary->spec.build_id = *build_id;
}

int binary_take_file_path(struct binary *binary)
{
    AUTO_IMAGE struct image image = {0};

    if (binary->spec.path[0] == '[')
        TRY(image_open(binary, IMAGE_CODE, &image));
    if (image.path)
        binary->spec.path = TRY_MEMORY(arena_strdup(&binary->results, image.path));
    return 0;
}

bool binary_claim_preloading(struct binary *binary)
{
    return !atomic_load_explicit(&binary->is_preloading, memory_order_relaxed) &&
           !atomic_exchange_explicit(&binary->is_preloading, true, memory_order_relaxed);
}

static int load_segments(struct binary *binary)
{
    AUTO_IMAGE struct image image = {0};

    TRY(image_open(binary, IMAGE_CODE, &image));
    binary->is_32_bit = image.elf && gelf_getclass(image.elf) == ELFCLASS32;
    return image.elf ? segments_read(image.elf, &binary->segments) : 0;
}

/* Returns 1 if the offset has an address, and 0 if it is in no part of the file that is loaded. */
static int find_address(struct binary *binary, uint64_t offset, uint64_t *address)
{
    *address = offset;
    if (binary->spec.kind != BINARY_FILE && binary->spec.kind != BINARY_VDSO)
        return 1;
    TRY(binary_load_once(binary, &binary->segments_once, load_segments));
    return segments_find_address(&binary->segments, offset, address);
}

int binary_is_32_bit(struct binary *binary, bool *is_32_bit)
{
    if (binary->spec.kind == BINARY_FILE || binary->spec.kind == BINARY_VDSO)
        TRY(binary_load_once(binary, &binary->segments_once, load_segments));
    *is_32_bit = binary->is_32_bit;
    return 0;
}

int binary_link_address(struct binary *binary, uint64_t offset, uint64_t *address)
{
    TRY(find_address(binary, offset, address));
    return 0;
}

int binary_loads_at(struct binary *binary, uint64_t offset, uint64_t address)
{
    const struct segment *last = NULL;

    TRY(binary_load_once(binary, &binary->segments_once, load_segments));
    vec_each(segment, &binary->segments)
        last = segment->address <= address ? segment : last;
    return last && address - last->address == offset - last->offset;
}

static int load_sole_symbol(const char *name, uint64_t size, struct symbol_table *table)
{
    AUTO_SYMBOL_BUILDER struct symbol_builder builder = {0};
    struct symbol_entry entry = {.size = symbol_entry_size(size)};

    TRY(symbol_builder_add(&builder, entry, name, strlen(name)));
    return symbol_builder_finish(&builder, table);
}

static int load_interpreted(const char *path, struct symbol_table *table)
{
    AUTO_TEXT struct text name = {0};

    interpreted_add_name(&name, path);
    const char *string = text_string(&name);
    return text_status(&name) ?: load_sole_symbol(string, INTERPRETED_SIZE, table);
}

static int load_symbols(struct binary *binary)
{
    const struct binary_spec *spec = &binary->spec;
    struct symbol_table *table = &binary->symbols;
    const struct jit_dump *dump;

    switch (spec->kind) {
    case BINARY_FILE:
    case BINARY_VDSO:
        return elf_symbols_load(binary);
    case BINARY_JIT:
        return jit_source_load_map(binary, table);
    case BINARY_JIT_DUMP:
        TRY(binary_jit_dump(binary, &dump));
        return dump ? jit_dump_symbols(dump, binary->options->keep_mangled, table) : 0;
    case BINARY_KERNEL:
        return kernel_symbols_load(binary);
    case BINARY_MODULE:
        return module_symbols_load(binary);
    case BINARY_KSYMBOL:
        return load_sole_symbol(spec->path, spec->size, table);
    case BINARY_INTERPRETED:
        return load_interpreted(spec->path, table);
    case BINARY_UNMAPPED:
    case BINARY_NONE:
        break;
    }
    return 0;
}

/* The symbol for an entry, made at the first call. An address less `bias` is an offset. */
static int name_entry(struct binary *binary, const struct symbol_entry *entry, uint64_t bias,
                      const struct symbol **result)
{
    *result = map_get_pointer(&binary->named_symbols, (uintptr_t)entry);
    if (*result)
        return 0;

    AUTO_TEXT struct text name = {0};
    text_add_demangled(&name, symbol_table_name(&binary->symbols, entry), binary->options);
    if (entry->is_plt)
        text_add(&name, "@plt");

    struct symbol symbol = {
        .name = arena_strdup(&binary->results, text_string(&name)),
        .start = entry->start - bias,
        .size = entry->size,
        .elf_binding = entry->binding == BINDING_LOCAL ? STB_LOCAL
                       : entry->binding == BINDING_WEAK && binary->spec.kind != BINARY_JIT
                           ? STB_WEAK
                           : STB_GLOBAL,
        .is_function = entry->is_function || entry->is_plt,
    };
    TRY(text_status(&name));
    *result = symbol.name ? arena_copy(&binary->results, &symbol, sizeof(symbol)) : NULL;
    return *result ? map_put_pointer(&binary->named_symbols, (uintptr_t)entry, *result) : -ENOMEM;
}

/* Aliases compare by their demangled names, so the choice waits until one of them is asked for. */
static int name_best_alias(struct binary *binary, const struct symbol_entry **chosen,
                           uint64_t address, uint64_t bias, const struct symbol **symbol)
{
    const struct symbol_entry *best = *chosen;

    TRY(name_entry(binary, best, bias, symbol));
    for (const struct symbol_entry *entry = best;
         (entry = symbol_table_find_next(&binary->symbols, entry, address)) &&
         entry->start == best->start;) {
        const struct symbol *alias;

        TRY(name_entry(binary, entry, bias, &alias));
        if (symbol_compare_aliases(entry, alias->name, best, (*symbol)->name) >= 0) {
            best = entry;
            *symbol = alias;
        }
    }
    *chosen = best;
    return 0;
}

/* Replaces an alias with what is shown for it. Of threads that race, the first decides. */
static int settle_shown(struct binary *binary, function_names *folded, const struct symbol **symbol)
{
    const struct symbol *alias = *symbol;
    struct symbol merged = *alias;
    LOCK_SCOPE(&binary->results_lock);

    *symbol = map_get_pointer(&binary->shown_symbols, (uintptr_t)alias);
    if (*symbol)
        return 0;
    if (folded->count)
        TRY(folding_name(binary, folded, &merged));
    *symbol = folded->count ? arena_copy(&binary->results, &merged, sizeof(merged)) : alias;
    return *symbol ? map_put_pointer(&binary->shown_symbols, (uintptr_t)alias, *symbol) : -ENOMEM;
}

static int name_address(struct binary *binary, const struct symbol_entry *entry, uint64_t address,
                        uint64_t bias, const struct symbol **symbol)
{
    pthread_mutex_lock(&binary->results_lock);
    int result = binary->spec.kind == BINARY_JIT
                     ? name_entry(binary, entry, 0, symbol)
                     : name_best_alias(binary, &entry, address, bias, symbol);
    const struct symbol *shown = map_get_pointer(&binary->shown_symbols, (uintptr_t)*symbol);
    pthread_mutex_unlock(&binary->results_lock);
    if (result < 0 || shown || !folding_is_possible(binary, entry)) {
        *symbol = shown ?: *symbol;
        return result;
    }

    /* This may read DWARF, for which other lookups need not wait. */
    AUTO_VEC function_names folded = {0};
    TRY(folding_find(binary, entry, &folded));
    return settle_shown(binary, &folded, symbol);
}

int binary_find_symbol(struct binary *binary, uint64_t offset, const struct symbol **symbol)
{
    uint64_t address;

    *symbol = NULL;
    int result = find_address(binary, offset, &address);
    if (result <= 0)
        return result;
    TRY(binary_load_once(binary, &binary->symbols_once, load_symbols));

    address += binary->symbols_bias;
    /* A JIT compiler reuses memory, and what it wrote last is there now. */
    const struct symbol_entry *entry = binary->spec.kind == BINARY_JIT
                                           ? symbol_table_find_latest(&binary->symbols, address)
                                           : symbol_table_find(&binary->symbols, address);
    return entry ? name_address(binary, entry, address, address - offset, symbol) : 0;
}

int binary_find_linked_symbol(struct binary *binary, uint64_t address, const struct symbol **symbol,
                              uint64_t *distance)
{
    *symbol = NULL;
    TRY(binary_load_once(binary, &binary->segments_once, load_segments));
    TRY(binary_load_once(binary, &binary->symbols_once, load_symbols));
    const struct symbol_entry *entry = symbol_table_find(&binary->symbols, address);
    if (!entry)
        return 0;

    *distance = address - entry->start;
    const struct segment *segment = segments_find_linked(&binary->segments, entry->start);
    uint64_t bias = segment ? segment->address - segment->offset : 0;
    return name_address(binary, entry, address, bias, symbol);
}

static int load_code(struct binary *binary)
{
    return image_open(binary, IMAGE_CODE, &binary->code);
}

int binary_open_code(struct binary *binary)
{
    return binary_load_once(binary, &binary->code_once, load_code);
}

static int read_dumped_code(struct binary *binary, uint64_t offset, uint8_t *bytes, size_t size)
{
    const struct jit_dump *dump;

    TRY(binary_jit_dump(binary, &dump));
    if (!dump || offset >= dump->size)
        return 0;
    size = MIN(size, dump->size - offset);
    memcpy(bytes, (const uint8_t *)dump->bytes + offset, size);
    return (int)size;
}

/* Returns -ESTALE if the file has changed since it was opened. */
static int read_image(const struct image *image, uint64_t offset, uint8_t *bytes, size_t size)
{
    if (!image->elf || offset >= image->copy->size)
        return 0;
    size = MIN(size, image->copy->size - offset);
    return file_copy_fetch(image->copy, offset, size, bytes) ? (int)size : -ESTALE;
}

/* The bytes are read without libelf, so any thread can do it. */
int binary_read_code(struct binary *binary, uint64_t offset, uint8_t *bytes, size_t size)
{
    if (binary->spec.kind == BINARY_KERNEL || binary->spec.kind == BINARY_MODULE) {
        TRY(binary_load_once(binary, &binary->code_once, kernel_code_load));
        return (int)kernel_code_read(&binary->kernel_code, offset, bytes, size);
    }
    if (binary->spec.kind == BINARY_JIT_DUMP)
        return read_dumped_code(binary, offset, bytes, size);
    TRY(binary_open_code(binary));

    int result = read_image(&binary->code, offset, bytes, size);
    if (result != -ESTALE)
        return result;

    /* A browser can stay open while its program is rebuilt. The store may still have the code. */
    AUTO_IMAGE struct image other = {0};
    TRY(image_open(binary, IMAGE_CODE, &other));
    result = read_image(&other, offset, bytes, size);
    return MAX(result, 0);
}

static int find_frames(struct binary *binary, uint64_t offset, const struct symbol *symbol,
                       source_frames *frames)
{
    struct source_query query = {0};
    struct sources *sources;
    int result = find_address(binary, offset, &query.address);
    if (result <= 0)
        return result;

    if (binary->spec.kind == BINARY_JIT_DUMP) {
        const struct jit_dump *dump;
        TRY(binary_jit_dump(binary, &dump));
        return dump ? vec_push(frames, jit_dump_find_line(dump, offset)) : 0;
    }
    if (binary->spec.kind == BINARY_INTERPRETED)
        return vec_push(frames, (struct source_frame){NULL, binary->spec.source_file,
                                                      interpreted_line(offset)});
    if (symbol)
        query.symbol_start = query.address - (offset - symbol->start);
    while (symbol && symbol->folded_names && symbol->folded_names[query.folded_count])
        query.folded_count++;
    TRY(binary_sources(binary, &sources));
    return sources ? sources_find(sources, query, frames) : 0;
}

static int list_frames(struct binary *binary, uint64_t offset, source_frames *frames)
{
    const struct symbol *symbol;

    TRY(binary_find_symbol(binary, offset, &symbol));
    TRY(find_frames(binary, offset, symbol, frames));
    if (!frames->count)
        TRY(vec_push(frames, (struct source_frame){0}));
    vec_last(frames)->function = symbol ? symbol->name : NULL;
    return 0;
}

int binary_find_line(struct binary *binary, uint64_t offset, bool is_innermost,
                     struct source_frame *frame)
{
    AUTO_VEC source_frames frames = {0};

    TRY(list_frames(binary, offset, &frames));
    *frame = frames.items[is_innermost ? 0 : frames.count - 1];
    return 0;
}

int binary_find_source(struct binary *binary, uint64_t offset, const struct source_stack **source)
{
    AUTO_VEC source_frames frames = {0};

    TRY(list_frames(binary, offset, &frames));
    size_t size = frames.count * sizeof(struct source_frame);
    LOCK_SCOPE(&binary->results_lock);
    struct source_stack *stack = TRY_MEMORY(arena_alloc(&binary->results, sizeof(*stack) + size));
    stack->count = (uint32_t)frames.count;
    memcpy(stack->frames, frames.items, size);
    *source = stack;
    return 0;
}
