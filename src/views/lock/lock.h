/* Waits for locks: the kernel's, by its tracepoints, and those of programs, by their futex calls.
 */
#pragma once

#include "format/tracepoint/fields.h"
#include "profile/gaps.h"
#include "profile/intervals.h"
#include "views/columns.h"

/* Indexes into lock_types. The kernel's come first, and those that wait for work come last. */
enum lock_type {
    LOCK_UNKNOWN,
    LOCK_USER_MUTEX = 14,
    LOCK_USER_READ,
    LOCK_USER_WRITE,
    LOCK_FUTEX,
    LOCK_USER_SEMAPHORE,
    LOCK_CONDITION,
    LOCK_BARRIER,
    LOCK_JOIN,
    LOCK_TYPE_COUNT,
    LOCK_FIRST_IDLE = LOCK_USER_SEMAPHORE,
};

#define LOCK_TYPES_BELOW(type) ((UINT64_C(1) << (type)) - 1)
#define KERNEL_LOCK_TYPES LOCK_TYPES_BELOW(LOCK_USER_MUTEX)

extern const struct lock_type_names {
    const char *with_access;
    const char *of_lock; /* NULL if it is the same */
    unsigned flags;      /* of lock:contention_begin */
} lock_types[LOCK_TYPE_COUNT];

/* Adds the bit of each type that `name` stands for. */
MUST_CHECK int lock_types_add(const char *name, uint64_t *types);

struct lock_options {
    bool is_report; /* and not `contention` */
    bool by_thread;
    bool by_address;
    bool by_name; /* with by_address */
    bool by_cgroup;
    bool lists_threads, lists_locks; /* for `info`, in place of a table */
    bool is_verbose;
    bool is_quiet;
    const char *key;
    const char *fields;
    const char *separator; /* or NULL */
    uint64_t entries;
    uint64_t max_stack;
    uint64_t skips[2];  /* for the kernel's stacks, and for those of programs */
    uint64_t types;     /* bits; 0 for all but the idle ones */
    char *const *locks; /* addresses or names */
    size_t lock_count;
    char *const *functions;
    size_t function_count;
    char *const *cgroups;
    size_t cgroup_count;
};

/* Runs the session, and prints the table. */
MUST_CHECK int lock_run(struct session *session, const struct lock_options *options,
                        const struct sink *sink);

/* The rest is shared by the files of this folder. */

/* That of perf's hash, by which it groups stacks and orders equal rows. */
#define PERF_HASH_FACTOR UINT64_C(0x61c8864680b583eb)

/* A stack that takes or releases a lock. */
struct lock_site {
    uint64_t key;        /* the same for those that share a row */
    enum lock_type type; /* by the names of a program's lock functions */
    bool is_selected;
    bool is_in_glibc; /* one of its locks made the call, and not a program through syscall() */
    size_t caller;    /* `depth` if there is none */
    size_t depth;
    struct frame frames[];
};

struct lock_release {
    const struct lock_site *site; /* or NULL */
    uint64_t time;
};

struct lock {
    uint64_t key;
    uint64_t address; /* where it was first seen */
    const char *name; /* of its variable or its class; may be NULL */
    uint64_t offset;  /* in that variable */
    bool is_selected;
    VEC(int32_t) sleepers; /* on a futex, in the order in which the kernel wakes them */
    struct lock_release last_release;
};

/* The part of a row's time that goes to one stack. */
struct lock_share {
    const struct lock_site *site;
    uint64_t time;
    struct lock_share *next;
};

enum lock_figure {
    LOCK_ACQUIRED,
    LOCK_CONTENDED,
    LOCK_AVERAGE,
    LOCK_TOTAL,
    LOCK_LONGEST,
    LOCK_SHORTEST,
    LOCK_FIGURE_COUNT
};

struct lock_row {
    uint64_t figures[LOCK_FIGURE_COUNT];
    uint64_t timed; /* waits */
    uint64_t rank;  /* among equals */
    const struct thread_label *thread;

    /* Of the first wait. */
    enum lock_type type;
    const struct lock *lock;
    const struct lock_site *site;
    const char *cgroup; /* or NULL */

    bool has_other_offsets;
    struct lock_share *shares[2]; /* of waiters and of releasers, if verbose */
};

/* The payload of an interval. */
struct lock_wait {
    struct held_span span;
    struct lock_row *row; /* NULL if a filter has turned it away */
    const struct lock_site *site;
    struct lock *futex;
    struct lock_release release;
    enum {
        LOCK_ASKED_FOR,
        LOCK_WAITED_FOR,
        LOCK_HELD,
        LOCK_HELD_AT_ONCE
    } state; /* for lockdep */
    unsigned holds;
};

static inline struct lock_wait *wait_of(const struct interval *interval)
{
    return interval ? (struct lock_wait *)interval->payload : NULL;
}

static inline bool lock_rows_are_callers(const struct lock_options *options)
{
    return !options->by_thread && !options->by_address && !options->by_cgroup;
}

static inline bool lock_needs_cgroups(const struct lock_options *options)
{
    return options->by_cgroup || options->cgroup_count;
}

enum {
    LOCK_FIELDS = 3
};

/* A sample, with the fields that known_events names. */
struct lock_hit {
    const struct delivery *delivery;
    const struct lock_event *event;
    uint64_t time;
    uint64_t values[LOCK_FIELDS];
};

struct lock_view;
typedef int lock_step(struct lock_view *view, const struct lock_hit *hit);
lock_step lock_on_futex_enter, lock_on_futex_exit;

struct lock_event {
    lock_step *step; /* or NULL */
    const struct trace_field *fields[LOCK_FIELDS];
};

struct lock_view {
    struct view view;
    const struct lock_options *options;
    VEC(struct lock_event) events;
    struct intervals in_kernel;  /* by thread and lock */
    struct intervals on_futexes; /* by thread */
    struct arena arena;          /* holds the values of these maps */
    struct map sites, locks, rows, shares;
    struct map resolved;      /* locks, by what an address in a process means for now */
    struct map shared_memory; /* a list for each process */
    struct map cgroups;       /* paths, by id */
    struct lock_row idle;     /* what is left out for want of -Y */
    struct binary *kernel;    /* once a stack has had it */
    uint64_t lock_code[2][2]; /* the ranges of its functions that take locks */
    uint64_t last_time;
    struct gaps gaps;
};

/* Gives the wait its row, and keeps a copy until it ends. */
MUST_CHECK int lock_begin_wait(struct lock_view *view, const struct lock_hit *hit,
                               enum lock_type type, const struct lock *lock,
                               struct lock_wait *wait);
MUST_CHECK int lock_end_wait(void *view, const struct interval *interval, uint64_t time);

MUST_CHECK int lock_site_find(struct lock_view *view, const struct delivery *delivery, bool is_user,
                              const struct lock_site **site);

/* `name` is lockdep's field, or NULL. */
MUST_CHECK int lock_find_in_kernel(struct lock_view *view, const struct delivery *delivery,
                                   uint64_t address, const struct trace_field *name,
                                   struct lock **lock);
MUST_CHECK int lock_find_in_process(struct lock_view *view, const struct delivery *delivery,
                                    uint64_t address, bool is_private, struct lock **lock);

/* For each record that is no sample. */
MUST_CHECK int lock_follow_memory(struct lock_view *view, const struct delivery *delivery);

/* The rows are those of threads. */
MUST_CHECK int lock_print_info(const struct lock_view *view, struct text *out);

/* Of enum lock_figure. The last that is named sorts the rows. */
MUST_CHECK int lock_columns_parse(const struct lock_options *options, struct figure_order *columns);
MUST_CHECK int lock_print(const struct lock_options *options, const struct figure_order *columns,
                          const struct map *rows, struct text *out);
