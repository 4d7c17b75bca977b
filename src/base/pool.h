/*
 * The worker pool. Jobs run on any thread, in parallel, and are committed one at a time in the
 * order they were submitted. The submitting thread is worker 0 and works while it waits, so a
 * pool of one starts no thread. Only that thread calls these functions.
 */
#pragma once

#include "base/memory.h"

#include <pthread.h>

enum {
    POOL_MAX_WORKERS = 256
};

struct job {
    int (*run)(struct job *job, unsigned worker);
    /* May be NULL. `result` is what run() returned, so a job can commit the part that worked. */
    int (*commit)(struct job *job, int result);

    /* The pool's own. */
    struct job *next;
    bool has_run;
    struct saved_failure outcome;
};

struct pool;

/* The number of CPUs that this thread may run on. */
unsigned pool_default_workers(void);

/* Fewer than `wanted` if so many would use up what 'ulimit -v' allows, but at least one. */
unsigned pool_affordable_workers(unsigned wanted);

MUST_CHECK int pool_new(unsigned workers, struct pool **pool);

/* Waits for the jobs that are running and abandons the rest. */
void pool_free(struct pool *pool);
DEFINE_AUTO(pool)

void pool_submit(struct pool *pool, struct job *job);

/*
 * Waits until the oldest job has been committed and hands it back, or NULL if none is left.
 * Once a job has failed, no later one is committed, and this returns that failure.
 */
MUST_CHECK int pool_reclaim(struct pool *pool, struct job **job);

/* A side job stands outside that order, and runs before the others. It has no commit. */
void pool_submit_side_job(struct pool *pool, struct job *job);

/* Works until a side job has run, and returns its result. */
MUST_CHECK int pool_await(struct pool *pool, const struct job *job);

/* Works until no job is left to run or commit. A failure waits for the calls above. */
void pool_quiesce(struct pool *pool);

/* Calls `run` for each index below `count` on up to `workers` threads. Returns the first failure.
 */
MUST_CHECK int parallel_for(unsigned workers, size_t count,
                            int (*run)(void *context, size_t index, unsigned worker),
                            void *context);

/*
 * pthread_create with every signal blocked, so that signals stay with the program's own threads.
 * The new thread gets this one's hooks.
 */
MUST_CHECK int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
