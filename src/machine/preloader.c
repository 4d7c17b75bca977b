#include "machine/preloader.h"

#include "base/pool.h"

struct preloader {
    bool wants_names;
    bool wants_sources;
    pthread_mutex_t lock; /* a pool takes jobs from one thread at a time */
    struct pool *pool;
    struct arena loads;
};

struct load {
    struct job job;
    struct location *location;
    bool with_source;
};

int preloader_new(unsigned threads, struct preloader **preloader)
{
    AUTO_FREE struct preloader *made = TRY_MEMORY(mem_new(struct preloader));

    *made = (struct preloader){.lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(pool_new(threads + 1, &made->pool)); /* worker 0 would be the submitter */
    *preloader = TAKE(made);
    return 0;
}

void preloader_want(struct preloader *preloader, bool names, bool sources)
{
    preloader->wants_names = names;
    preloader->wants_sources = sources;
}

void preloader_stop(struct preloader *preloader)
{
    if (preloader->pool)
        pool_free(TAKE(preloader->pool));
}

void preloader_free(struct preloader *preloader)
{
    preloader_stop(preloader);
    arena_release(&preloader->loads);
    free(preloader);
}

static int run_load(struct job *job, unsigned worker)
{
    const struct load *load = CONTAINER_OF(job, struct load, job);
    const struct source_stack *source;
    const struct symbol *symbol;

    (void)worker;
    return load->with_source ? location_source(load->location, &source)
                             : location_symbol(load->location, &symbol);
}

void preloader_offer(struct preloader *preloader, struct location *location)
{
    if (!preloader->pool || !preloader->wants_names ||
        LIKELY(!binary_claim_preloading(location->key.binary)))
        return;

    pthread_mutex_lock(&preloader->lock);
    struct load *load = arena_new(&preloader->loads, struct load);
    if (load) {
        *load = (struct load){{.run = run_load}, location, preloader->wants_sources};
        pool_submit(preloader->pool, &load->job);
    }
    pthread_mutex_unlock(&preloader->lock);
}
