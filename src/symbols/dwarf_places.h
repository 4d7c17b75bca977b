/*
 * From the source to the code: where a function or a line is, and where a variable is there. Each
 * call needs a program that has DWARF, and what it yields lives as long as that.
 */
#pragma once

#include "symbols/executable.h"

struct dwarf_place {
    uint64_t address; /* a link address */
    struct dwarf_unit *unit;
    uint64_t function; /* the offset of the compiled function's entry in the unit, or 0 */
    uint64_t scope;    /* the same, or that of the inlined call whose variables are meant, or 0 */
    bool starts_scope;
    uint32_t line; /* if it was found by that */
    const char *file;
};

typedef VEC(struct dwarf_place) dwarf_places;

bool dwarf_unit_is_c(struct dwarf_unit *unit);

/* Of the compiled function, whatever is inlined there. */
MUST_CHECK int dwarf_place_at(struct executable *program, uint64_t address,
                              struct dwarf_place *place);

/* Where the function of a place's scope is written. Members are NULL or 0 if unknown. */
MUST_CHECK int dwarf_place_declaration(struct executable *program, const struct dwarf_place *place,
                                       struct source_frame *declaration);

/* Appends the start of each copy, inlined or not. It is told by its line, or else by any file. */
MUST_CHECK int dwarf_find_function(struct executable *program, const struct source_frame *wanted,
                                   dwarf_places *places);

/* Appends where each copy of the lines from `first` to `last` starts. */
MUST_CHECK int dwarf_find_lines(struct executable *program, const char *file, uint64_t first,
                                uint64_t last, dwarf_places *places);

enum {
    FETCH_MOST_LOADS = 8
};

/* How to get a value: start with the base, and for each offset add it and load what is there. */
struct fetch {
    enum {
        FETCH_REGISTER, /* by its DWARF number */
        FETCH_ADDRESS,  /* a link address */
        FETCH_CONSTANT,
    } base;
    uint64_t number;
    uint64_t offsets[FETCH_MOST_LOADS];
    unsigned load_count;
    uint64_t addend;     /* for the next load */
    bool is_value;       /* the variable has no address: the loads only compute it */
    uint64_t piece_size; /* of the part that is there, or 0 if it is whole */

    char style; /* 's' for signed, 'u' for unsigned, 'x' for the rest */
    uint64_t size;
    uint64_t bit_count; /* of a bit field, or 0 */
    uint64_t bit_offset;
};

MUST_CHECK int fetch_add_load(struct fetch *fetch, uint64_t offset);

/* Where a call leaves its integer argument `index`, from 0, for the first instruction. */
MUST_CHECK int fetch_of_argument(unsigned machine, uint64_t index, struct fetch *fetch);

/* By its location there, for the member that is `offset` bytes into it. */
struct die;
MUST_CHECK int fetch_of_variable(struct executable *program, const struct dwarf_place *place,
                                 const struct die *variable, uint64_t offset, struct fetch *fetch);

/* The same for its start, in a binary that was sampled. `code_offset` is that of the place. */
MUST_CHECK int fetch_in_binary(struct binary *binary, uint64_t code_offset,
                               const struct dwarf_place *place, const struct die *variable,
                               struct fetch *fetch);

/*
 * `expression` is a variable or $retval, and then any ->MEMBER, .MEMBER and [INDEX]. With
 * `is_string`, the last load is that of the first character. `is_call` says that the registers are
 * as the ABI has them after a call.
 */
MUST_CHECK int dwarf_find_value(struct executable *program, const struct dwarf_place *place,
                                const char *expression, bool is_string, bool is_call,
                                struct fetch *fetch);

struct dwarf_variable {
    const char *name;
    const char *type;
    bool is_parameter;
    bool is_readable;        /* it, or a member of it */
    bool has_location_list;  /* it is there only in parts of its scope */
    struct dwarf_unit *unit; /* of its entry */
    uint64_t offset;
    const char *ranges; /* NULL until dwarf_describe_ranges() */
};

typedef VEC(struct dwarf_variable) dwarf_variables;

/* Those in scope, outermost first. */
MUST_CHECK int dwarf_list_variables(struct executable *program, const struct dwarf_place *place,
                                    bool is_call, dwarf_variables *variables);

/* Appends those that the place's unit defines or declares outside its functions. */
MUST_CHECK int dwarf_list_externs(struct executable *program, const struct dwarf_place *place,
                                  dwarf_variables *variables);

/* Says where in the function each of a place's variables is, as in "@<main+[0-12,40-52]>". */
MUST_CHECK int dwarf_describe_ranges(struct executable *program, const struct dwarf_place *place,
                                     dwarf_variables *variables);
