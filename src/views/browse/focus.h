/* The part of a profile that a user has zoomed into. It goes by names, so it outlives a profile. */
#pragma once

#include "profile/profile.h"

enum thread_match {
    ANY_THREAD,
    BY_NAME,
    BY_TID,
    BY_PID,
};

struct thread_choice {
    enum thread_match match;
    int32_t id;
    const char *name;
};

struct focus {
    struct thread_choice thread;
    const char *binary; /* a short name, or NULL */
    bool only_kernel;
};

/* What a line of the browser stands for. A name is NULL if the line does not tell it. */
struct line_subject {
    struct thread_choice thread;
    const char *binary;
    const char *function;
    uint64_t address; /* of the symbol, to tell namesakes apart; 0 if any will do */
    bool is_inlined;
};

bool thread_is_chosen(const struct thread_choice *choice, const struct thread_label *thread);

/* It goes by where the samples fell, not by their callers. */
bool focus_keeps(const struct focus *focus, const struct profile_row *row);

/* Yields an answer for each location's id, to be freed. */
MUST_CHECK int locations_in_binary(const struct session *session, const char *name, bool **answers);

/* The symbol that holds the subject's code: its hottest copy, if there are several. */
MUST_CHECK int subject_locate(const struct line_subject *subject, const struct profile *profile,
                              struct binary **binary, const struct symbol **symbol);

struct thread_sum {
    const struct thread_label *thread; /* under the last name that it had */
    uint64_t period;
};

typedef VEC(struct thread_sum) thread_sums;

/* The event's threads, busiest first. */
MUST_CHECK int threads_sum(const struct profile *profile, const struct event *event,
                           thread_sums *sums);
