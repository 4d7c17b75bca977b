#include "base/pool.h"
#include "support/check.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

enum {
    JOBS = 300,
    MAX_WORKERS = 5,
    NEVER = JOBS,
};

/* Workers cannot assert, so they leave a record. Only commits write `committed`, with no lock. */
struct script {
    size_t first_failing_run;
    size_t failing_commit;
    atomic_bool worker_is_busy[MAX_WORKERS];
    atomic_bool worker_was_shared;
    size_t committed[JOBS];
    size_t commit_count;
    int last_result;
};

struct numbered_job {
    struct job job;
    struct script *script;
    size_t number;
};

static int run_numbered(struct job *job, unsigned worker)
{
    struct numbered_job *self = CONTAINER_OF(job, struct numbered_job, job);
    struct script *script = self->script;
    uint64_t seed = self->number;

    if (atomic_exchange(&script->worker_is_busy[worker], true))
        script->worker_was_shared = true;
    /* Some jobs dawdle, so that later ones overtake them. */
    if (self->number == script->first_failing_run || random_below(&seed, 16) == 0)
        usleep(200);
    script->worker_is_busy[worker] = false;
    return self->number >= script->first_failing_run ? failure(EIO, "run %zu.", self->number) : 0;
}

static int commit_numbered(struct job *job, int result)
{
    struct numbered_job *self = CONTAINER_OF(job, struct numbered_job, job);
    struct script *script = self->script;

    script->committed[script->commit_count++] = self->number;
    script->last_result = result;
    return self->number == script->failing_commit ? failure(ENOSPC, "commit failed") : 0;
}

/* Reuses a few jobs in turn, as a reader of a large file does. */
static int play(struct script *script, unsigned workers)
{
    struct numbered_job jobs[8];
    struct job *reclaimed;
    AUTO(pool) struct pool *pool = NULL;

    TRY(pool_new(workers, &pool));
    for (size_t i = 0; i < JOBS + COUNT_OF(jobs); i++) {
        struct numbered_job *job = &jobs[i % COUNT_OF(jobs)];
        if (i >= COUNT_OF(jobs)) {
            TRY(pool_reclaim(pool, &reclaimed));
            assert_ptr_equal(reclaimed, &job->job);
        }
        if (i < JOBS) {
            *job = (struct numbered_job){{run_numbered, commit_numbered}, script, i};
            pool_submit(pool, &job->job);
        }
    }
    TRY(pool_reclaim(pool, &reclaimed));
    assert_null(reclaimed);
    return 0;
}

static void assert_committed_in_order(const struct script *script, size_t count)
{
    assert_false(script->worker_was_shared);
    assert_int_equal(script->commit_count, count);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(script->committed[i], i);
}

TEST(jobs_are_committed_and_returned_in_order)
{
    for (unsigned workers = 0; workers <= MAX_WORKERS; workers++) {
        struct script script = {NEVER, NEVER};
        assert_ok(play(&script, workers));
        assert_committed_in_order(&script, JOBS);
    }
}

TEST(the_earliest_failed_run_is_the_last_commit)
{
    for (unsigned workers = 1; workers <= MAX_WORKERS; workers++) {
        /* Its commit fails too, but the run's failure is the cause. */
        struct script script = {.first_failing_run = 100, .failing_commit = 100};
        assert_fails(play(&script, workers), EIO, "run 100.");
        assert_committed_in_order(&script, 101);
        assert_int_equal(script.last_result, -EIO);
    }
}

TEST(a_failed_commit_stops_later_ones)
{
    for (unsigned workers = 1; workers <= MAX_WORKERS; workers++) {
        struct script script = {.first_failing_run = 51, .failing_commit = 50};
        assert_fails(play(&script, workers), ENOSPC, "commit failed");
        assert_committed_in_order(&script, 51);
    }
}

static int count_visit(void *context, size_t index, unsigned worker)
{
    ((uint8_t *)context)[index]++;
    return worker < MAX_WORKERS ? 0 : failure(ERANGE, "no such worker");
}

TEST(a_loop_visits_each_index_once)
{
    for (size_t count = 0; count < JOBS; count += 1 + count / 4) {
        uint8_t visits[JOBS] = {0};
        assert_ok(parallel_for(MAX_WORKERS, count, count_visit, visits));
        for (size_t i = 0; i < JOBS; i++)
            assert_int_equal(visits[i], i < count);
    }
}

static int fail_from_77(void *context, size_t index, unsigned worker)
{
    (void)context, (void)worker;
    return index >= 77 ? failure(EIO, "index %zu.", index) : 0;
}

TEST(a_loop_returns_its_first_failure)
{
    for (unsigned workers = 1; workers <= MAX_WORKERS; workers++)
        assert_fails(parallel_for(workers, JOBS, fail_from_77, NULL), EIO, "index 77.");
}

static int meet(void *context, size_t index, unsigned worker)
{
    sigset_t blocked;

    (void)index;
    pthread_barrier_wait(context);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    if (sigismember(&blocked, SIGINT) != (worker != 0))
        return failure(EINVAL, "worker %u has the wrong signal mask", worker);
    return 0;
}

TEST(all_workers_run_at_once_and_only_the_caller_takes_signals)
{
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, NULL, MAX_WORKERS);
    assert_ok(parallel_for(MAX_WORKERS, MAX_WORKERS, meet, &barrier));
    pthread_barrier_destroy(&barrier);
}

TEST(the_default_follows_the_affinity_mask)
{
    cpu_set_t all;
    cpu_set_t one = {0};

    CPU_SET(sched_getcpu(), &one);
    require(sched_getaffinity(0, sizeof(all), &all) == 0);
    require(sched_setaffinity(0, sizeof(one), &one) == 0);
    assert_int_equal(pool_default_workers(), 1);
    require(sched_setaffinity(0, sizeof(all), &all) == 0);
    assert_int_equal(pool_default_workers(), MIN(CPU_COUNT(&all), POOL_MAX_WORKERS));
}

TEST(side_jobs_are_awaited_in_any_order_and_fail_alone)
{
    for (unsigned workers = 1; workers <= MAX_WORKERS; workers += 2) {
        struct script script = {.first_failing_run = JOBS - 1, .failing_commit = NEVER};
        struct numbered_job *jobs = mem_zeroed(JOBS, sizeof(*jobs));
        struct job *oldest;
        struct pool *pool;

        assert_int_equal(pool_new(workers, &pool), 0);
        for (size_t i = 0; i < JOBS; i++) {
            jobs[i] =
                (struct numbered_job){{run_numbered, i % 2 ? NULL : commit_numbered}, &script, i};
            (i % 2 ? pool_submit_side_job : pool_submit)(pool, &jobs[i].job);
        }
        assert_int_equal(pool_await(pool, &jobs[JOBS - 1].job), -EIO);
        assert_int_equal(pool_await(pool, &jobs[1].job), 0);
        pool_quiesce(pool);
        assert_int_equal(script.commit_count, JOBS / 2);
        assert_int_equal(pool_reclaim(pool, &oldest), 0);
        assert_ptr_equal(oldest, &jobs[0].job);
        pool_free(pool);
        free(jobs);
    }
}

RUN_TESTS(cmocka_unit_test(side_jobs_are_awaited_in_any_order_and_fail_alone),
          cmocka_unit_test(jobs_are_committed_and_returned_in_order),
          cmocka_unit_test(the_earliest_failed_run_is_the_last_commit),
          cmocka_unit_test(a_failed_commit_stops_later_ones),
          cmocka_unit_test(a_loop_visits_each_index_once),
          cmocka_unit_test(a_loop_returns_its_first_failure),
          cmocka_unit_test(all_workers_run_at_once_and_only_the_caller_takes_signals),
          cmocka_unit_test(the_default_follows_the_affinity_mask))
