#include "machine/history.h"

const struct version *history_at(const struct history *history, uint64_t when)
{
    const struct version *versions = history->versions.items;
    size_t low = history->forgotten;

    for (size_t high = history->versions.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(versions[middle].since <= when ? &low : &high) = middle;
    }
    return &versions[low];
}

const struct version *history_find(const struct history *history, uint64_t when, uint64_t *until)
{
    const struct version *found = history_at(history, when);
    const struct version *next = found + (found->since <= when);

    if (next <= history_latest(history))
        *until = MIN(*until, next->since);
    return found->since <= when ? found : NULL;
}

size_t history_forget_first(struct history *history)
{
    size_t left = history->versions.count - ++history->forgotten;

    if (left <= history->forgotten) {
        memcpy(history->versions.items, history->versions.items + history->forgotten,
               left * sizeof(struct version));
        history->versions.count = left;
        history->forgotten = 0;
    }
    return left;
}
