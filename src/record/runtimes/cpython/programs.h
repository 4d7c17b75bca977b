/*
 * BPF programs that walk a thread's Python frames while the kernel takes its sample. The thread
 * does not run meanwhile, so they see the same moment as the copy of its native stack.
 *
 * An event gets a stub, which can be there from the start. The rest is loaded when an interpreter
 * is seen, for its layout, and the stub jumps there.
 */
#pragma once

#include "base/text.h"
#include "record/runtimes/cpython/layout.h"

/* The kernel lets a program jump only to others of its type. */
enum walk_trigger {
    WALK_AT_SAMPLE,
    WALK_AT_TRACEPOINT,
    WALK_TRIGGER_COUNT,
};

enum {
    MAX_PYTHON_LAYOUTS = 16
};

struct walk_programs {
    int processes, children;        /* maps, like those on the next two lines */
    int stages[WALK_TRIGGER_COUNT]; /* -1 for a trigger that is not used */
    int buffer, described, output;  /* -1 until the start */
    int stubs[WALK_TRIGGER_COUNT];
    int fork, tracepoint; /* each keeps a program attached */
    int thread_pointer;   /* its offset in the kernel's task */
    struct python_layout layouts[MAX_PYTHON_LAYOUTS];
    uint32_t layout_count;
    struct text code;
};

#define WALK_PROGRAMS_NONE ((struct walk_programs){-1, -1, {-1, -1}, -1, -1, -1, {-1, -1}, -1, -1})

void walk_programs_release(struct walk_programs *c);

/* Sets the trigger's stub, which is the program to attach. */
MUST_CHECK int walk_programs_load_stub(struct walk_programs *c, enum walk_trigger trigger);

/* After the stubs, and before the rest. */
MUST_CHECK int walk_programs_start(struct walk_programs *c, int last_cpu);

/* The bpf-output event that gets the reports of one CPU. */
MUST_CHECK int walk_programs_connect(struct walk_programs *c, int cpu, int event_fd);

/* The children that it forks from now on are followed too, but only in their first thread. */
MUST_CHECK int walk_programs_follow(struct walk_programs *c, pid_t pid,
                                    const struct python_interpreter *interpreter);

/* Follows all threads of the child, if the parent is followed. */
MUST_CHECK int walk_programs_inherit(struct walk_programs *c, pid_t parent, pid_t child);
void walk_programs_forget(struct walk_programs *c, pid_t pid);
