/*
 * The units of .debug_info and their entries, for DWARF 2 to 5. Damage ends a walk early, or makes
 * a value absent. libdw does not serve: it reads no .dwp before 0.191, and mixes the lines of
 * discarded code with the rest. Its handles are not thread-safe even for lookups, it expands every
 * debug section at once, and it ends the process when memory runs out.
 */
#pragma once

#include "base/map.h"
#include "symbols/dwarf_file.h"

/* The attributes that are kept of an entry. DW_AT_specification is an origin too. */
#define STANDARD_ATTRIBUTES(ROW)                        \
    ROW(AT_ADDR_BASE, DW_AT_addr_base)                  \
    ROW(AT_BIT_OFFSET, DW_AT_bit_offset)                \
    ROW(AT_BIT_SIZE, DW_AT_bit_size)                    \
    ROW(AT_BYTE_SIZE, DW_AT_byte_size)                  \
    ROW(AT_CALL_COLUMN, DW_AT_call_column)              \
    ROW(AT_CALL_FILE, DW_AT_call_file)                  \
    ROW(AT_CALL_LINE, DW_AT_call_line)                  \
    ROW(AT_COMP_DIR, DW_AT_comp_dir)                    \
    ROW(AT_CONST_VALUE, DW_AT_const_value)              \
    ROW(AT_DATA_BIT_OFFSET, DW_AT_data_bit_offset)      \
    ROW(AT_DECLARATION, DW_AT_declaration)              \
    ROW(AT_DECL_COLUMN, DW_AT_decl_column)              \
    ROW(AT_DECL_FILE, DW_AT_decl_file)                  \
    ROW(AT_DECL_LINE, DW_AT_decl_line)                  \
    ROW(AT_DWO_NAME, DW_AT_dwo_name)                    \
    ROW(AT_ELEMENT_COUNT, DW_AT_count)                  \
    ROW(AT_ENCODING, DW_AT_encoding)                    \
    ROW(AT_ENTRY_PC, DW_AT_entry_pc)                    \
    ROW(AT_EXTERNAL, DW_AT_external)                    \
    ROW(AT_FRAME_BASE, DW_AT_frame_base)                \
    ROW(AT_HIGH_PC, DW_AT_high_pc)                      \
    ROW(AT_LANGUAGE, DW_AT_language)                    \
    ROW(AT_LINKAGE_NAME, DW_AT_linkage_name)            \
    ROW(AT_LOCATION, DW_AT_location)                    \
    ROW(AT_LOCLISTS_BASE, DW_AT_loclists_base)          \
    ROW(AT_LOWER_BOUND, DW_AT_lower_bound)              \
    ROW(AT_LOW_PC, DW_AT_low_pc)                        \
    ROW(AT_MEMBER_LOCATION, DW_AT_data_member_location) \
    ROW(AT_NAME, DW_AT_name)                            \
    ROW(AT_ORIGIN, DW_AT_abstract_origin)               \
    ROW(AT_PRODUCER, DW_AT_producer)                    \
    ROW(AT_RANGES, DW_AT_ranges)                        \
    ROW(AT_RNGLISTS_BASE, DW_AT_rnglists_base)          \
    ROW(AT_SIBLING, DW_AT_sibling)                      \
    ROW(AT_STMT_LIST, DW_AT_stmt_list)                  \
    ROW(AT_STR_OFFSETS_BASE, DW_AT_str_offsets_base)    \
    ROW(AT_TYPE, DW_AT_type)                            \
    ROW(AT_UPPER_BOUND, DW_AT_upper_bound)

#define ROW(attribute, name) attribute,
enum attribute {
    AT_OTHER,
    AT_DWO_ID, /* this and the next are GNU's */
    AT_RANGES_BASE,
    STANDARD_ATTRIBUTES(ROW) AT_COUNT
};
#undef ROW

struct dwarf_value {
    uint64_t form;
    union {
        uint64_t number;
        const char *string;   /* for DW_FORM_string */
        const uint8_t *block; /* where its length starts */
    };
};

struct die {
    struct dwarf_unit *unit;
    uint64_t offset; /* in the unit */
    uint64_t tag;
    size_t depth; /* 0 for the entry at which the walk began */
    bool has_children;
    uint64_t present; /* a bit for each of `values` that is set */
    struct dwarf_value values[AT_COUNT];
};

struct dwarf_unit {
    struct dwarf_units *file;
    struct cursor bytes;
    uint64_t offset; /* in .debug_info */
    uint64_t root;   /* the offset of the first entry */
    uint16_t version;
    uint8_t address_size;
    uint8_t offset_size;
    uint64_t dwo_id;
    uint64_t base_address;

    /* Each starts where the unit's part of its section does. */
    struct cursor abbreviations;
    struct cursor addresses;
    struct cursor string_offsets;
    struct cursor range_offsets;    /* for DW_FORM_rnglistx */
    struct cursor ranges;           /* for offsets */
    struct cursor location_offsets; /* for DW_FORM_loclistx */

    struct map declarations; /* code -> where it is in `abbreviations`; empty until needed */
};

struct dwarf_units {
    struct dwarf_sections sections;
    struct dwarf_units *shared; /* what dwz has moved out; may be NULL */
    VEC(struct dwarf_unit) all;
};

/*
 * Lists the units in `units->sections`, but for those of types. For split DWARF, `skeleton` is the
 * root of the unit that stayed in the program, and otherwise it is NULL.
 */
MUST_CHECK int dwarf_units_read(struct dwarf_units *units, const struct die *skeleton);
void dwarf_units_release(struct dwarf_units *units);

/* Returns the offset at which the entry ends. */
uint64_t dwarf_unit_root(struct dwarf_unit *unit, struct die *root);

/* Goes through an entry and all that is inside it, parents first. */
struct die_walk {
    struct dwarf_unit *unit;
    struct cursor rest;
    size_t depth;
};

MUST_CHECK int die_walk_begin(struct dwarf_unit *unit, uint64_t offset, struct die_walk *walk);
bool die_walk_next(struct die_walk *walk, struct die *die);

/* `die` is the last that the walk gave. */
void die_walk_skip_children(struct die_walk *walk, const struct die *die);

static inline bool die_has(const struct die *die, enum attribute attribute)
{
    return die->present >> attribute & 1;
}

/* 0 if absent. */
static inline uint64_t die_number(const struct die *die, enum attribute attribute)
{
    return die_has(die, attribute) ? die->values[attribute].number : 0;
}

/* NULL if absent. */
const char *die_string(const struct die *die, enum attribute attribute);

/* The bytes of a block or an expression. It is empty for any other form. */
struct cursor die_block(const struct die *die, enum attribute attribute);
bool die_is_block(const struct die *die, enum attribute attribute);

/* Whether die_number() is the value. */
bool die_is_constant(const struct die *die, enum attribute attribute);

/* Replaces the entry with the one that an attribute refers to. Returns 0 if there is none. */
MUST_CHECK int die_follow(struct die *die, enum attribute attribute);

/* Yields the entry or the first of its origins that has the attribute, or else one without it. */
MUST_CHECK int die_inherit(const struct die *die, enum attribute attribute, struct die *holder);

/* Yields the linkage name, or the plain one, or NULL. Follows origins, into other units too. */
MUST_CHECK int die_function_name(const struct die *die, const char **name);

/* For the headers of line programs, which have forms too. */
struct dwarf_value dwarf_take_value(const struct dwarf_unit *unit, uint64_t form,
                                    struct cursor *bytes);
const char *dwarf_value_string(const struct dwarf_unit *unit, struct dwarf_value value);

/* 0 if absent. */
uint64_t die_address(const struct die *die, enum attribute attribute);

/* As opposed to a distance from the entry's start. */
bool die_is_address(const struct die *die, enum attribute attribute);
uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index);

struct die_ranges {
    uint64_t start; /* of the range at hand */
    uint64_t end;
    struct cursor expression; /* for that range, in a list of locations */

    const struct dwarf_unit *unit;
    struct cursor list;
    uint64_t base;
    bool has_single; /* the range at hand is yet to be given */
    bool has_expressions;
};

struct die_ranges die_ranges_begin(const struct die *die);

/* It is empty if the attribute is no list of locations. */
struct die_ranges die_locations_begin(const struct die *die, enum attribute attribute);
bool die_ranges_next(struct die_ranges *ranges);

bool die_covers(const struct die *die, uint64_t address);
