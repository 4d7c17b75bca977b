/* The types of C, as far as a tracepoint's format tells them. */
#pragma once

#include "format/tracepoint/lexer.h"

/* A zeroed one is a type of which nothing is known. */
struct c_type {
    uint8_t size; /* of the integer, to which `stars` pointers lead; 0 if it is none */
    bool is_signed;
    bool is_bool;
    bool is_char; /* without `signed` or `unsigned` */
    uint8_t stars;
};

#define C_INT ((struct c_type){.size = 4, .is_signed = true})

struct c_typedef {
    struct c_token name;
    struct c_type type;
};

/* What differs between kernels. A format's fields give the last three. */
struct c_dialect {
    uint8_t long_size;
    bool char_is_signed;
    size_t typedef_count;
    struct c_typedef typedefs[32];
};

static inline uint8_t c_type_size(struct c_type type, const struct c_dialect *dialect)
{
    return type.stars ? dialect->long_size : type.size;
}

/* Takes qualifiers, storage classes and attributes, none of which changes a value. */
void c_take_qualifiers(struct c_lexer *lexer);

/* Takes a type up to its stars. False if no word of a known type is next. */
bool c_take_base_type(struct c_lexer *lexer, const struct c_dialect *dialect, struct c_type *type);

void c_take_stars(struct c_lexer *lexer, struct c_type *type);

/* False if the token is no integer constant. */
bool c_integer_constant(struct c_token token, const struct c_dialect *dialect, uint64_t *value,
                        struct c_type *type);
