/* The values that one thing had, each from some point on. A zeroed history is empty. */
#pragma once

#include "base/vec.h"

struct version {
    uint64_t since; /* an epoch or a time; it never decreases */
    union {
        struct address_space *space;
        const char *comm;
        uint64_t number;
    };
    int32_t id;
    uint32_t flags;
};

struct history {
    VEC(struct version) versions;
    size_t forgotten; /* so many at its start */
};

static inline struct version *history_latest(const struct history *history)
{
    return vec_last(&history->versions);
}

/* The version in force at `when`, or else the first. The history has one. */
const struct version *history_at(const struct history *history, uint64_t when);

/* The same, but NULL if there is none yet. Lowers `until` to where that answer ends. */
const struct version *history_find(const struct history *history, uint64_t when, uint64_t *until);

/* Drops the first version, and returns how many are left. */
size_t history_forget_first(struct history *history);
