/*
 * A tracepoint's print format, compiled. It is immutable, so all workers can run it at once,
 * which libtraceevent's own printer does not allow.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "session/session.h"

enum trace_operation {
    /* These yield a number. */
    TRACE_CONSTANT,
    TRACE_FIELD,
    TRACE_ELEMENT, /* of an array field; the index is the first operand */
    TRACE_NOT,
    TRACE_COMPLEMENT,
    TRACE_BIT_OR,
    TRACE_BIT_AND,
    TRACE_BIT_XOR,
    TRACE_OR,
    TRACE_AND,
    TRACE_SHIFT_LEFT,
    TRACE_SHIFT_RIGHT,
    TRACE_EQUAL,
    TRACE_UNEQUAL,
    TRACE_LESS,
    TRACE_LESS_OR_EQUAL,
    TRACE_GREATER,
    TRACE_GREATER_OR_EQUAL,
    TRACE_ADD,
    TRACE_SUBTRACT,
    TRACE_MULTIPLY,
    TRACE_DIVIDE,
    TRACE_REMAINDER,

    TRACE_CHOICE, /* yields either kind */

    /* These yield text. */
    TRACE_LITERAL,
    TRACE_INLINE_STRING,
    TRACE_LOCATED_STRING, /* the field says where in the record it is */
    TRACE_KERNEL_STRING,  /* the field is its address */
    TRACE_FLAGS,
    TRACE_SYMBOLIC,
};

struct trace_name {
    uint64_t value;
    const char *text;
};

struct trace_node {
    enum trace_operation operation;
    uint32_t offset; /* these two are of a field */
    uint32_t size;
    uint32_t name_count;
    uint64_t value;   /* a constant, or what a string's location is relative to */
    const char *text; /* a literal, or what goes between flags */
    const struct trace_name *names;
    const struct trace_node *operands[3];
};

/* A step's text can be read up to a multiple of this, which saves a call for each copy. */
enum {
    TRACE_TEXT_BLOCK = 16
};

enum {
    TRACE_MAX_REACH = 1 << 16
};

/* Some text, then one conversion as in printf. */
struct trace_step {
    const struct trace_step *next;
    const char *text;
    size_t text_size;
    const struct trace_node *argument; /* NULL if the step is only text */
    char conversion;                   /* d, u, x, X, o, s or p; S and f are %pS and %ps */
    uint8_t bits;                      /* of a number */
    uint8_t width;
    bool pads_with_zeros;
    bool aligns_left;
    bool shows_base;
};

struct trace_input {
    const struct delivery *delivery;
    const struct map *kernel_strings; /* by address */
    bool swapped;
};

/* Applies an operator. One with a single operand takes `b`. */
uint64_t trace_combine(enum trace_operation operation, uint64_t a, uint64_t b);

MUST_CHECK int trace_program_run(const struct trace_step *first, const struct trace_input *input,
                                 struct text *output);

uint64_t trace_evaluate(const struct trace_node *node, const struct trace_input *input);

/* Yields NULL if no function of the kernel is at the address. */
MUST_CHECK int trace_find_function(const struct delivery *delivery, uint64_t address,
                                   const char **name, uint64_t *offset);

/* As text_add_name(), for up to `size` bytes. With `keeps_layout`, tabs and newlines stay. */
void trace_add_text(struct text *output, const char *text, size_t size, bool keeps_layout);

struct tep_event;

/* NULL if the format needs more than a program can do, or memory ran out. */
const struct trace_step *trace_program_compile(struct tep_event *event, struct arena *arena);

/*
 * A condition that holds if the library can print a record without dividing by zero or reading
 * more than TRACE_MAX_REACH bytes of an array. NULL if there is no telling, or memory ran out.
 */
const struct trace_node *trace_guard_compile(struct tep_event *event, struct arena *arena);
