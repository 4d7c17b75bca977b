/*
 * For LD_PRELOAD: runs perk or perf on a model of a processor with this machine's first two CPUs.
 * The simulator decides whether an event opens, and a real clock then stands in for it, so every
 * hardware event happens once a nanosecond.
 *
 * MODEL is "NAME MAJOR.MINOR [PARANOID]". The model's sysfs is written to SYSFS_PATH if that is
 * missing, and each attr that opens is added to the file ATTR_LOG.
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
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CPU_COUNT = 2,
    MOST_FDS = 1 << 16,
};

static struct perk_simulator *simulator;
static int simulated_fds[MOST_FDS];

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

static long open_event(long *arguments)
{
    struct perf_event_attr *wanted = (struct perf_event_attr *)arguments[0], clock = *wanted;
    int pid = (int)arguments[1], cpu = (int)arguments[2], group_fd = (int)arguments[3];
    int simulated = perk_simulator_hooks(simulator)->perf_event_open(
        simulator, wanted, pid, cpu, group_fd < 0 ? -1 : simulated_fds[group_fd], arguments[4]);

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

    long fd = real_syscall(SYS_perf_event_open, arguments);
    if (fd >= 0 && fd < MOST_FDS)
        simulated_fds[fd] = simulated;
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
