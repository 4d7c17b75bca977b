/* The simulator's hooks: each answers as the kernel would. */
#include "format/records.h"
#include "kernel/hooks.h"
#include "kernel/simulator/state.h"

#include <sys/eventfd.h>
#include <sys/mman.h>

#define NAME(hook) #hook,
static const char *const hook_names[] = {EACH_HOOK(NAME) NULL};

int perk_simulator_fail(struct perk_simulator *simulator, const char *hook, unsigned skip,
                        int error)
{
    if (error <= 0)
        return failure(EINVAL, "the error to inject must be a positive errno");

    SIMULATOR_LOCK(simulator);
    for (const char *const *name = hook_names; *name; name++) {
        if (strcmp(*name, hook) == 0)
            return vec_push(&simulator->failures, (struct planned_failure){*name, skip, error});
    }
    return failure(EINVAL, "struct perk_hooks has no member '%s'", hook);
}

/* Yields the error that the script has planned for this call, or 0. */
static int planned_failure(struct perk_simulator *simulator, const char *hook)
{
    int result = 0;
    vec_each(plan, &simulator->failures) {
        if (!plan->error || strcmp(plan->hook, hook) != 0)
            continue;
        if (plan->skip) {
            plan->skip--;
        } else if (!result) {
            result = -plan->error;
            plan->error = 0;
        }
    }
    return result;
}

/* Starts a hook: declares `simulator`, and locks it. */
#define BEGIN_CALL(hook)                     \
    struct perk_simulator *simulator = user; \
    SIMULATOR_LOCK(simulator);               \
    TRY(planned_failure(simulator, #hook))

/* The same for a hook that takes `fd`. Declares `counter` too. */
#define BEGIN_COUNTER_CALL(hook)                                          \
    BEGIN_CALL(hook);                                                     \
    struct simulated_counter *counter = simulator_counter(simulator, fd); \
    if (!counter)                                                         \
    return -EBADF

static int simulate_perf_event_open(void *user, struct perf_event_attr *attr, pid_t pid, int cpu,
                                    int group_fd, unsigned long flags)
{
    BEGIN_CALL(perf_event_open);
    TRY(vec_reserve(&simulator->counters, 1));

    AUTO_FREE struct simulated_counter *counter = TRY_MEMORY(mem_new(struct simulated_counter));
    *counter = (struct simulated_counter){
        .pid = pid,
        .cpu = cpu,
        .id = ++simulator->last_id,
        .leader = group_fd == -1 ? counter : simulator_counter(simulator, group_fd),
        .output = counter,
        .is_enabled = !attr->disabled || attr->enable_on_exec,
    };
    memcpy(&counter->attr, attr, MIN(attr->size ?: PERF_ATTR_SIZE_VER0, sizeof(*attr)));
    TRY(simulator_admit(simulator, counter, flags));

    int fd = eventfd(0, EFD_NONBLOCK | (flags & PERF_FLAG_FD_CLOEXEC ? EFD_CLOEXEC : 0));
    if (fd < 0)
        return -errno;
    counter->fd = fd;
    simulator->counters.items[simulator->counters.count++] = TAKE(counter);
    return fd;
}

static int simulate_close(void *user, int fd)
{
    BEGIN_COUNTER_CALL(close);
    size_t kept = 0;

    vec_each(item, &simulator->counters) {
        struct simulated_counter *other = *item;
        if (other == counter)
            continue;
        if (other->leader == counter)
            other->leader = other;
        if (other->output == counter)
            other->output = other;
        simulator->counters.items[kept++] = other;
    }
    simulator->counters.count = kept;
    free(counter);
    return close(fd);
}

static bool is_addressed(const struct simulated_counter *other,
                         const struct simulated_counter *counter, unsigned flags)
{
    return flags & PERF_IOC_FLAG_GROUP ? other->leader == counter->leader : other == counter;
}

static int set_enabled(struct perk_simulator *simulator, const struct simulated_counter *counter,
                       unsigned flags, bool is_enabled)
{
    vec_each(other, &simulator->counters) {
        if (is_addressed(*other, counter, flags))
            (*other)->is_enabled = is_enabled;
    }
    return 0;
}

static int simulate_enable(void *user, int fd, unsigned flags)
{
    BEGIN_COUNTER_CALL(enable);
    return set_enabled(simulator, counter, flags, true);
}

static int simulate_disable(void *user, int fd, unsigned flags)
{
    BEGIN_COUNTER_CALL(disable);
    simulator_advance_group(simulator, counter, simulator->pace);
    return set_enabled(simulator, counter, flags, false);
}

static int simulate_refresh(void *user, int fd, int overflows)
{
    (void)overflows; /* nothing overflows by itself here */
    BEGIN_COUNTER_CALL(refresh);
    if (counter->attr.inherit || !counter->attr.sample_period)
        return -EINVAL;
    return set_enabled(simulator, counter, 0, true);
}

static int simulate_reset(void *user, int fd, unsigned flags)
{
    BEGIN_COUNTER_CALL(reset);
    vec_each(other, &simulator->counters) {
        if (is_addressed(*other, counter, flags))
            (*other)->value = 0;
    }
    return 0;
}

static int simulate_period(void *user, int fd, uint64_t period)
{
    BEGIN_COUNTER_CALL(period);
    if (!period || !counter->attr.sample_period)
        return -EINVAL;
    counter->attr.sample_period = period;
    return 0;
}

static int simulate_set_output(void *user, int fd, int output_fd)
{
    BEGIN_COUNTER_CALL(set_output);
    struct simulated_counter *output =
        output_fd == -1 ? counter : simulator_counter(simulator, output_fd);

    if (!output)
        return -EBADF;
    if (counter->ring.control || output->cpu != counter->cpu ||
        (output->cpu == -1 && output->pid != counter->pid) ||
        output->attr.write_backward != counter->attr.write_backward ||
        (output_fd != -1 && !output->output->ring.control))
        return -EINVAL;
    counter->output = output_fd == -1 ? counter : output->output;
    return 0;
}

static int simulate_set_filter(void *user, int fd, const char *filter)
{
    BEGIN_COUNTER_CALL(set_filter);
    bool takes_filters =
        counter->attr.type == PERF_TYPE_TRACEPOINT || counter->attr.type >= PERF_TYPE_MAX;
    return takes_filters && *filter ? 0 : -EINVAL;
}

static int simulate_id(void *user, int fd, uint64_t *id)
{
    BEGIN_COUNTER_CALL(id);
    *id = counter->id;
    return 0;
}

/* The program's descriptor serves as its id. */
static int simulate_set_bpf(void *user, int fd, int program_fd)
{
    BEGIN_COUNTER_CALL(set_bpf);
    if (program_fd <= 0)
        return -EBADF;
    if (counter->bpf_program)
        return -EEXIST;
    counter->bpf_program = (uint32_t)program_fd;
    return 0;
}

static int simulate_query_bpf(void *user, int fd, struct perf_event_query_bpf *query)
{
    BEGIN_COUNTER_CALL(query_bpf);
    query->prog_cnt = !!counter->bpf_program;
    if (query->prog_cnt && query->ids_len)
        query->ids[0] = counter->bpf_program;
    return 0;
}

static int simulate_pause_output(void *user, int fd, uint32_t paused)
{
    BEGIN_COUNTER_CALL(pause_output);
    if (!counter->output->ring.data.size)
        return -EINVAL;
    counter->output->ring.is_paused = paused;
    return 0;
}

static int simulate_modify_attributes(void *user, int fd, struct perf_event_attr *attr)
{
    BEGIN_COUNTER_CALL(modify_attributes);
    if (attr->type != counter->attr.type)
        return -EINVAL;
    if (attr->type != PERF_TYPE_BREAKPOINT)
        return -EOPNOTSUPP;
    counter->attr.bp_addr = attr->bp_addr;
    counter->attr.bp_len = attr->bp_len;
    counter->attr.bp_type = attr->bp_type;
    counter->is_enabled = !attr->disabled;
    return 0;
}

struct reply {
    unaligned_u64 *words;
    size_t capacity;
    size_t count;
};

static void reply_add(struct reply *reply, bool is_wanted, uint64_t word)
{
    if (is_wanted && reply->count++ < reply->capacity)
        reply->words[reply->count - 1] = word;
}

static ssize_t simulate_read(void *user, int fd, void *buffer, size_t size)
{
    BEGIN_COUNTER_CALL(read);
    uint64_t format = counter->attr.read_format;
    bool is_group = format & PERF_FORMAT_GROUP;
    unsigned flags = is_group ? PERF_IOC_FLAG_GROUP : 0;
    const struct simulated_counter *timed = is_group ? counter->leader : counter;
    struct reply reply = {buffer, size / sizeof(uint64_t), 0};
    uint64_t members = 0;

    simulator_advance_group(simulator, counter, simulator->pace);
    vec_each(other, &simulator->counters)
        members += is_addressed(*other, counter, flags);

    reply_add(&reply, true, is_group ? members : counter->value);
    reply_add(&reply, format & PERF_FORMAT_TOTAL_TIME_ENABLED, timed->time_enabled);
    reply_add(&reply, format & PERF_FORMAT_TOTAL_TIME_RUNNING, timed->time_running);
    vec_each(other, &simulator->counters) {
        if (!is_addressed(*other, counter, flags))
            continue;
        reply_add(&reply, is_group, (*other)->value);
        reply_add(&reply, format & PERF_FORMAT_ID, (*other)->id);
        reply_add(&reply, format & READ_FORMAT_LOST, (*other)->lost);
    }
    return reply.count > reply.capacity ? -ENOSPC : (ssize_t)(reply.count * sizeof(uint64_t));
}

static int simulate_mmap(void *user, int fd, size_t size, int protection, uint64_t offset,
                         void **address)
{
    BEGIN_COUNTER_CALL(mmap);
    return simulated_map(counter, size, protection, offset, address);
}

static int simulate_munmap(void *user, void *address, size_t size)
{
    BEGIN_CALL(munmap);
    vec_each(counter, &simulator->counters) {
        struct simulated_ring *ring = &(*counter)->ring;
        if (ring->control == address)
            *ring = (struct simulated_ring){0};
        else if (ring->aux.bytes == address)
            ring->aux = (struct simulated_area){0};
    }
    return munmap(address, size) < 0 ? -errno : 0;
}

static int begin_poll(void *user)
{
    BEGIN_CALL(poll);
    return 0;
}

/* As in the kernel, a wake-up is reported once, and a hang-up every time. */
static int simulate_poll(void *user, struct pollfd *fds, nfds_t count, int timeout_ms)
{
    TRY(begin_poll(user));
    int ready = poll(fds, count, timeout_ms);
    if (ready < 0)
        return -errno;

    struct perk_simulator *simulator = user;
    SIMULATOR_LOCK(simulator);
    for (struct pollfd *entry = fds; entry < fds + count; entry++) {
        const struct simulated_counter *counter = simulator_counter(simulator, entry->fd);
        if (!counter || !(entry->revents & POLLIN))
            continue;
        if (counter->has_hung_up)
            entry->revents = POLLHUP;
        else
            eventfd_read(entry->fd, &(eventfd_t){0});
    }
    return ready;
}

#define SIMULATED(hook) .hook = simulate_##hook,
const struct perk_hooks simulator_hooks = {.size = sizeof(simulator_hooks), EACH_HOOK(SIMULATED)};
