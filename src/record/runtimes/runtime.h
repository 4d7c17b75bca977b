/*
 * What perk does for one language runtime while it records with --call-graph auto. Each is a file
 * or a folder here, and a row of the table in runtimes.c. Any hook may be NULL.
 */
#pragma once

#include "format/side_band.h"
#include "kernel/counters.h"
#include "machine/delivery.h"
#include "record/recorder.h"

/* Each is NAME=VALUE and is freed with the list. It replaces the user's variable of that name. */
typedef VEC(char *) variable_list;

/* A sample's stack, on its way to the file. */
struct runtime_stack {
    const struct delivery *delivery;
    struct call_stack stack; /* a hook may point it to frames that last until its next call */
    struct text *records;    /* that go into the file before the sample */
    struct function_ranges *functions;
};

struct jit_files;

/* A process that perk may not read, or that has gone, is no failure. */
struct runtime_hooks {
    /* Comes before all others, and before the command is forked. `options` outlive the state. */
    int (*open)(const struct record_options *options, void **state);
    void (*free)(void *state);

    /* Only if perk starts a command. */
    int (*add_variables)(void *state, variable_list *variables);
    /* The events are open, and have no rings yet. Returns 1 if it may rewrite their stacks. */
    int (*see_events)(void *state, const struct event_specs *specs, struct counters *counters);
    /* They keep the maps, and end each round after the runtimes. */
    void (*see_jit_files)(void *state, struct jit_files *files);

    /*
     * On the recorder's thread, some milliseconds after the fact. Mappings are those of code, and
     * include what was there first. Within a round only exits have an order: they come last.
     */
    int (*see_mapping)(void *state, const struct mmap_record *mmap);
    int (*see_fork)(void *state, pid_t parent, pid_t child); /* of a process, like the next */
    int (*see_exit)(void *state, pid_t pid);
    int (*end_round)(void *state);

    /* On the rewriter's thread, in time order, and after the end of the sample's round. */
    int (*rewrite_stack)(void *state, struct runtime_stack *stack);

    /* Sampling has ended, and the last file is yet to get the maps of JITs. The command may run. */
    int (*end_recording)(void *state);
    /* All stacks have been rewritten. */
    void (*report)(void *state);
};

extern const struct runtime_hooks cpython_runtime;
extern const struct runtime_hooks dotnet_runtime;
extern const struct runtime_hooks java_runtime;
extern const struct runtime_hooks node_runtime;
