/* What a stack says about a wait: the type of the lock, and who asked for it. */
#include "views/lock/lock.h"

#include "symbols/kernel_address.h"

#include <fnmatch.h>

enum {
    MOST_LOCK_FUNCTIONS = 12 /* that a program's stack starts with */
};

enum {
    SPINS = 1,
    READS = 2,
    WRITES = 4,
    IS_REAL_TIME = 8,
    IS_PER_CPU = 16,
    IS_MUTEX = 32,
};

const struct lock_type_names lock_types[] = {
    {"unknown", NULL, UINT32_MAX},
    {"semaphore"},
    {"spinlock", NULL, SPINS},
    {"rwlock:R", "rwlock", SPINS | READS},
    {"rwlock:W", "rwlock", SPINS | WRITES},
    {"rwsem:R", "rwsem", READS},
    {"rwsem:W", "rwsem", WRITES},
    {"rt-mutex", NULL, IS_REAL_TIME},
    {"rwlock-rt:R", "rwlock-rt", IS_REAL_TIME | READS},
    {"rwlock-rt:W", "rwlock-rt", IS_REAL_TIME | WRITES},
    {"pcpu-sem:R", "percpu-rwsem", IS_PER_CPU | READS},
    {"pcpu-sem:W", "percpu-rwsem", IS_PER_CPU | WRITES},
    {"mutex", NULL, IS_MUTEX},
    {"mutex", NULL, IS_MUTEX | SPINS},
    [LOCK_USER_MUTEX] = {"user-mutex"},
    [LOCK_USER_READ] = {"user-rw:R", "user-rw"},
    [LOCK_USER_WRITE] = {"user-rw:W", "user-rw"},
    [LOCK_FUTEX] = {"futex"},
    [LOCK_USER_SEMAPHORE] = {"user-sem"},
    [LOCK_CONDITION] = {"condvar"},
    [LOCK_BARRIER] = {"barrier"},
    [LOCK_JOIN] = {"join"},
};

int lock_types_add(const char *name, uint64_t *types)
{
    uint64_t found = 0;

    name = !strcmp(name, "mutex-spin") ? "mutex"
           : !strcmp(name, "pcpu-sem") ? "percpu-rwsem"
                                       : name;
    for (unsigned type = 0; type < LOCK_TYPE_COUNT; type++) {
        const char *group = type < LOCK_USER_MUTEX   ? "kernel"
                            : type < LOCK_FIRST_IDLE ? "user"
                                                     : "idle";

        if (!strcmp(name, group) || !strcmp(name, lock_types[type].with_access) ||
            !strcmp(name, lock_types[type].of_lock ?: group))
            found |= UINT64_C(1) << type;
    }
    *types |= found;
    return found ? 0
                 : failure(EINVAL,
                           "'%.100s' is no type of lock; use kernel, user, idle, or one "
                           "from the column 'type'",
                           name);
}

/* The functions between a program and the system call, without leading underscores. */
static const struct {
    enum lock_type type; /* 0 if they do not tell */
    const char *pattern;
} lock_functions[] = {
    {LOCK_USER_READ, "*pthread_rwlock_*rdlock*"},
    {LOCK_USER_WRITE, "*pthread_rwlock_*wrlock*"},
    {LOCK_USER_MUTEX, "@(*lll_lock_wait*|*pthread_mutex_*|mtx_*lock|*pthread_once*|cxa_guard_*)"},
    {LOCK_CONDITION,
     "@(*pthread_cond_*|cnd_*wait|std::condition_variable*::*|std::__atomic_futex*)"},
    {LOCK_USER_SEMAPHORE, "@(?(*_)sem_@(*wait*|post*)|do_futex_wait*)"},
    {LOCK_BARRIER, "@(*pthread_barrier_wait|gomp_*barrier_wait*|*::Barrier?(>)::wait)"},
    {LOCK_JOIN, "@(*pthread_*join*|thrd_join|std::thread::join|*::Thread?(>)::join)"},
    {0, "@(syscall?(_cancel*|_cp*)|internal_syscall_cancel|?(GI___)futex_*|*lll_lock_wake*)"},
    {0,
     "@(*pthread_rwlock_unlock|?(timed)wait?(_cp)|gthread_*|glibcxx_rwlock_*|std::__condvar::*)"},
    {0,
     "std::@(?(__)*([a-z_])mutex*([a-z_])::*|@(lock_guard|unique_lock|scoped_lock|shared_lock)<*)"},

    /* Rust, Go, and PostgreSQL, whose locks sleep on a semaphore of the waiting process. */
    {LOCK_USER_READ, "*::RwLock*::read_contended"},
    {LOCK_USER_WRITE, "*::RwLock*::write_contended"},
    {LOCK_USER_MUTEX, "@(*::Mutex*::@(lock_contended|wake)|*::RawMutex*::*lock_slow)"},
    {LOCK_CONDITION,
     "@(*::Condvar*::wait*|std::thread::*park*|*::Thread>::park*|runtime.note?(t)sleep*)"},
    {LOCK_USER_MUTEX, "@(runtime.?(un)lock2*|PGSemaphore@(Lock|Unlock)|LWLock*)"},
    {0, "@(std::sys::*::futex_wait|runtime.futex*)"},
};

static bool is_in_glibc(const struct location *location)
{
    const char *name = binary_spec(location->key.binary)->short_name;
    return starts_with(name, "libc.so.6") || starts_with(name, "libc-2.") ||
           starts_with(name, "libpthread");
}

/* An outer function decides only that an idle wait is none, as where a lock uses a semaphore. */
static bool is_user_lock_function(struct lock_site *site, const struct location *location,
                                  const struct symbol *symbol)
{
    /* Distributions strip the names of libc's inner functions. */
    if (!symbol)
        return is_in_glibc(location);

    const char *name = symbol->name + strspn(symbol->name, "_");
    for (size_t i = 0; i < COUNT_OF(lock_functions); i++) {
        enum lock_type type = lock_functions[i].type;

        if (fnmatch(lock_functions[i].pattern, name, FNM_EXTMATCH) != 0)
            continue;
        if (!site->type || (type && type < LOCK_FIRST_IDLE && site->type >= LOCK_FIRST_IDLE))
            site->type = type;
        return true;
    }
    return false;
}

/* Returns whether it is one. The linker puts these functions together. */
static int is_kernel_lock_function(struct lock_view *view, const struct frame *frame,
                                   const struct symbol *symbol)
{
    static const char *const marks[2][2] = {{"__sched_text_start", "__sched_text_end"},
                                            {"__lock_text_start", "__lock_text_end"}};
    struct binary *binary = frame->location->key.binary;
    bool is_inside = false;

    if (!symbol || binary_spec(binary)->kind != BINARY_KERNEL)
        return false;
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        uint64_t *range = view->lock_code[i];

        for (size_t end = 0; end < 2 && view->kernel != binary; end++)
            TRY(kernel_address_of(binary, marks[i][end], &range[end]));
        is_inside |= range[0] && frame->address >= range[0] && frame->address < range[1];
    }
    view->kernel = binary;
    return is_inside || !strcmp(symbol->name, "__traceiter_contention_begin") ||
           !strcmp(symbol->name, "trace_contention_begin");
}

static int study_site(struct lock_view *view, struct lock_site *site, bool is_user)
{
    const struct lock_options *options = view->options;
    bool is_leading = true;

    site->is_selected = !options->function_count;
    site->caller = site->depth;
    for (size_t i = 0; i < site->depth; i++) {
        const struct frame *frame = &site->frames[i];
        const struct symbol *symbol;

        TRY(location_symbol(frame->location, &symbol));
        if (!i && is_in_glibc(frame->location))
            site->is_in_glibc = !symbol || strcmp(symbol->name, "syscall") != 0;
        bool is_searched = symbol && (is_user || location_is_in_kernel(frame->location));
        for (size_t k = 0; is_searched && k < options->function_count; k++)
            site->is_selected |= !!strstr(symbol->name, options->functions[k]);

        int takes_lock = is_user
                             ? is_leading && is_user_lock_function(site, frame->location, symbol)
                             : is_kernel_lock_function(view, frame, symbol);
        TRY(takes_lock);
        is_leading &= takes_lock;
        if (takes_lock || i < options->skips[is_user])
            continue;
        if (site->caller > i && (symbol || is_user)) {
            site->caller = i;
            site->depth = MIN(site->depth, i + options->max_stack);
        }
        /* The kernel's stacks share a row where they do in perf. Those of programs ignore ASLR. */
        site->key = is_user ? hash_mix(site->key, (uintptr_t)frame->location)
                            : site->key ^ (uint32_t)(frame->address * PERF_HASH_FACTOR);
    }
    return 0;
}

int lock_site_find(struct lock_view *view, const struct delivery *delivery, bool is_user,
                   const struct lock_site **site)
{
    const struct lock_options *options = view->options;
    const struct frame *frames = delivery->stack.frames;
    size_t depth = delivery->stack.depth;
    uint64_t hash = hash_u64(is_user);

    for (; is_user && depth && location_is_in_kernel(frames->location); depth--)
        frames++;
    depth =
        MIN(depth, options->max_stack + (is_user ? options->skips[1] + MOST_LOCK_FUNCTIONS : 0));
    for (size_t i = 0; i < depth; i++)
        hash = hash_mix(hash_mix(hash, frames[i].location_id), is_user ? 0 : frames[i].address);
    *site = map_get_pointer(&view->sites, hash);
    if (*site)
        return 0;

    struct lock_site *made =
        TRY_MEMORY(arena_alloc(&view->arena, sizeof(*made) + depth * sizeof(*frames)));
    for (; made->depth < depth; made->depth++)
        made->frames[made->depth] = frames[made->depth];
    TRY(study_site(view, made, is_user));
    *site = made;
    return map_put_pointer(&view->sites, hash, made);
}
