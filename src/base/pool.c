#include "base/pool.h"

#include "base/thread_hooks.h"

#include <sched.h>
#include <signal.h>

/* Its stack, its batches and its tables take about a quarter; the rest is for the recording. */
enum {
    ADDRESS_SPACE_PER_WORKER = 128 << 20
};

struct helper {
    struct pool *pool;
    pthread_t thread;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t job_submitted;
    pthread_cond_t job_ended;

    /* Four places in one list, from its head to its tail. */
    struct job *oldest;
    struct job *next_to_commit;
    struct job *next_to_run;
    struct job *newest;

    struct job *first_side_job; /* of those that have yet to start */
    struct job *last_side_job;

    unsigned busy_workers;
    struct job *failed;
    bool committing;
    bool closing;
    unsigned idle_helpers;
    unsigned started_helpers;
    unsigned max_helpers;
    struct helper helpers[];
};

unsigned pool_default_workers(void)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)MAX(1, MIN(count, POOL_MAX_WORKERS));
}

unsigned pool_affordable_workers(unsigned wanted)
{
    uint64_t affordable = mem_address_space_limit() / ADDRESS_SPACE_PER_WORKER;
    return (unsigned)MAX(1, MIN(wanted, affordable));
}

struct launch {
    void *(*run)(void *);
    void *argument;
    struct perk_hooks hooks;
};

static void *run_launched(void *argument)
{
    struct launch launch = *(struct launch *)argument;
    free(argument);
    thread_hooks = launch.hooks;
    return launch.run(launch.argument);
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    struct launch *launch = TRY_MEMORY(mem_alloc(sizeof(*launch)));
    *launch = (struct launch){run, argument, thread_hooks};

    sigset_t all;
    sigset_t previous;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    errno = pthread_create(thread, NULL, run_launched, launch);
    int result = errno ? failure_errno("cannot start a thread") : 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (result < 0)
        free(launch);
    return result;
}

/* Whoever finishes the next job in order commits it, while its output is still in the cache. */
static void commit_ready_jobs(struct pool *pool)
{
    if (pool->committing)
        return;

    pool->committing = true;
    for (struct job *job; !pool->failed && (job = pool->next_to_commit) && job->has_run;) {
        if (job->commit) {
            pthread_mutex_unlock(&pool->lock);
            failure_save(&job->outcome, job->commit(job, job->outcome.result));
            pthread_mutex_lock(&pool->lock);
        }
        if (job->outcome.result < 0)
            pool->failed = job;
        pool->next_to_commit = job->next;
        pthread_cond_signal(&pool->job_ended);
    }
    pool->committing = false;
}

/* Keeps its frame: the benchmark counts the time outside it as serial. */
__attribute__((noinline)) static void run_job(struct job *job, unsigned worker)
{
    failure_save(&job->outcome, job->run(job, worker));
}

/* Returns false if there is none to run. */
static bool run_next_job(struct pool *pool, unsigned worker)
{
    struct job **queue = pool->first_side_job ? &pool->first_side_job : &pool->next_to_run;
    struct job *job = *queue;

    if (!job || (pool->failed && queue == &pool->next_to_run))
        return false;
    *queue = job->next;
    pool->busy_workers++;
    pthread_mutex_unlock(&pool->lock);
    run_job(job, worker);
    pthread_mutex_lock(&pool->lock);

    job->has_run = true;
    commit_ready_jobs(pool);
    pool->busy_workers--;
    pthread_cond_signal(&pool->job_ended);
    return true;
}

/* For the submitting thread. */
static void work_or_wait(struct pool *pool)
{
    if (!run_next_job(pool, 0))
        pthread_cond_wait(&pool->job_ended, &pool->lock);
}

static void *help(void *argument)
{
    struct helper *helper = argument;
    struct pool *pool = helper->pool;

    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        if (!run_next_job(pool, (unsigned)(helper - pool->helpers) + 1)) {
            pool->idle_helpers++;
            pthread_cond_wait(&pool->job_submitted, &pool->lock);
            pool->idle_helpers--;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

int pool_new(unsigned workers, struct pool **pool)
{
    unsigned helpers = MAX(workers, 1) - 1;
    *pool = TRY_MEMORY(mem_zeroed(1, sizeof(**pool) + helpers * sizeof(struct helper)));

    **pool = (struct pool){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                           .job_submitted = PTHREAD_COND_INITIALIZER,
                           .job_ended = PTHREAD_COND_INITIALIZER,
                           .max_helpers = helpers};
    return 0;
}

void pool_free(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->job_submitted);
    pthread_mutex_unlock(&pool->lock);

    for (unsigned i = 0; i < pool->started_helpers; i++)
        pthread_join(pool->helpers[i].thread, NULL);
    free(pool);
}

/* Threads start as work appears. If the system refuses one, the others do its share. */
static void start_helper(struct pool *pool)
{
    struct helper *helper = &pool->helpers[pool->started_helpers];

    helper->pool = pool;
    if (thread_start(&helper->thread, help, helper) == 0)
        pool->started_helpers++;
    else
        pool->max_helpers = pool->started_helpers;
}

static void lock_to_submit(struct pool *pool, struct job *job)
{
    job->next = NULL;
    job->has_run = false;
    job->outcome.result = 0;
    pthread_mutex_lock(&pool->lock);
}

static void unlock_and_wake(struct pool *pool)
{
    bool someone_is_idle = pool->idle_helpers > 0;

    pthread_mutex_unlock(&pool->lock);
    if (someone_is_idle)
        pthread_cond_signal(&pool->job_submitted);
    else if (pool->started_helpers < pool->max_helpers)
        start_helper(pool);
}

void pool_submit(struct pool *pool, struct job *job)
{
    lock_to_submit(pool, job);
    *(pool->oldest ? &pool->newest->next : &pool->oldest) = job;
    pool->newest = job;
    pool->next_to_commit = pool->next_to_commit ?: job;
    pool->next_to_run = pool->next_to_run ?: job;
    unlock_and_wake(pool);
}

void pool_submit_side_job(struct pool *pool, struct job *job)
{
    lock_to_submit(pool, job);
    *(pool->first_side_job ? &pool->last_side_job->next : &pool->first_side_job) = job;
    pool->last_side_job = job;
    unlock_and_wake(pool);
}

int pool_reclaim(struct pool *pool, struct job **job)
{
    pthread_mutex_lock(&pool->lock);
    while (!pool->failed && pool->oldest && pool->oldest == pool->next_to_commit)
        work_or_wait(pool);
    struct job *failed = pool->failed;
    *job = failed ? NULL : pool->oldest;
    if (*job)
        pool->oldest = (*job)->next;
    pthread_mutex_unlock(&pool->lock);

    return failed ? failure_restore(&failed->outcome) : 0;
}

int pool_await(struct pool *pool, const struct job *job)
{
    pthread_mutex_lock(&pool->lock);
    while (!job->has_run)
        work_or_wait(pool);
    pthread_mutex_unlock(&pool->lock);
    return failure_restore(&job->outcome);
}

void pool_quiesce(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->busy_workers || pool->first_side_job || (pool->next_to_run && !pool->failed))
        work_or_wait(pool);
    pthread_mutex_unlock(&pool->lock);
}

struct loop_slice {
    struct job job;
    int (*run)(void *context, size_t index, unsigned worker);
    void *context;
    size_t start;
    size_t end;
};

static int run_slice(struct job *job, unsigned worker)
{
    struct loop_slice *slice = CONTAINER_OF(job, struct loop_slice, job);
    for (size_t index = slice->start; index < slice->end; index++)
        TRY(slice->run(slice->context, index, worker));
    return 0;
}

int parallel_for(unsigned workers, size_t count,
                 int (*run)(void *context, size_t index, unsigned worker), void *context)
{
    enum {
        SLICES_PER_WORKER = 16
    };
    size_t slice_count = MIN(count, (size_t)MAX(workers, 1) * SLICES_PER_WORKER);
    AUTO_FREE struct loop_slice *slices = TRY_MEMORY(mem_zeroed(slice_count, sizeof(*slices)));

    AUTO(pool) struct pool *pool = NULL;
    TRY(pool_new((unsigned)MIN(workers, count), &pool));
    for (size_t i = 0; i < slice_count; i++) {
        slices[i] = (struct loop_slice){.job.run = run_slice,
                                        .run = run,
                                        .context = context,
                                        .start = count * i / slice_count,
                                        .end = count * (i + 1) / slice_count};
        pool_submit(pool, &slices[i].job);
    }
    for (size_t i = 0; i < slice_count; i++) {
        struct job *finished;
        TRY(pool_reclaim(pool, &finished));
    }
    return 0;
}
