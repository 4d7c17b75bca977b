/* The addresses of a DWARF entry's code. */
#pragma once

#include "symbols/dwarf_unit.h"

/* 0 if absent. */
uint64_t die_address(const struct die *die, enum attribute attribute);

struct die_ranges {
    uint64_t start; /* of the range at hand */
    uint64_t end;

    const struct dwarf_unit *unit;
    struct cursor list;
    uint64_t base;
    bool has_single; /* the range at hand is yet to be given */
};

struct die_ranges die_ranges_begin(const struct die *die);
bool die_ranges_next(struct die_ranges *ranges);
