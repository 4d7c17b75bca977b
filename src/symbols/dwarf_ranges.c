/* The addresses of a DWARF entry's code. */
#include "symbols/dwarf_unit.h"

#include "base/leb128.h"
#include "symbols/elf_file.h"

#include <dwarf.h>

uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
    struct cursor addresses = unit->addresses;

    cursor_take_array(&addresses, index, unit->address_size);
    return cursor_unsigned(&addresses, unit->address_size);
}

static bool is_address_index(uint64_t form)
{
    return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t die_address(const struct die *die, enum attribute attribute)
{
    uint64_t number = die_number(die, attribute);

    return die_has(die, attribute) && is_address_index(die->values[attribute].form)
               ? dwarf_indexed_address(die->unit, number)
               : number;
}

bool die_is_address(const struct die *die, enum attribute attribute)
{
    uint64_t form = die->values[attribute].form;
    return form == DW_FORM_addr || is_address_index(form);
}

static struct cursor find_list(const struct dwarf_unit *unit, struct cursor section,
                               struct cursor index, struct dwarf_value list)
{
    if (list.form != DW_FORM_rnglistx && list.form != DW_FORM_loclistx)
        return cursor_at(section, list.number);

    struct cursor offsets = index;
    cursor_take_array(&offsets, list.number, unit->offset_size);
    uint64_t offset = cursor_unsigned(&offsets, unit->offset_size);
    return offsets.overrun ? offsets : cursor_at(index, offset);
}

struct die_ranges die_ranges_begin(const struct die *die)
{
    struct die_ranges ranges = {
        .unit = die->unit,
        .list = cursor_over(NULL, 0, false),
        .base = die->unit->base_address,
    };

    if (die_has(die, AT_RANGES)) {
        ranges.list = find_list(die->unit, die->unit->ranges, die->unit->range_offsets,
                                die->values[AT_RANGES]);
    } else if (die_has(die, AT_LOW_PC) && die_has(die, AT_HIGH_PC)) {
        bool is_size = !die_is_address(die, AT_HIGH_PC);

        ranges.start = die_address(die, AT_LOW_PC);
        ranges.end = die_address(die, AT_HIGH_PC) + (is_size ? ranges.start : 0);
        ranges.has_single = true;
    }
    return ranges;
}

/* GNU's split DWARF 4 has lists of its own kind, which are not read. */
struct die_ranges die_locations_begin(const struct die *die, enum attribute attribute)
{
    const struct dwarf_unit *unit = die->unit;
    struct die_ranges ranges = {.unit = unit,
                                .list = cursor_over(NULL, 0, false),
                                .base = unit->base_address,
                                .has_expressions = true};

    if (die_has(die, attribute) && !die_is_block(die, attribute) &&
        (unit->version >= 5 || !unit->dwo_id))
        ranges.list = find_list(
            unit, unit->file->sections.of[unit->version >= 5 ? DEBUG_LOCLISTS : DEBUG_LOC],
            unit->location_offsets, die->values[attribute]);
    return ranges;
}

static uint64_t take_address(struct die_ranges *ranges, bool is_index)
{
    return is_index ? dwarf_indexed_address(ranges->unit, cursor_uleb128(&ranges->list))
                    : cursor_unsigned(&ranges->list, ranges->unit->address_size);
}

static bool next_in_debug_ranges(struct die_ranges *ranges)
{
    uint64_t sets_base = ranges->unit->address_size == 4 ? UINT32_MAX : UINT64_MAX;

    for (;;) {
        uint64_t start = take_address(ranges, false);
        uint64_t end = take_address(ranges, false);

        if (start != sets_base) {
            ranges->start = ranges->base + start;
            ranges->end = ranges->base + end;
            return start || end;
        }
        ranges->base = end;
    }
}

/* A list of locations numbers its entries as one of ranges does, but for one more in between. */
static uint8_t take_kind(struct die_ranges *ranges)
{
    uint8_t kind = cursor_u8(&ranges->list);

    if (!ranges->has_expressions || kind < DW_LLE_default_location)
        return kind;
    return kind == DW_LLE_default_location ? DW_RLE_end_of_list : kind - 1;
}

static bool next_in_debug_rnglists(struct die_ranges *ranges)
{
    uint8_t kind;

    while ((kind = take_kind(ranges)) == DW_RLE_base_address || kind == DW_RLE_base_addressx)
        ranges->base = take_address(ranges, kind == DW_RLE_base_addressx);

    switch (kind) {
    case DW_RLE_offset_pair:
        ranges->start = ranges->base + cursor_uleb128(&ranges->list);
        ranges->end = ranges->base + cursor_uleb128(&ranges->list);
        return true;
    case DW_RLE_start_end:
    case DW_RLE_startx_endx:
        ranges->start = take_address(ranges, kind == DW_RLE_startx_endx);
        ranges->end = take_address(ranges, kind == DW_RLE_startx_endx);
        return true;
    case DW_RLE_start_length:
    case DW_RLE_startx_length:
        ranges->start = take_address(ranges, kind == DW_RLE_startx_length);
        ranges->end = ranges->start + cursor_uleb128(&ranges->list);
        return true;
    default:
        return false;
    }
}

bool die_ranges_next(struct die_ranges *ranges)
{
    if (ranges->has_single) {
        ranges->has_single = false;
        return true;
    }
    bool found =
        ranges->unit->version >= 5 ? next_in_debug_rnglists(ranges) : next_in_debug_ranges(ranges);
    if (found && ranges->has_expressions)
        ranges->expression =
            cursor_split(&ranges->list, ranges->unit->version >= 5 ? cursor_uleb128(&ranges->list)
                                                                   : cursor_u16(&ranges->list));
    return found && !ranges->list.overrun;
}

bool die_covers(const struct die *die, uint64_t address)
{
    for (struct die_ranges ranges = die_ranges_begin(die); die_ranges_next(&ranges);) {
        if (ranges.start <= address && address < ranges.end)
            return true;
    }
    return false;
}
