/* The values in a sample's raw data, one by one. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "format/header.h"
#include "format/sample.h"

enum trace_field_kind {
    FIELD_KIND_UNSIGNED,
    FIELD_KIND_SIGNED,
    FIELD_KIND_ADDRESS, /* a pointer, or 64 bits that the kernel shows in hex or has an array of */
    FIELD_KIND_TEXT,
};

/* A list of these ends with one that has no name. */
struct trace_field {
    const char *name; /* printable */
    uint32_t offset;
    uint32_t size;
    uint8_t element_size; /* 1, 2, 4 or 8 */
    enum trace_field_kind kind;
    bool is_array;
    bool is_located;  /* the field says where in the record its value is */
    bool is_relative; /* and counts from its own end */
    bool swapped;
};

/* The cursor has overrun if the sample is too short. */
struct cursor trace_field_value(const struct trace_field *field, const struct sample *sample);

/* Takes a number from a value, and extends its sign if it has one. */
uint64_t trace_field_take(const struct trace_field *field, struct cursor *value);

/* Adds a value of FIELD_KIND_TEXT, as text_add_name() would. */
void trace_field_add_text(struct cursor value, struct text *output);

/* For ptwrite and the other events of a hardware trace. NULL for any other event. */
const struct trace_field *trace_fields_of_synthetic(const struct event *event);

struct tep_event;
struct trace_step;

/* `program` may be NULL. Returns NULL if memory ran out. */
const struct trace_field *trace_fields_compile(const struct tep_event *format,
                                               const struct trace_step *program, bool swapped,
                                               struct arena *arena);
