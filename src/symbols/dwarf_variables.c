/* The index of a binary's static variables, and the whole names of variables and types. */
#include "base/leb128.h"
#include "symbols/binary_internal.h"
#include "symbols/dwarf_places.h"
#include "symbols/types_internal.h"

enum {
    DEEPEST_SCOPE = 64
};

/* Goes through a unit's variables and types, and knows the namespaces and classes around each. */
struct naming_walk {
    struct die_walk entries;
    bool has_scopes;
    size_t function_depth; /* of the function around it, or 0 */
    struct text name;      /* of the entry at hand, after its qualifier */
    size_t qualifier_size;
    size_t qualifier_sizes[DEEPEST_SCOPE + 1]; /* by depth */
};

static void naming_walk_release(struct naming_walk *walk)
{
    text_release(&walk->name);
}

static int naming_walk_begin(struct dwarf_unit *unit, struct naming_walk *walk)
{
    walk->has_scopes = !dwarf_unit_is_c(unit);
    return die_walk_begin(unit, unit->root, &walk->entries);
}

static bool naming_walk_next(struct naming_walk *walk, struct die *die)
{
    while (die_walk_next(&walk->entries, die)) {
        bool is_scope = die->tag == DW_TAG_namespace || die_has_members(die);
        bool is_wanted = is_scope || die->tag == DW_TAG_variable || die->tag == DW_TAG_member ||
                         die->tag == DW_TAG_typedef || die->tag == DW_TAG_enumeration_type;

        if (die->depth + 1 == DEEPEST_SCOPE || (is_scope && !walk->has_scopes))
            die_walk_skip_children(&walk->entries, die);
        walk->name.size = walk->qualifier_size = walk->qualifier_sizes[die->depth];
        if (die->depth <= walk->function_depth || !walk->function_depth)
            walk->function_depth = die->tag == DW_TAG_subprogram ? die->depth : 0;
        if (walk->has_scopes && is_scope && (die_has(die, AT_NAME) || !die_has_members(die))) {
            text_add(&walk->name, die_string(die, AT_NAME) ?: "(anonymous namespace)");
            text_add(&walk->name, "::");
        }
        walk->qualifier_sizes[die->depth + 1] = walk->name.size;
        if (is_wanted)
            return true;
    }
    return false;
}

static int note_qualifiers(struct data_index *index, struct dwarf_unit *unit)
{
    CLEANUP(naming_walk_release) struct naming_walk walk = {0};
    const char *kept = "";
    struct die die;

    TRY(naming_walk_begin(unit, &walk));
    while (walk.has_scopes && naming_walk_next(&walk, &die)) {
        size_t size = walk.qualifier_size;

        if (!size || (die.tag == DW_TAG_member && !die_has(&die, AT_DECLARATION)))
            continue;
        if (strlen(kept) != size || memcmp(kept, walk.name.bytes, size) != 0)
            kept = TRY_MEMORY(arena_strndup(&index->arena, walk.name.bytes, size));
        TRY(map_put_pointer(&index->qualifiers, entry_key(&die), kept));
    }
    TRY(text_status(&walk.name));
    return map_put(&index->named_units, (uintptr_t)unit, true);
}

int data_index_add_name(struct data_index *index, const struct die *die, struct text *text)
{
    struct die named, declared = *die;

    TRY(die_inherit(die, AT_NAME, &named));
    if (!die_has(&named, AT_NAME))
        return 0;

    /* A definition may stand outside the namespace that declares it. */
    int has_origin = die_follow(&declared, AT_ORIGIN);
    TRY(has_origin);
    if (!has_origin)
        declared = named;
    if (!map_get(&index->named_units, (uintptr_t)declared.unit))
        TRY(note_qualifiers(index, declared.unit));
    text_add(text, map_get_pointer(&index->qualifiers, entry_key(&declared)) ?: "");
    text_add(text, die_string(&named, AT_NAME) ?: "");
    return 0;
}

int data_index_complete(struct data_index *index, struct die *type)
{
    AUTO_TEXT struct text name = {0};

    if (!die_has_members(type) || !die_has(type, AT_DECLARATION) || dwarf_unit_is_c(type->unit))
        return 0;
    TRY(data_index_add_name(index, type, &name));
    text_add(&name, "::");
    TRY(text_status(&name));

    const struct scope *definition =
        map_get_pointer(&index->definitions, hash_bytes(name.bytes, name.size));
    return definition ? scope_read(definition, type) : 0;
}

/* A compiler may define a class only in the unit that has its constructor or its virtual table. */
static int add_definition(struct data_index *index, const struct die *type, const struct text *name)
{
    uint64_t hash = hash_bytes(name->bytes, name->size);
    const struct scope entry = {type->unit, type->offset};

    if (map_get(&index->definitions, hash))
        return 0;
    return map_put_pointer(&index->definitions, hash,
                           TRY_MEMORY(arena_copy(&index->arena, &entry, sizeof(entry))));
}

/* Returns false unless the variable is whole and at one address, in every thread. */
static bool find_static_address(const struct die *variable, uint64_t *address)
{
    struct cursor code = die_block(variable, AT_LOCATION);
    uint8_t operation = cursor_u8(&code);

    if (operation == DW_OP_addr)
        *address = cursor_unsigned(&code, variable->unit->address_size);
    else if (operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index)
        *address = dwarf_indexed_address(variable->unit, cursor_uleb128(&code));
    else
        return false;
    if (cursor_left(&code)) { /* clang merges small variables */
        if (cursor_u8(&code) != DW_OP_plus_uconst)
            return false;
        *address += cursor_uleb128(&code);
    }
    return !code.overrun && !cursor_left(&code);
}

/* A linker keeps the entries of variables that it discards, with addresses near 0 or -1. */
static void find_data_span(Elf *elf, uint64_t *start, uint64_t *end)
{
    *start = UINT64_MAX;
    *end = 0;
    for (struct elf_section section = {0}; section_next(elf, &section);) {
        const GElf_Shdr *header = &section.header;

        if (header->sh_flags & SHF_ALLOC && header->sh_addr &&
            (header->sh_flags & SHF_WRITE || starts_with(section.name, ".rodata"))) {
            *start = MIN(*start, header->sh_addr);
            *end = MAX(*end, header->sh_addr + header->sh_size);
        }
    }
}

static int index_unit(struct data_index *index, struct dwarf_unit *unit, uint64_t start,
                      uint64_t end, struct symbol_builder *starts)
{
    CLEANUP(naming_walk_release) struct naming_walk walk = {0};
    uint64_t address;
    struct die die;

    TRY(naming_walk_begin(unit, &walk));
    while (naming_walk_next(&walk, &die)) {
        if (die_has_members(&die) && walk.name.size > walk.qualifier_size && !walk.function_depth &&
            !die_has(&die, AT_DECLARATION))
            TRY(add_definition(index, &die, &walk.name));
        if (die.tag != DW_TAG_variable || !find_static_address(&die, &address) || address < start ||
            address >= end)
            continue;
        TRY(symbol_builder_add_range(starts, address, end - address, index->variables.count));
        TRY(vec_push(&index->variables, (struct static_variable){{unit, die.offset}}));
    }
    return text_status(&walk.name);
}

void data_index_free(struct data_index *index)
{
    if (!index)
        return;
    sources_free(index->sources);
    vec_release(&index->variables);
    symbol_table_release(&index->starts);
    arena_release(&index->arena);
    map_release(&index->types);
    map_release(&index->qualifiers);
    map_release(&index->named_units);
    map_release(&index->definitions);
    free(index);
}
DEFINE_AUTO(data_index)

static int load_index(struct binary *binary)
{
    AUTO(data_index) struct data_index *index = TRY_MEMORY(mem_new(struct data_index));
    AUTO_SYMBOL_BUILDER struct symbol_builder starts = {0};
    uint64_t start, end;
    GElf_Ehdr header;

    TRY(sources_open(binary, DEBUG_FOR_VARIABLES, &index->sources));
    if (!index->sources)
        return 0;
    index->machine =
        gelf_getehdr(index->sources->own.image.elf, &header) ? header.e_machine : EM_NONE;
    find_data_span(index->sources->own.image.elf, &start, &end);
    vec_each(unit, &index->sources->units->all) {
        TRY(sources_find_entries(index->sources, unit));
        TRY(index_unit(index, unit->unit, start, end, &starts));
    }
    TRY(symbol_builder_finish(&starts, &index->starts));
    binary->data_index = TAKE(index);
    return 0;
}

int binary_data_index(struct binary *binary, struct data_index **index)
{
    TRY(binary_load_once(binary, &binary->data_once, load_index));
    *index = binary->data_index;
    return 0;
}

static int describe_variable(struct data_index *index, struct static_variable *variable)
{
    if (atomic_load_explicit(&variable->type, memory_order_acquire))
        return 0;

    LOCK_SCOPE(&index->sources->lock);
    AUTO_TEXT struct text name = {0};
    const struct data_type *type;
    struct die die;

    if (atomic_load_explicit(&variable->type, memory_order_relaxed))
        return 0;
    TRY(scope_read(&variable->entry, &die));
    TRY(data_index_add_name(index, &die, &name));
    TRY(data_index_type_of(index, &die, &type));
    variable->name = TRY_MEMORY(arena_strdup(&index->arena, text_string(&name)));
    TRY(text_status(&name));
    atomic_store_explicit(&variable->type, type, memory_order_release);
    return 0;
}

int binary_find_variable(struct binary *binary, uint64_t address, struct data_place *place)
{
    struct data_index *index;

    *place = (struct data_place){0};
    TRY(binary_data_index(binary, &index));
    if (!index)
        return 0;
    address += index->sources->bias;

    /*
     * Sizes are read only when asked for, so each entry reaches to the end of the data. Several
     * units may describe one variable, and a constant may be the tail of the one before it.
     */
    const struct symbol_entry *entry = symbol_table_find(&index->starts, address);
    uint64_t start = 0;
    for (unsigned starts = 0; entry;
         entry = symbol_table_find_next(&index->starts, entry, address)) {
        struct static_variable *variable = &index->variables.items[entry->name];

        starts += entry->start != start;
        start = entry->start;
        if (starts > 2)
            break;
        TRY(describe_variable(index, variable));
        const struct data_place found = {variable->type, address - start, variable->name};
        if (found.offset >= found.type->size || !found.variable[0])
            continue;
        if (place->type && strcmp(place->variable, found.variable) != 0) {
            *place = (struct data_place){0}; /* the linker merged them */
            break;
        }
        *place = found;
    }
    return 0;
}
