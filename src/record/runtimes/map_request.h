/*
 * For runtimes that write a perf-PID.map when the environment tells them to: sets the variable for
 * the command, and removes the maps that only perk asked for. The calls are hooks of runtime.h.
 */
#pragma once

#include "record/runtimes/runtime.h"

/* Both lists end with NULL. */
struct map_recipe {
    const char *binaries[5]; /* patterns for the file name by which its processes are known */
    const char *signature;   /* or by this, near the start of the map; may be NULL */
    const char *variable;
    const char *value;
    bool is_list;           /* the user's words then follow the value, and else they stand alone */
    bool writes_at_exit;    /* and cannot be told not to, once it has started */
    const char *flags[3];   /* by which a user asks for the map, in an argument or a variable */
    const char *dump_flag;  /* the argument for a jitdump, which serves as well, or NULL */
    const char *other_file; /* the start of the name of one more PID.map in /tmp, or NULL */
    const char *advice;     /* for a process that runs without a map, or NULL */
    /* Removes what else the variable made a process leave in its working folder. May be NULL. */
    void (*tidy)(const char *folder, pid_t pid);
};

struct map_request;

MUST_CHECK int map_request_open(const struct map_recipe *recipe,
                                const struct record_options *options, void **state);
/* Removes the maps, so the recording must have them by now. */
void map_request_free(void *state);

MUST_CHECK int map_request_add_variable(void *state, variable_list *variables);
MUST_CHECK int map_request_see_mapping(void *state, const struct mmap_record *mmap);
MUST_CHECK int map_request_end_round(void *state);

/* Whether the mapping shows that its process is of this runtime. */
bool map_request_matches(const struct map_request *request, const struct mmap_record *mmap);

/* Whether the recorded processes have been given the variable. */
bool map_request_is_in_environment(const struct map_request *request);

/* Before the process is asked in some other way. A map that it already has is the user's. */
MUST_CHECK int map_request_adopt(struct map_request *request, pid_t pid);
