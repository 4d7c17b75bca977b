#include "symbols/dwarf_unit.h"

#include "base/leb128.h"
#include "base/sorted.h"
#include "symbols/elf_file.h"

#include <dwarf.h>

enum {
    MAX_ORIGINS = 16, /* in a chain, which damage can make a loop */
    USUAL_ROOT_END = 512,
};

static enum attribute attribute_of(uint64_t name)
{
#define ROW(attribute, name) [name] = (attribute),
    static const uint8_t standard[] = {[DW_AT_specification] = AT_ORIGIN, STANDARD_ATTRIBUTES(ROW)};
#undef ROW

    switch (name) {
    case DW_AT_GNU_addr_base:
        return AT_ADDR_BASE;
    case DW_AT_GNU_dwo_id:
        return AT_DWO_ID;
    case DW_AT_GNU_dwo_name:
        return AT_DWO_NAME;
    case DW_AT_GNU_ranges_base:
        return AT_RANGES_BASE;
    case DW_AT_MIPS_linkage_name:
        return AT_LINKAGE_NAME;
    default:
        return name < COUNT_OF(standard) ? standard[name] : AT_OTHER;
    }
}

static uint64_t take_u24(struct cursor *bytes)
{
    bool is_big_endian = bytes->swap != (BYTE_ORDER == BIG_ENDIAN);
    uint64_t first = cursor_u8(bytes);
    uint64_t rest = cursor_u16(bytes);

    return is_big_endian ? first << 16 | rest : rest << 8 | first;
}

static uint64_t skip(struct cursor *bytes, uint64_t size)
{
    cursor_take(bytes, size);
    return 0;
}

static bool is_block(uint64_t form)
{
    return form == DW_FORM_exprloc || form == DW_FORM_block || form == DW_FORM_block1 ||
           form == DW_FORM_block2 || form == DW_FORM_block4;
}

static struct cursor take_block(uint64_t form, struct cursor *bytes)
{
    size_t width = form == DW_FORM_block1   ? 1
                   : form == DW_FORM_block2 ? 2
                   : form == DW_FORM_block4 ? 4
                                            : 0;
    return cursor_split(bytes, width ? cursor_unsigned(bytes, width) : cursor_uleb128(bytes));
}

static uint64_t take_number(const struct dwarf_unit *unit, uint64_t form, struct cursor *bytes)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 1;
    case DW_FORM_addrx1:
    case DW_FORM_data1:
    case DW_FORM_flag:
    case DW_FORM_ref1:
    case DW_FORM_strx1:
        return cursor_u8(bytes);
    case DW_FORM_addrx2:
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
        return cursor_u16(bytes);
    case DW_FORM_addrx3:
    case DW_FORM_strx3:
        return take_u24(bytes);
    case DW_FORM_addrx4:
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
        return cursor_u32(bytes);
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
        return cursor_u64(bytes);
    case DW_FORM_addr:
        return cursor_unsigned(bytes, unit->address_size);
    case DW_FORM_ref_addr:
        return cursor_unsigned(bytes, unit->version == 2 ? unit->address_size : unit->offset_size);
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
    case DW_FORM_line_strp:
    case DW_FORM_sec_offset:
    case DW_FORM_strp:
    case DW_FORM_strp_sup:
        return cursor_unsigned(bytes, unit->offset_size);
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_ref_udata:
    case DW_FORM_rnglistx:
    case DW_FORM_strx:
    case DW_FORM_udata:
        return cursor_uleb128(bytes);
    case DW_FORM_sdata:
        return (uint64_t)cursor_sleb128(bytes);
    case DW_FORM_data16:
        return skip(bytes, 16);
    default:
        return skip(bytes, UINT64_MAX); /* without its size, nothing after it can be read */
    }
}

struct dwarf_value dwarf_take_value(const struct dwarf_unit *unit, uint64_t form,
                                    struct cursor *bytes)
{
    if (form == DW_FORM_indirect)
        form = cursor_uleb128(bytes);
    if (form == DW_FORM_string)
        return (struct dwarf_value){form, .string = cursor_string(bytes)};
    if (!is_block(form))
        return (struct dwarf_value){form, .number = take_number(unit, form, bytes)};

    struct dwarf_value value = {form, .block = bytes->next};
    take_block(form, bytes);
    return value;
}

const char *dwarf_value_string(const struct dwarf_unit *unit, struct dwarf_value value)
{
    const struct dwarf_units *file = unit->file;
    struct cursor offsets = unit->string_offsets;

    switch (value.form) {
    case DW_FORM_string:
        return value.string;
    case DW_FORM_strp:
        return dwarf_string_at(&file->sections, value.number);
    case DW_FORM_line_strp:
        return cursor_string_at(file->sections.of[DEBUG_LINE_STR], value.number);
    case DW_FORM_GNU_strp_alt:
    case DW_FORM_strp_sup:
        return file->shared ? dwarf_string_at(&file->shared->sections, value.number) : NULL;
    case DW_FORM_GNU_str_index:
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
        cursor_take_array(&offsets, value.number, unit->offset_size);
        value.number = cursor_unsigned(&offsets, unit->offset_size);
        return offsets.overrun ? NULL : dwarf_string_at(&file->sections, value.number);
    default:
        return NULL;
    }
}

const char *die_string(const struct die *die, enum attribute attribute)
{
    return die_has(die, attribute) ? dwarf_value_string(die->unit, die->values[attribute]) : NULL;
}

bool die_is_block(const struct die *die, enum attribute attribute)
{
    return die_has(die, attribute) && is_block(die->values[attribute].form);
}

struct cursor die_block(const struct die *die, enum attribute attribute)
{
    if (!die_is_block(die, attribute))
        return cursor_over(NULL, 0, false);

    struct cursor rest = die->unit->bytes;
    rest.next = MIN(die->values[attribute].block, rest.end);
    return take_block(die->values[attribute].form, &rest);
}

bool die_is_constant(const struct die *die, enum attribute attribute)
{
    uint64_t form = die_has(die, attribute) ? die->values[attribute].form : 0;

    return form == DW_FORM_data1 || form == DW_FORM_data2 || form == DW_FORM_data4 ||
           form == DW_FORM_data8 || form == DW_FORM_sdata || form == DW_FORM_udata ||
           form == DW_FORM_implicit_const;
}

/* What an abbreviation says of one attribute. */
struct attribute_spec {
    uint64_t name;
    uint64_t form;
    int64_t constant;
};

static inline bool take_spec(struct cursor *declaration, struct attribute_spec *spec)
{
    spec->name = cursor_uleb128(declaration);
    spec->form = cursor_uleb128(declaration);
    spec->constant = spec->form == DW_FORM_implicit_const ? cursor_sleb128(declaration) : 0;
    return spec->name;
}

static void skip_declaration(struct cursor *declaration)
{
    cursor_uleb128(declaration);
    cursor_u8(declaration);
    for (struct attribute_spec spec; take_spec(declaration, &spec);)
        continue;
}

static int index_declarations(struct dwarf_unit *unit)
{
    struct cursor rest = unit->abbreviations;

    for (uint64_t code; (code = cursor_uleb128(&rest)); skip_declaration(&rest)) {
        if (map_put_pointer(&unit->declarations, code, rest.next) < 0) {
            map_release(&unit->declarations);
            return -ENOMEM;
        }
    }
    return 0;
}

/* Of most units only the root is ever read, which is not worth an index. */
static struct cursor find_declaration(const struct dwarf_unit *unit, uint64_t code)
{
    struct cursor rest = unit->abbreviations;

    if (unit->declarations.count) {
        rest.next = map_get_pointer(&unit->declarations, code) ?: (const void *)rest.end;
        return rest;
    }
    for (uint64_t other; (other = cursor_uleb128(&rest)); skip_declaration(&rest)) {
        if (other == code)
            return rest;
    }
    return cursor_at(rest, UINT64_MAX);
}

/* Returns false for the null entry that ends a list of children, and for damage. */
static bool take_die(struct dwarf_unit *unit, struct cursor *bytes, struct die *die)
{
    die->unit = unit;
    die->offset = (uint64_t)(bytes->next - unit->bytes.next);
    die->present = 0;
    uint64_t code = cursor_uleb128(bytes);
    if (!code)
        return false;

    struct cursor declaration = find_declaration(unit, code);
    die->tag = cursor_uleb128(&declaration);
    die->has_children = cursor_u8(&declaration);
    for (struct attribute_spec spec; !bytes->overrun && take_spec(&declaration, &spec);) {
        enum attribute attribute = attribute_of(spec.name);

        die->values[attribute] = dwarf_take_value(unit, spec.form, bytes);
        if (spec.form == DW_FORM_implicit_const)
            die->values[attribute].number = (uint64_t)spec.constant;
        die->present |= UINT64_C(1) << attribute;
    }
    if (declaration.overrun)
        skip(bytes, UINT64_MAX);
    if (bytes->overrun)
        die->present = 0;
    return !bytes->overrun;
}

uint64_t dwarf_unit_root(struct dwarf_unit *unit, struct die *root)
{
    struct cursor bytes = cursor_at(unit->bytes, unit->root);

    *root = (struct die){0};
    take_die(unit, &bytes, root);
    return (uint64_t)(bytes.next - unit->bytes.next);
}

/* Leaves the unit empty if the file has changed. */
static void load_whole(struct dwarf_unit *unit)
{
    if (!dwarf_load(&unit->file->sections, DEBUG_INFO, unit->bytes, SIZE_MAX))
        unit->bytes.end = unit->bytes.next;
}

int die_walk_begin(struct dwarf_unit *unit, uint64_t offset, struct die_walk *walk)
{
    if (!unit->declarations.count) {
        load_whole(unit);
        TRY(index_declarations(unit));
    }
    *walk = (struct die_walk){unit, cursor_at(unit->bytes, offset)};
    return 0;
}

static void end_walk_unless_inside(struct die_walk *walk)
{
    if (!walk->depth)
        skip(&walk->rest, UINT64_MAX);
}

/* Reads one entry, which may be the null entry. */
static bool step(struct die_walk *walk, struct die *die)
{
    bool is_entry = take_die(walk->unit, &walk->rest, die);

    die->depth = walk->depth;
    if (is_entry)
        walk->depth += die->has_children;
    else
        walk->depth -= walk->depth > 0;
    end_walk_unless_inside(walk);
    return is_entry;
}

bool die_walk_next(struct die_walk *walk, struct die *die)
{
    while (!walk->rest.overrun) {
        if (step(walk, die))
            return true;
    }
    return false;
}

void die_walk_skip_children(struct die_walk *walk, const struct die *die)
{
    uint64_t sibling = die_number(die, AT_SIBLING);
    struct die child;

    if (die->has_children && sibling > die->offset &&
        die->values[AT_SIBLING].form != DW_FORM_ref_addr) {
        walk->rest = cursor_at(walk->unit->bytes, sibling);
        walk->depth = die->depth;
        end_walk_unless_inside(walk);
    }
    while (walk->depth > die->depth && !walk->rest.overrun)
        step(walk, &child);
}

/* The last unit that starts at or before the offset, or NULL. */
static struct dwarf_unit *unit_around(const struct dwarf_units *units, uint64_t offset)
{
    size_t end = BISECT(i, 0, units ? units->all.count : 0, units->all.items[i].offset <= offset);

    return end ? &units->all.items[end - 1] : NULL;
}

int die_follow(struct die *die, enum attribute attribute)
{
    if (!die_has(die, attribute))
        return 0;

    struct dwarf_value target = die->values[attribute];
    struct dwarf_unit *unit = die->unit;
    switch (target.form) {
    case DW_FORM_ref_sig8:
        return 0;
    case DW_FORM_ref_addr:
        unit = unit_around(unit->file, target.number);
        break;
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
        unit = unit_around(unit->file->shared, target.number);
        break;
    default:
        target.number += unit->offset;
    }
    if (!unit)
        return 0;

    struct die_walk walk;
    TRY(die_walk_begin(unit, target.number - unit->offset, &walk));
    return die_walk_next(&walk, die);
}

int die_inherit(const struct die *die, enum attribute attribute, struct die *holder)
{
    *holder = *die;
    for (int i = 0, found = 1; found && !die_has(holder, attribute) && i < MAX_ORIGINS; i++)
        TRY(found = die_follow(holder, AT_ORIGIN));
    return 0;
}

int die_function_name(const struct die *die, const char **name)
{
    struct die origin = *die;

    *name = NULL;
    for (int i = 0, found = 1; found && i < MAX_ORIGINS; i++) {
        const char *linkage_name = die_string(&origin, AT_LINKAGE_NAME);

        *name = linkage_name ?: *name ?: die_string(&origin, AT_NAME);
        found = linkage_name ? 0 : die_follow(&origin, AT_ORIGIN);
        TRY(found);
    }
    return 0;
}

/* Returns false for a unit of types, or of an unknown kind. */
static bool read_header(struct dwarf_unit *unit, struct cursor header)
{
    uint8_t type = DW_UT_compile;

    unit->version = cursor_u16(&header);
    if (unit->version >= 5) {
        type = cursor_u8(&header);
        unit->address_size = cursor_u8(&header);
    }
    unit->abbreviations = cursor_at(unit->file->sections.of[DEBUG_ABBREV],
                                    cursor_unsigned(&header, unit->offset_size));
    if (unit->version < 5)
        unit->address_size = cursor_u8(&header);

    bool is_split = type == DW_UT_skeleton || type == DW_UT_split_compile;
    if (is_split)
        unit->dwo_id = cursor_u64(&header);
    unit->root = (uint64_t)(header.next - unit->bytes.next);
    return !header.overrun && unit->version >= 2 && unit->version <= 5 &&
           (unit->address_size == 4 || unit->address_size == 8) &&
           (is_split || type == DW_UT_compile || type == DW_UT_partial);
}

static void read_bases(struct dwarf_unit *unit, const struct die *root)
{
    const struct cursor *sections = unit->file->sections.of;

    unit->addresses = cursor_at(sections[DEBUG_ADDR], die_number(root, AT_ADDR_BASE));
    unit->string_offsets =
        cursor_at(sections[DEBUG_STR_OFFSETS], die_number(root, AT_STR_OFFSETS_BASE));
    unit->range_offsets = cursor_at(sections[DEBUG_RNGLISTS], die_number(root, AT_RNGLISTS_BASE));
    unit->ranges = sections[unit->version >= 5 ? DEBUG_RNGLISTS : DEBUG_RANGES];
    unit->location_offsets =
        cursor_at(sections[DEBUG_LOCLISTS], die_number(root, AT_LOCLISTS_BASE));
    unit->base_address = die_address(root, AT_LOW_PC);
}

/* What the linker had to relocate stayed in the program. The rest starts after its header. */
static void read_split_bases(struct dwarf_unit *unit, const struct die *skeleton)
{
    const struct cursor *sections = unit->file->sections.of;
    size_t length_size = unit->offset_size == sizeof(uint64_t) ? DWARF_MAX_LENGTH_SIZE : 4;

    unit->addresses = skeleton->unit->addresses;
    unit->base_address = skeleton->unit->base_address;
    unit->string_offsets =
        cursor_at(sections[DEBUG_STR_OFFSETS], unit->version >= 5 ? length_size + 4 : 0);
    unit->range_offsets = cursor_at(sections[DEBUG_RNGLISTS], length_size + 8);
    unit->location_offsets = cursor_at(sections[DEBUG_LOCLISTS], length_size + 8);
    unit->ranges = unit->version >= 5
                       ? sections[DEBUG_RNGLISTS]
                       : cursor_at(skeleton->unit->ranges, die_number(skeleton, AT_RANGES_BASE));
}

int dwarf_units_read(struct dwarf_units *units, const struct die *skeleton)
{
    const struct cursor *info = &units->sections.of[DEBUG_INFO];

    for (struct cursor rest = *info;
         cursor_left(&rest) && dwarf_load(&units->sections, DEBUG_INFO, rest, USUAL_ROOT_END);) {
        struct dwarf_unit unit = {units, rest, (uint64_t)(rest.next - info->next)};
        struct cursor header = dwarf_take_contribution(&rest, &unit.offset_size);
        struct die root;

        unit.bytes.end = rest.next;
        if (header.overrun || !read_header(&unit, header))
            continue;
        if (dwarf_unit_root(&unit, &root) > USUAL_ROOT_END) {
            load_whole(&unit);
            dwarf_unit_root(&unit, &root);
        }
        unit.dwo_id = unit.dwo_id ?: die_number(&root, AT_DWO_ID);
        if (skeleton)
            read_split_bases(&unit, skeleton);
        else
            read_bases(&unit, &root);
        TRY(vec_push(&units->all, unit));
    }
    return 0;
}

void dwarf_units_release(struct dwarf_units *units)
{
    vec_each(unit, &units->all)
        map_release(&unit->declarations);
    vec_release(&units->all);
}
