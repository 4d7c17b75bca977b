/*
 * For LD_PRELOAD: runs perk or perf on a model of a processor with this machine's first two CPUs.
 * The simulator decides whether an event opens, and a real clock then stands in for it, so every
 * hardware event happens once a nanosecond. What is asked of a whole CPU is counted in the calling
 * thread, so nothing measures this machine.
 *
 * MODEL is "NAME MAJOR.MINOR [PARANOID]". The model's sysfs is written to SYSFS_PATH if that is
 * missing, and each attr that opens is added to the file ATTR_LOG. PERF_CPUID is the model's,
 * unless it is set.
 *
 * COUNTS, as in "4:0x400=8000 0:0=2000", gives events exact counts by their attr's type and config.
 * Each read of such an event then finds it higher by its count, after one more second of running.
 */
#include <perk/perk.h>

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CPU_COUNT = 2,
    MOST_FDS = 1 << 16,
};

static struct perk_simulator *simulator;

static struct counter {
    int is_open;
    int simulated_fd;
    int next_member; /* the descriptor of the one that joined its group after it, or 0 */
    int last_member;
    int has_count;
    uint64_t count;
    uint64_t read_format;
    uint64_t reads;
} counters[MOST_FDS];

static const char *setting(const char *name)
{
    const char *value = getenv(name);

    if (!value)
        errx(2, "%s is not set", name);
    return value;
}

__attribute__((constructor)) static void start_model(void)
{
    char *words = strdup(setting("MODEL")), *rest = words;
    const char *name = strsep(&rest, " "), *sysfs = setting("SYSFS_PATH");
    unsigned major = strtoul(rest, &rest, 10), minor = strtoul(rest + 1, &rest, 10);

    unsetenv("LD_PRELOAD");
    if (perk_simulator_new(&simulator) < 0 ||
        perk_simulator_add_model(simulator, name, CPU_COUNT) < 0)
        errx(2, "%s", perk_last_error());
    perk_simulator_set_kernel(simulator, major, minor);
    if (*rest)
        perk_simulator_set_paranoid(simulator, (int)strtol(rest, NULL, 10));
    if (access(sysfs, F_OK) < 0 && perk_simulator_write_sysfs(simulator, sysfs) < 0)
        errx(2, "%s", perk_last_error());
    setenv("PERF_CPUID", perk_simulator_cpuid(simulator), 0);
    free(words);
}

static long real_syscall(long number, const long *arguments)
{
    long (*call)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return call(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                arguments[5]);
}

static void log_attr(const struct perf_event_attr *attr, int cpu, int is_member)
{
    FILE *log = fopen(setting("ATTR_LOG"), "ae");

    fprintf(log,
            "type=%u config=%llu config1=%llu config2=%llu cpu=%d is_member=%d samples=%d "
            "precise_ip=%d exclude_kernel=%d exclude_guest=%d build_id=%d read_format=%llu\n",
            attr->type, attr->config, attr->config1, attr->config2, cpu, is_member,
            attr->sample_period != 0, attr->precise_ip, attr->exclude_kernel, attr->exclude_guest,
            attr->build_id, attr->read_format);
    fclose(log);
}

/* A counter that follows a thread runs only on its kind of core. Returns -1 if that is any. */
static int cpu_of_kind(const struct perf_event_attr *attr)
{
    const struct perk_hooks *hooks = perk_simulator_hooks(simulator);
    struct perf_event_attr alone = {attr->type, sizeof(alone), attr->config, .exclude_kernel = 1,
                                    .exclude_guest = 1};

    for (int cpu = 0; cpu < CPU_COUNT; cpu++) {
        int fd = hooks->perf_event_open(simulator, &alone, 0, cpu, -1, 0);
        if (fd == -ENOENT)
            return 1 - cpu;
        if (fd >= 0)
            hooks->close(simulator, fd);
    }
    return -1;
}

static void add_counter(int fd, int simulated_fd, int group_fd, const struct perf_event_attr *attr)
{
    struct counter *counter = &counters[fd];

    *counter = (struct counter){1, simulated_fd, .read_format = attr->read_format};
    for (char *rest = getenv("COUNTS"); rest && strchr(rest, '=');) {
        uint64_t type = strtoull(rest, &rest, 0), config = strtoull(rest + 1, &rest, 0);
        uint64_t count = strtoull(rest + 1, &rest, 0);
        if (type == attr->type && config == attr->config) {
            counter->has_count = 1;
            counter->count = count;
        }
    }
    counter->last_member = fd;
    if (group_fd >= 0) {
        counters[counters[group_fd].last_member].next_member = fd;
        counters[group_fd].last_member = fd;
    }
}

/* `words` are what the kernel gave for the counter, or for its whole group. */
static void give_counts(struct counter *counter, uint64_t *words)
{
    uint64_t format = counter->read_format, reads = ++counter->reads;
    int is_group = !!(format & PERF_FORMAT_GROUP), has_count = 0;
    int times = __builtin_popcountll(
        format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    int stride = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    uint64_t *value = is_group ? words + 1 + times : words;

    for (uint64_t left = is_group ? words[0] : 1; left; left--, value += stride) {
        if (counter->has_count)
            *value = counter->count * reads;
        has_count |= counter->has_count;
        counter = &counters[counter->next_member];
    }
    for (int i = 0; has_count && i < times; i++)
        words[1 + i] = reads * 1000000000;
}

/* A closed counter's descriptor may be a file's by now, and only a counter has an id. */
PERK_API ssize_t read(int __fd, void *__buf, size_t __nbytes) /* NOLINT: as declared */
{
    static ssize_t (*call)(int, void *, size_t);

    if (!call)
        call = (ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read");
    ssize_t size = call(__fd, __buf, __nbytes);

    if (size > 0 && __fd < MOST_FDS && getenv("COUNTS") && counters[__fd].is_open &&
        ioctl(__fd, PERF_EVENT_IOC_ID, &(uint64_t){0}) == 0)
        give_counts(&counters[__fd], __buf);
    return size;
}

static long open_event(long *arguments)
{
    struct perf_event_attr *wanted = (struct perf_event_attr *)arguments[0], clock = *wanted;
    int pid = (int)arguments[1], cpu = (int)arguments[2], group_fd = (int)arguments[3];
    int simulated = perk_simulator_hooks(simulator)->perf_event_open(
        simulator, wanted, pid, cpu, group_fd < 0 ? -1 : counters[group_fd].simulated_fd,
        arguments[4]);

    if (simulated < 0) {
        errno = -simulated;
        return -1;
    }
    log_attr(wanted, cpu, group_fd >= 0);
    if (wanted->type != PERF_TYPE_SOFTWARE) {
        clock.type = PERF_TYPE_SOFTWARE;
        clock.size = sizeof(clock);
        clock.config = PERF_COUNT_SW_CPU_CLOCK;
        clock.config1 = clock.config2 = clock.precise_ip = 0;
        arguments[0] = (long)&clock;
        arguments[2] = cpu < 0 ? cpu_of_kind(wanted) : cpu;
    }
    if (pid == -1 || arguments[4] & PERF_FLAG_PID_CGROUP) {
        arguments[1] = 0;
        arguments[2] = -1;
        arguments[4] &= ~(long)PERF_FLAG_PID_CGROUP;
    }

    long fd = real_syscall(SYS_perf_event_open, arguments);
    if (fd >= 0 && fd < MOST_FDS)
        add_counter((int)fd, simulated, group_fd, wanted);
    return fd;
}

/* A caller may have passed fewer arguments, which the kernel then ignores. */
PERK_API long syscall(long __sysno, ...) /* NOLINT: the name is that of the declaration */
{
    long arguments[6];
    va_list list;

    va_start(list, __sysno);
    for (int i = 0; i < 6; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    return __sysno == SYS_perf_event_open ? open_event(arguments)
                                          : real_syscall(__sysno, arguments);
}
