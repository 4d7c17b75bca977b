/*
 * The parts of the tracer: how a call is shown, the names of descriptors, and sums.
 *
 * Strings come from captures. Those in Linux 6.19's `syscalls:` tracepoints have dots for
 * unprintable bytes, and are missing for 32-bit programs.
 */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "views/trace/syscalls.h"

struct constant {
    uint32_t value;
    const char *name;
};

/* One of the values is in the bits of the mask. Both lists end with an empty row. */
struct constant_set {
    const char *name;
    uint32_t mask;
    const struct constant *values;
    const struct constant *bits;
};

/* Both yield NULL if there is none. So does a set of NULL. */
const struct constant_set *constant_set_find(const char *name);
const char *constant_name(const struct constant_set *set, uint32_t value);
void constants_add(const struct constant_set *set, uint32_t value, struct text *out);

/* What a descriptor stands for. Tables and calls share it. */
struct open_file {
    size_t references;
    char name[]; /* printable */
};

struct invoked_call {
    const struct syscall *call;
    int64_t number;
    enum abi abi;
    bool is_foreign; /* recorded on another architecture */
    int64_t result;
    uint64_t registers[CALL_ARGUMENTS];
    struct open_file *files[CALL_ARGUMENTS]; /* as they were at the entry */
    struct text captures;                    /* each a whole struct capture and its bytes */
};

struct shown_argument {
    const struct invoked_call *call;
    struct argument argument;
    uint64_t value;
    struct cursor bytes; /* what it points to; if a type reads past them, the address is shown */
    size_t count;        /* of the call's arguments, which a command among them may lower */
    struct text *out;
};

struct argument_type {
    const char *name;
    void (*add)(struct shown_argument *shown);
    const char *layout;
    struct capture_rule capture; /* a layout gives its size; else without a limit, --data does */
    uint8_t size; /* of a number, or 0 for a long; in a 32-bit program 8 takes two registers */
    bool is_signed;
    bool is_descriptor;
    bool is_changed; /* by the call, so it is copied at the exit too */
    void (*add_outcome)(struct shown_argument *shown); /* of that copy, after a positive result */
};

/* A type that is neither in the table nor a set of constants is int. */
void argument_set_type(struct argument *argument, const char *name);

/* Of a structure, or of each in an array. */
size_t argument_layout_size(const struct argument_type *type, enum abi abi);

/* The bytes that a register points to. The cursor has overrun if there is no such capture. */
struct cursor call_find_capture(const struct invoked_call *call, unsigned index, unsigned nth);

/* As between the quotes of C, with all but printable ASCII escaped. */
void text_add_escaped(struct text *out, const void *text, size_t size);

/* Adds "<NAME>", or for NULL nothing. */
void open_file_add_name(struct text *out, const struct open_file *file);

void call_add_name(const struct syscall *call, int64_t number, struct text *out);
void call_add_arguments(const struct invoked_call *call, struct text *out);
void call_add_result(const struct invoked_call *call, const struct open_file *made,
                     struct text *out);

/* The positive errno of a result, or 0. */
static inline int result_error(int64_t result)
{
    return result < 0 && result >= -4095 ? (int)-result : 0;
}

void error_add_name(int error, struct text *out);

#define NO_TIME UINT64_MAX
#define NO_DURATION UINT64_MAX

struct call_stack;
struct delivery;

struct line_heading {
    uint64_t time;
    uint64_t duration;
    int32_t cpu;      /* negative to leave it out */
    const char *comm; /* or NULL */
    int32_t tid;
};

void line_add_heading(struct text *out, struct line_heading heading);
/* `end` follows in the column of results. */
void line_add_call(struct text *out, const struct invoked_call *call, bool is_continued,
                   bool has_arguments, const char *end);
MUST_CHECK int line_add_stack(struct text *out, const struct call_stack *stack, bool with_kernel);
MUST_CHECK int line_add_fault(struct text *out, const struct delivery *item, bool is_major);
void line_add_sample(struct text *out, const struct delivery *item);

/* Names for the descriptors of a process, as far as its calls tell them. A zeroed one is empty. */
struct descriptors {
    struct map files;
};

void open_file_release(struct open_file **file);
struct open_file *descriptors_find(const struct descriptors *descriptors, int fd);
void descriptors_release(struct descriptors *descriptors);
MUST_CHECK int descriptors_copy(struct descriptors *to, const struct descriptors *from);

/* Reads those of a process from /proc. For perk's own, only those that a command inherits. */
MUST_CHECK int descriptors_read(struct descriptors *descriptors, pid_t pid);

/* Reads them again, and forgets those that have changed. */
MUST_CHECK int descriptors_confirm(struct descriptors *descriptors, pid_t pid);

/* Forgets those that may close on exec. */
MUST_CHECK int descriptors_exec(struct descriptors *descriptors);

/* Sets the call's files. What it closes is gone at once, since another thread may get the number.
 */
void descriptors_enter(struct descriptors *descriptors, struct invoked_call *call);

/* Returns 1 if the result is a descriptor. */
MUST_CHECK int descriptors_return(struct descriptors *descriptors, const struct invoked_call *call);

/* The calls of one thread, or with a `comm` of NULL of all. A zeroed one is empty. */
struct call_sums {
    const char *comm;
    int32_t tid;
    uint64_t events; /* entries and exits */
    uint64_t major_faults;
    uint64_t minor_faults;
    uint64_t run_time;
    struct map calls; /* by ABI and number */
};

/* For a call that has returned. Without a duration it is counted, but not timed. */
MUST_CHECK int call_sums_add(struct call_sums *sums, const struct invoked_call *call,
                             uint64_t duration);
void call_sums_free(struct call_sums *sums);

/* Sorts the list, and adds perf's table for each. */
MUST_CHECK int call_sums_print(struct call_sums **list, size_t count, uint64_t max_rows,
                               struct text *out);
