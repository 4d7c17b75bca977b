/*
 * A sum without stacks needs no order, and nearly every sample has the thread and address of an
 * earlier one. Such a repeat is counted straight from its record, or from the brief form that a
 * trace gives it, and the view never sees it.
 */
#pragma once

#include "machine/thread_cache.h"
#include "session/runs.h"
#include "session/session.h"

struct batch_item;

/* A worker's. */
struct repeat_counters {
    enum repeat_key key; /* 0 while it is not to be used */
    bool is_for_trace;   /* then no record is counted, as they come singly and not in runs */
    struct thread_cache *threads;
    struct intern_table contexts; /* of threads, with their lineages */
    struct repeat_slot *slots;    /* a hash table in which a newcomer evicts */
    size_t mask;
    size_t added;
    struct sample checked;
};

void repeat_counters_init(struct repeat_counters *repeats, struct thread_cache *threads);
void repeat_counters_release(struct repeat_counters *repeats);

static inline bool repeat_counters_are_ready(const struct repeat_counters *repeats)
{
    return repeats->key && repeats->slots;
}

/* The view has counted the delivery in `counter`. */
MUST_CHECK int repeat_counters_add(struct repeat_counters *repeats, const struct delivery *delivery,
                                   struct weight *counter);

/* Counts and passes the first run's next repeats, up to `key`. Returns 1 if there were any. */
MUST_CHECK int repeat_counters_count(struct repeat_counters *repeats, const struct header *header,
                                     run_heap *runs, struct order_key key, uint64_t epoch);

/* Counts and removes the repeats among samples from a trace. Returns how many items are left. */
size_t repeat_counters_sift(struct repeat_counters *repeats, struct batch_item *items,
                            size_t count);

/* Adds what it has counted to the view's counters. */
void repeat_counters_flush(struct repeat_counters *repeats);
