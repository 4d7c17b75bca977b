/*
 * What a program's data is, by its DWARF: variables, their types, and the members of those. Any
 * thread may call these, and what they yield is immutable and lives as long as the binary.
 */
#pragma once

#include "base/text.h"
#include "symbols/binary.h"

struct data_member {
    const char *name; /* NULL for a base class, and for a struct or union that has none */
    const struct data_type *type;
    uint64_t offset; /* in the type that has it; of a bit field's first byte */
    uint64_t size;
    uint64_t bit_count; /* of a bit field, or 0 */
    unsigned first_bit; /* of that, in its first byte */
};

/* A typedef has its own name, and the rest of the type that it stands for. */
struct data_type {
    const char *name;                /* as perf writes it: "struct node*", "long int[]" */
    uint64_t size;                   /* 0 if unknown */
    const struct data_type *element; /* of an array, or NULL. That of a matrix is a row. */
    const struct data_member *members;
    size_t member_count;
    unsigned array_count; /* in it at any depth, itself included; 2 stands for more too */
};

/* A byte of an object. */
struct data_place {
    const struct data_type *type; /* of the whole object; NULL if nothing is known */
    uint64_t offset;              /* in that */
    const char *variable;         /* with its namespaces and classes; NULL unless it is static */
};

/* By a link address, or by the recorded one in the kernel. The first call indexes the binary. */
MUST_CHECK int binary_find_variable(struct binary *binary, uint64_t address,
                                    struct data_place *place);

/* What the instruction at an offset reads or writes. The type may be the one below. */
MUST_CHECK int binary_find_access(struct binary *binary, uint64_t offset, struct data_place *place);

/* Stands for the memory of a push, a pop, a call or a return. */
extern const struct data_type stack_operation_type;

/* The first member that holds the byte, or NULL. Several do in a union and among bit fields. */
const struct data_member *data_type_member_at(const struct data_type *type, uint64_t offset);

/*
 * Adds the way to the byte as C writes it, such as "pool::stats.shards[3].hits". Other members that
 * hold it too follow, as in "value.whole/real". The place has a variable.
 */
void text_add_data_path(struct text *text, const struct data_place *place);

/* As perf's keys write it: "shards" for the same byte. Returns false if no member holds it. */
bool text_add_member_names(struct text *text, const struct data_place *place);
