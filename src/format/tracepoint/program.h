/*
 * A tracepoint's format, compiled: its fields, and the steps that print a sample as the kernel's
 * printf would. It is immutable, so all workers can run it at once.
 */
#pragma once

#include "base/map.h"
#include "format/tracepoint/expression.h"

/* Some text, then one conversion. */
struct trace_step {
    struct trace_name text;
    const struct trace_node *argument; /* NULL if the step is only text */
    char conversion;                   /* d, u, x, X, o, c, s or p */
    uint8_t size;                      /* of a number */
    char sign;                         /* before a number that is not negative, or 0 */
    bool pads_with_zeros;
    bool aligns_left;
    bool shows_base;
    bool is_bare_number;            /* d, u or x without a flag, a width or a precision */
    const struct trace_node *width; /* these two are NULL if they are not given */
    const struct trace_node *precision;
    const char *extension; /* of %p */

    /* Shown instead if the argument has no value: the fields in it that no other step shows. */
    const struct trace_field **inputs;
    size_t input_count;
};

struct trace_program {
    const struct trace_field *fields; /* with those that all events have, such as common_pid */
    const struct trace_field *own_fields;
    const struct trace_step *steps; /* NULL if there is no print format that fits its arguments */
    size_t step_count;
    uint8_t long_size;
    bool swapped;
    bool omits_names; /* of the fields, where there are no steps */
};

/* What the recorded kernel had at an address. */
struct trace_kernel {
    const struct map *strings; /* from tracing_data_index_strings() */

    /* Yields a NULL name if no function is there. */
    int (*find_function)(const void *context, uint64_t address, const char **name,
                         uint64_t *offset);
    const void *context;
};

/* The program lives in the arena and needs nothing else. It is NULL if the fields are damaged. */
MUST_CHECK int trace_program_compile(const struct tracing_data *data,
                                     const struct tracepoint_format *format, struct arena *arena,
                                     const struct trace_program **program);

/* Makes a program that prints only the value of one of the fields. */
MUST_CHECK int trace_program_narrow(const struct trace_program *program,
                                    const struct trace_field *field, bool is_raw,
                                    struct arena *arena, const struct trace_program **narrowed);

/* A value that only the kernel could tell shows as {FIELD=VALUE ...}, or else as a question mark.
 */
MUST_CHECK int trace_program_run(const struct trace_program *program, const void *raw, size_t size,
                                 const struct trace_kernel *kernel, struct text *output);
