/* The structures named here are those of Go's runtime/symtab.go and runtime/runtime2.go. */
#include "symbols/go_table.h"

#include "base/leb128.h"
#include "base/map.h"
#include "base/sorted.h"
#include "symbols/elf_file.h"

/* What differs between releases. */
struct go_layout {
    uint32_t magic;
    bool has_parts;       /* names, files and values each have a part of their own */
    bool has_offsets;     /* 32-bit offsets from bases in moduledata stand in for pointers */
    uint8_t record_size;  /* of _func after the address. It ends: id, flags, 0, funcdata count. */
    uint8_t tree_slot;    /* FUNCDATA_InlTree */
    uint8_t call_size;    /* of inlinedCall */
    uint8_t call_name_at; /* where that has the callee's name, which parentPc follows */
};

static const struct go_layout layouts[] = {
    {0xfffffffb, false, false, 32, 4, 20, 12}, /* Go 1.2, with inlined calls as of 1.13 */
    {0xfffffffa, true, false, 36, 3, 20, 12},  /* Go 1.16 */
    {0xfffffff0, true, true, 36, 3, 20, 12},   /* Go 1.18 */
    {0xfffffff1, true, true, 40, 3, 16, 4},    /* Go 1.20 */
};

/* The 32-bit fields of _func after the address. */
enum go_field {
    FIELD_NAME = 0,
    FIELD_FRAME_SIZES = 3,
    FIELD_FILES,
    FIELD_LINES,
    FIELD_PCDATA_COUNT,
    FIELD_UNIT,
};

/* Words of moduledata. Releases keep adding some before gofunc, so that is searched for. */
enum {
    MODULE_HEADER = 0,
    MODULE_FTAB_LENGTH = 17,
    MODULE_MAX_PC = 21,
    MODULE_TEXT = 22,
    MODULE_FIRST_GOFUNC = 38,
    MODULE_LAST_GOFUNC = 47,
};

enum {
    PCDATA_CALL_INDEX = 2, /* PCDATA_InlTreeIndex */
    TREES_TO_CHECK = 16,
};

/* Bytes of the file, and the address of the first. */
struct region {
    struct cursor bytes;
    uint64_t address;
};

struct go_table {
    const struct go_layout *layout;
    uint8_t quantum; /* the unit of distances in code */
    uint8_t word_size;
    uint64_t count;
    uint64_t text; /* what functions' addresses count from */
    struct region whole;
    struct cursor names, units, files, values, index, records;
    struct region trees; /* the section with the inlined calls; empty if it was not found */
    uint64_t tree_base;
    struct map relocated; /* address -> the pointer that the dynamic loader puts there */
};

void go_table_free(struct go_table *table)
{
    if (table)
        map_release(&table->relocated);
    free(table);
}

static uint32_t u32_at(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return cursor_u32(&bytes);
}

static uint64_t word_at(const struct go_table *table, struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return cursor_unsigned(&bytes, table->word_size);
}

static uint64_t pointer_at(const struct go_table *table, const struct region *region,
                           uint64_t offset)
{
    return word_at(table, region->bytes, offset)
               ?: map_get(&table->relocated, region->address + offset);
}

static uint32_t field_of(const struct go_function *function, enum go_field field)
{
    return u32_at(function->record, field * sizeof(uint32_t));
}

/* The index holds two of these for each function: its address, and where its record is. */
static size_t index_field_size(const struct go_table *table)
{
    return table->layout->has_offsets ? sizeof(uint32_t) : table->word_size;
}

static uint64_t start_of(const struct go_table *table, uint64_t index)
{
    uint64_t offset = index * 2 * index_field_size(table);

    if (table->layout->has_offsets)
        return table->text + u32_at(table->index, offset);
    return pointer_at(table, &table->whole, (table->index.next - table->whole.bytes.next) + offset);
}

/* A value that changes along a function's code, as pairs of a change and a length. */
struct go_run {
    struct cursor pairs;
    uint32_t value;
    uint64_t end; /* the distance from the function's start up to which the value holds */
};

/* Returns false if the values end before `distance`. */
static bool find_run(const struct go_table *table, uint32_t values, uint64_t distance,
                     struct go_run *run)
{
    *run = (struct go_run){cursor_at(table->values, values), UINT32_MAX, 0};
    for (bool is_first = true; values && run->end <= distance; is_first = false) {
        uint32_t change = (uint32_t)cursor_uleb128(&run->pairs);
        if (run->pairs.overrun || (!change && !is_first))
            return false;
        run->value += change & 1 ? ~(change >> 1) : change >> 1;
        run->end += (uint64_t)(uint32_t)cursor_uleb128(&run->pairs) * table->quantum;
    }
    return values;
}

static int32_t value_at(const struct go_table *table, uint32_t values, uint64_t distance)
{
    struct go_run run;
    return find_run(table, values, distance, &run) ? (int32_t)run.value : -1;
}

bool go_function_at(const struct go_table *table, size_t index, struct go_function *function)
{
    if (index >= table->count)
        return false;

    size_t field_size = index_field_size(table);
    struct cursor entry = cursor_at(table->index, (index * 2 + 1) * field_size);
    struct cursor record = cursor_at(table->records, cursor_unsigned(&entry, field_size));
    cursor_take(&record, field_size);
    struct cursor flags = cursor_at(record, table->layout->record_size - 3);
    uint64_t start = start_of(table, index);
    uint64_t next = start_of(table, index + 1);

    *function = (struct go_function){
        .name = cursor_string_at(table->names, u32_at(record, FIELD_NAME)) ?: "",
        .start = start,
        .size = next > start ? next - start : 0,
        .flags = table->layout->has_parts ? cursor_u8(&flags) : 0,
        .record = record,
    };
    /* The frame sizes end with the code. C functions have none. */
    struct go_run last;
    if (!find_run(table, field_of(function, FIELD_FRAME_SIZES), function->size, &last) && last.end)
        function->size = last.end;
    return true;
}

bool go_find_function(const struct go_table *table, uint64_t address, struct go_function *function)
{
    size_t end = BISECT(i, 0, table->count, start_of(table, i) <= address);

    return end && go_function_at(table, end - 1, function) &&
           address - function->start < function->size;
}

int32_t go_frame_size(const struct go_table *table, const struct go_function *function,
                      uint64_t address)
{
    int32_t size =
        value_at(table, field_of(function, FIELD_FRAME_SIZES), address - function->start);
    return MAX(size, -1);
}

static struct source_frame place_of(const struct go_table *table,
                                    const struct go_function *function, uint64_t distance)
{
    int32_t file = value_at(table, field_of(function, FIELD_FILES), distance);
    int32_t line = value_at(table, field_of(function, FIELD_LINES), distance);
    uint64_t unit = table->layout->has_parts ? field_of(function, FIELD_UNIT) : 0;
    struct cursor slot = cursor_at(table->units, (unit + (uint32_t)file) * sizeof(uint32_t));
    const char *path = cursor_string_at(table->files, cursor_u32(&slot));

    if (file < 0 || line < 0 || slot.overrun)
        return (struct source_frame){0};
    return (struct source_frame){.file = path, .line = (uint32_t)line};
}

bool go_find_function_named(const struct go_table *table, const char *name,
                            struct go_function *function)
{
    struct go_function candidate;
    bool is_found = false;

    for (size_t i = 0; go_function_at(table, i, &candidate); i++) {
        if (strcmp(candidate.name, name) != 0)
            continue;
        *function = candidate;
        is_found = true;
        if (strcmp(place_of(table, function, 0).file ?: "", "<autogenerated>") != 0)
            break;
    }
    return is_found;
}

/* A function's inlined calls. */
struct go_inline_tree {
    uint32_t indexes; /* the values that say which call each instruction is in */
    uint64_t address; /* of the calls, less the table's tree_base */
};

static bool find_tree(const struct go_table *table, const struct go_function *function,
                      struct go_inline_tree *tree)
{
    const struct go_layout *layout = table->layout;
    uint64_t pcdata_count = field_of(function, FIELD_PCDATA_COUNT);
    struct cursor rest = cursor_at(function->record, layout->record_size - 1);

    if (cursor_u8(&rest) <= layout->tree_slot || pcdata_count <= PCDATA_CALL_INDEX)
        return false;
    tree->indexes = u32_at(rest, PCDATA_CALL_INDEX * sizeof(uint32_t));
    cursor_take_array(&rest, pcdata_count, sizeof(uint32_t));
    if (layout->has_offsets) {
        tree->address = u32_at(rest, layout->tree_slot * sizeof(uint32_t));
        return tree->indexes && tree->address != UINT32_MAX;
    }
    uint64_t pointers = align_up(rest.next - table->whole.bytes.next, table->word_size);
    tree->address =
        pointer_at(table, &table->whole, pointers + (size_t)layout->tree_slot * table->word_size);
    return tree->indexes && tree->address;
}

/* Returns the callee's name, or NULL if that is no call. `distance` is set to the call's. */
static const char *read_call(const struct go_table *table, const struct go_function *function,
                             const struct go_inline_tree *tree, uint32_t index, uint64_t *distance)
{
    struct cursor call =
        cursor_at(table->trees.bytes, table->tree_base + tree->address - table->trees.address);

    cursor_take_array(&call, index, table->layout->call_size);
    cursor_take(&call, table->layout->call_name_at);
    uint32_t name = cursor_u32(&call);
    *distance = cursor_u32(&call);
    if (call.overrun || *distance >= function->size || !name || name >= cursor_left(&table->names))
        return NULL;
    /* In a part of their own, names follow one another. */
    if (table->layout->has_parts && table->names.next[name - 1])
        return NULL;
    return cursor_string_at(table->names, name);
}

int go_find_frames(const struct go_table *table, uint64_t address, source_frames *frames)
{
    struct go_function function;
    struct go_inline_tree tree;

    if (!go_find_function(table, address, &function))
        return 0;

    uint64_t distance = address - function.start;
    bool has_calls = table->trees.address && find_tree(table, &function, &tree);
    /* A call is listed after the one that it is inside. */
    for (int32_t inner = INT32_MAX;;) {
        struct source_frame frame = place_of(table, &function, distance);
        int32_t index = has_calls ? value_at(table, tree.indexes, distance) : -1;

        if (index >= 0 && index < inner)
            frame.function = read_call(table, &function, &tree, (uint32_t)index, &distance);
        TRY(vec_push(frames, frame));
        if (!frame.function)
            return 0;
        inner = index;
    }
}

bool elf_is_go(Elf *elf)
{
    for (struct elf_section section = {0}; section_next(elf, &section);) {
        if (strcmp(section.name, ".noptrdata") == 0 || ends_with(section.name, ".gopclntab"))
            return true;
    }
    return false;
}

static struct region region_of(const struct elf_section *section)
{
    return (struct region){section_bytes(section), section->header.sh_addr};
}

static struct region region_from(struct region region, uint64_t offset)
{
    return (struct region){cursor_at(region.bytes, offset), region.address + offset};
}

static struct region region_around(Elf *elf, uint64_t address)
{
    for (struct elf_section section = {0}; section_next(elf, &section);) {
        if (section.header.sh_flags & SHF_ALLOC && section.header.sh_type == SHT_PROGBITS &&
            section_holds(&section, address))
            return region_of(&section);
    }
    return (struct region){cursor_over(NULL, 0, false)};
}

/* Returns false unless a pcHeader starts the region. */
static bool read_header(struct go_table *table, struct region whole)
{
    struct cursor header = whole.bytes;
    uint32_t magic = cursor_u32(&header);

    table->layout = NULL;
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i].magic == magic)
            table->layout = &layouts[i];
    }
    if (!table->layout || cursor_u16(&header))
        return false;
    table->quantum = cursor_u8(&header);
    if (!table->quantum || table->quantum > 4 || cursor_u8(&header) != table->word_size)
        return false;

    table->whole = whole;
    table->count = cursor_unsigned(&header, table->word_size);
    table->names = table->files = table->values = table->records = whole.bytes;
    table->index = header;
    if (table->layout->has_parts) {
        struct cursor *parts[] = {&table->names, &table->units, &table->files, &table->values,
                                  &table->records};

        cursor_take_array(&header, table->layout->has_offsets ? 2 : 1, table->word_size);
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            *parts[i] = cursor_at(whole.bytes, cursor_unsigned(&header, table->word_size));
        table->index = table->records;
    }
    struct cursor after_index = table->index;
    cursor_take_array(&after_index, table->count, 2 * index_field_size(table));
    cursor_take(&after_index, index_field_size(table));
    if (!table->layout->has_parts)
        table->units = cursor_at(whole.bytes, cursor_u32(&after_index));
    return table->count && !after_index.overrun;
}

/* Some linkers leave zeros where the dynamic loader is to put a pointer. */
static int read_relocations(struct go_table *table, Elf *elf)
{
    struct elf_section section;
    Elf_Data *symbols = section_of_type(elf, SHT_DYNSYM, &section) ? section_data(&section) : NULL;

    for (section = (struct elf_section){0}; section_next(elf, &section);) {
        if (section.header.sh_type != SHT_RELA || !(section.header.sh_flags & SHF_ALLOC))
            continue;

        Elf_Data *relocations = section_data(&section);
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
            GElf_Sym symbol = {0};
            gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol);
            uint64_t pointer = symbol.st_value + (uint64_t)relocation.r_addend;
            if (pointer)
                TRY(map_put(&table->relocated, relocation.r_offset, pointer));
        }
    }
    return 0;
}

static uint64_t module_pointer(const struct go_table *table, const struct region *module,
                               unsigned word)
{
    return pointer_at(table, module, (uint64_t)word * table->word_size);
}

/* moduledata has no mark, so it is known by what it says of the table. Sets `text`. */
static bool find_module(struct go_table *table, Elf *elf, struct region *module)
{
    struct elf_section section;

    if (!section_named(elf, ".go.module", &section) && !section_named(elf, ".noptrdata", &section))
        return false;
    for (*module = region_of(&section); !module->bytes.overrun;
         *module = region_from(*module, table->word_size)) {
        if (word_at(table, module->bytes, (size_t)MODULE_FTAB_LENGTH * table->word_size) !=
                table->count + 1 ||
            module_pointer(table, module, MODULE_HEADER) != table->whole.address)
            continue;
        /* These differ if a linker put stubs between parts of the code, as on Power. */
        table->text = module_pointer(table, module, MODULE_TEXT);
        return start_of(table, table->count) == module_pointer(table, module, MODULE_MAX_PC);
    }
    return false;
}

/* Takes `base` if the first few trees make sense with it. */
static bool try_tree_base(struct go_table *table, Elf *elf, uint64_t base)
{
    struct go_function function;
    struct go_inline_tree tree;
    uint64_t distance;
    unsigned checked = 0;

    table->tree_base = base;
    for (size_t i = 0; checked < TREES_TO_CHECK && go_function_at(table, i, &function); i++) {
        if (!find_tree(table, &function, &tree))
            continue;
        if (!checked++)
            table->trees = region_around(elf, base + tree.address);
        if (!read_call(table, &function, &tree, 0, &distance)) {
            table->trees.address = 0;
            return false;
        }
    }
    return true;
}

/* Returns false if the functions' addresses cannot be had. */
static bool find_bases(struct go_table *table, Elf *elf)
{
    struct region module;

    if (!table->layout->has_offsets) {
        try_tree_base(table, elf, 0);
        return start_of(table, 0);
    }
    if (!find_module(table, elf, &module))
        return false;
    for (unsigned word = MODULE_FIRST_GOFUNC; word <= MODULE_LAST_GOFUNC; word++) {
        if (try_tree_base(table, elf, module_pointer(table, &module, word)))
            break;
    }
    return true;
}

static bool find_header(struct go_table *table, Elf *elf)
{
    struct elf_section section;

    if (section_named(elf, ".gopclntab", &section) ||
        section_named(elf, ".data.rel.ro.gopclntab", &section))
        return read_header(table, region_of(&section));

    /* An external linker merges the second of those with its like. */
    if (!section_named(elf, ".data.rel.ro", &section))
        return false;
    for (struct region rest = region_of(&section); !rest.bytes.overrun;
         rest = region_from(rest, table->word_size)) {
        if (read_header(table, rest))
            return true;
    }
    return false;
}

int go_table_open(Elf *elf, struct go_table **result)
{
    *result = NULL;
    if (!elf_is_go(elf))
        return 0;

    AUTO(go_table) struct go_table *table = TRY_MEMORY(mem_new(struct go_table));
    table->word_size = elf_word_size(elf);
    if (!find_header(table, elf))
        return 0;
    if (!find_bases(table, elf)) {
        TRY(read_relocations(table, elf));
        if (!find_bases(table, elf))
            return 0;
    }
    *result = TAKE(table);
    return 0;
}
