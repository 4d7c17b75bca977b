/*
 * What each source line of each function cost. These sums are of a whole recording: by thread and
 * time as well, they would be many times the size of the stacks.
 */
#pragma once

#include "base/map.h"
#include "profile/stack_sums.h"

struct flame_file {
    uint32_t number; /* in the page, plus one; 0 until the page refers to it */
    char path[];
};

/* Interned. */
struct flame_line {
    uint64_t function; /* a flame_function_key() */
    struct flame_file *file;
    uint64_t number;
};

/* The same line, event, recording and state can occur more than once. */
struct flame_line_sum {
    const struct flame_line *line;
    struct weight self;
    struct weight total; /* with what it called; a sample counts once */
    uint32_t event;
    uint32_t recording : 31;
    uint32_t is_idle : 1;
};

struct flame_lines {
    struct intern_table files;
    struct intern_table table;
    VEC(struct flame_line_sum) sums;
};

/* The same for a function and its inlined copies. */
static inline uint64_t flame_function_key(const struct function *function)
{
    return (uint64_t)intern_id(function->name) << 32 | intern_id(function->binary);
}

void flame_lines_init(struct flame_lines *lines);
void flame_lines_release(struct flame_lines *lines);

/* The profile is the one that was last added to `stacks`. */
MUST_CHECK int flame_lines_add(struct flame_lines *lines, const struct stack_sums *stacks,
                               const struct profile *profile, uint32_t recording);

/* The line that each function at a location of that profile is on, outermost first. */
typedef VEC(const struct flame_line *) flame_line_list;

/* It has NULL for one without a line, and is empty if no stack was named with these `inlines`. */
MUST_CHECK int flame_lines_at(struct flame_lines *lines, const struct stack_sums *stacks,
                              uint32_t location, bool inlines, flame_line_list *found);
