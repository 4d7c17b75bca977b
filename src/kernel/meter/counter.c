/* The calls that act on one counter. */
#include "base/file.h"
#include "kernel/hooks.h"
#include "kernel/meter/state.h"
#include "kernel/rdpmc.h"

int perk_counter_fd(const struct perk_counter *counter)
{
    return counter->fd;
}

pid_t perk_counter_thread(const struct perk_counter *counter)
{
    return counter->thread;
}

int perk_counter_cpu(const struct perk_counter *counter)
{
    return counter->cpu;
}

static const char *name_of(const struct perk_counter *counter)
{
    return perk_meter_event_name(counter->meter, counter->event->index);
}

static int checked(const struct perk_counter *counter, int result, const char *action)
{
    if (result >= 0)
        return 0;
    errno = -result;
    return failure_errno("cannot %s event '%s'", action, name_of(counter));
}

static COLD int read_failure(const struct perk_counter *counter, ssize_t size)
{
    if (size < 0)
        return checked(counter, (int)size, "read");
    if (size == 0)
        return failure(ENODATA, "event '%s' is pinned, and the PMU has no room for it",
                       name_of(counter));
    return failure(EPROTO, "reading event '%s' gave %zd bytes, which does not fit its read_format",
                   name_of(counter), size);
}

static inline int read_words(const struct perk_counter *counter)
{
    ssize_t size = hooks_read(counter->fd, counter->words, counter->read_size);
    return LIKELY(size == counter->read_size) ? 0 : read_failure(counter, size);
}

int counter_read_words(const struct perk_counter *counter)
{
    return read_words(counter);
}

static bool is_measured_thread(const struct perk_counter *counter)
{
    return counter->thread == 0 && pthread_equal(counter->meter->opener, pthread_self());
}

int perk_counter_read(struct perk_counter *counter, struct perk_count *count)
{
    if (counter->rdpmc.control && is_measured_thread(counter) &&
        rdpmc_read(counter->rdpmc.control, rdpmc_this_cpu(), count)) {
        count->id = counter->read_format & PERF_FORMAT_ID ? counter->id : 0;
        return 0;
    }
    TRY(read_words(counter));
    counts_decode(counter->words, counter->read_format, counter->member, count);
    return 0;
}

/* arm64 sets the page's bit even so, and then never names a counter. */
static bool is_user_access_off(void)
{
    char line[8];
    return file_read_line("/proc/sys/kernel/perf_user_access", line, sizeof(line)) == 0 &&
           *line == '0';
}

int perk_counter_use_rdpmc(struct perk_counter *counter)
{
    if (counter->rdpmc.control)
        return 0;
    if (!rdpmc_this_cpu())
        return failure(EOPNOTSUPP, "only x86 and arm64 can read a counter without a system call");
    if (counter->thread != 0 || counter->event->attr.inherit || counter->has_output)
        return failure(EOPNOTSUPP,
                       "rdpmc needs an event of this thread, without inherit or a ring");

    TRY(checked(counter, ring_map(&counter->rdpmc, counter->fd, 0), "map"));
    if (counter->rdpmc.control->cap_user_rdpmc && !is_user_access_off())
        return 0;
    ring_unmap(&counter->rdpmc);
    return failure(EOPNOTSUPP,
                   "the kernel does not allow rdpmc for event '%s': it is not a hardware event, or "
                   "/sys/bus/event_source/devices/cpu/rdpmc is 0, or on arm64 it lacks the term "
                   "config1=2 or kernel.perf_user_access is 0",
                   name_of(counter));
}

int perk_counter_enable(struct perk_counter *counter, unsigned flags)
{
    return checked(counter, KERNEL_CALL(enable, counter->fd, flags), "enable");
}

int perk_counter_disable(struct perk_counter *counter, unsigned flags)
{
    return checked(counter, KERNEL_CALL(disable, counter->fd, flags), "disable");
}

int perk_counter_reset(struct perk_counter *counter, unsigned flags)
{
    return checked(counter, KERNEL_CALL(reset, counter->fd, flags), "reset");
}

int perk_counter_refresh(struct perk_counter *counter, int overflows)
{
    return checked(counter, KERNEL_CALL(refresh, counter->fd, overflows), "refresh");
}

int perk_counter_set_period(struct perk_counter *counter, uint64_t period)
{
    return checked(counter, KERNEL_CALL(period, counter->fd, period), "set the period of");
}

int perk_counter_set_output(struct perk_counter *counter, const struct perk_counter *output)
{
    TRY(checked(counter, KERNEL_CALL(set_output, counter->fd, output ? output->fd : -1),
                "redirect the records of"));
    __atomic_store_n(&counter->has_output, output != NULL, __ATOMIC_RELAXED);
    return 0;
}

int perk_counter_set_filter(struct perk_counter *counter, const char *filter)
{
    return checked(counter, KERNEL_CALL(set_filter, counter->fd, filter), "set the filter of");
}

int perk_counter_id(const struct perk_counter *counter, uint64_t *id)
{
    return checked(counter, KERNEL_CALL(id, counter->fd, id), "get the id of");
}

int perk_counter_set_bpf(struct perk_counter *counter, int program_fd)
{
    return checked(counter, KERNEL_CALL(set_bpf, counter->fd, program_fd),
                   "attach a BPF program to");
}

int perk_counter_pause_output(struct perk_counter *counter, int paused)
{
    return checked(counter, KERNEL_CALL(pause_output, counter->fd, !!paused),
                   paused ? "pause the ring of" : "resume the ring of");
}

int perk_counter_query_bpf(const struct perk_counter *counter, uint32_t *ids, uint32_t capacity)
{
    enum {
        KERNEL_PROGRAM_LIMIT = 64 /* on one tracepoint; the kernel refuses to be asked for more */
    };
    AUTO_FREE struct perf_event_query_bpf *query =
        TRY_MEMORY(mem_zeroed(1, sizeof(*query) + KERNEL_PROGRAM_LIMIT * sizeof(*ids)));

    query->ids_len = KERNEL_PROGRAM_LIMIT;
    TRY(checked(counter, KERNEL_CALL(query_bpf, counter->fd, query), "list the BPF programs of"));
    for (uint32_t i = 0; i < MIN(MIN(capacity, query->prog_cnt), KERNEL_PROGRAM_LIMIT); i++)
        ids[i] = query->ids[i];
    return (int)query->prog_cnt;
}

int perk_counter_modify_attributes(struct perk_counter *counter, const struct perf_event_attr *attr)
{
    /* The kernel wants even the size to be what the counter was opened with. */
    struct event_spec changed = {0};
    TRY(attr_import(&changed, attr));
    return checked(counter, KERNEL_CALL(modify_attributes, counter->fd, &changed.attr), "modify");
}
