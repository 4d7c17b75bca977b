/* A thread as it was at one moment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Interned for the whole session: labels compare by pointer and have an intern_id(). */
struct thread_label {
    const char *comm; /* interned too; ":TID" if the recording never named the thread */
    int32_t pid;
    int32_t tid;
    const struct thread_label *by_name; /* stands for all threads of this name, with ids of -1 */
};

/* Immutable. A rename or a new mapping makes a new one for the samples that follow. */
struct thread_state {
    const struct thread_label *label;
    struct address_space *user_space;
    struct address_space *kernel_space;
    bool has_exited; /* it can still be sampled on its way out */
};
