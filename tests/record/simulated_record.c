/*
 * `perk record` on the simulated PMU: simulated_record FEED FLAGS...
 *
 * FEED holds what the hardware is to produce for the first event, as steps with a header each.
 * The target exits after the last. Each address filter that is set goes to standard error.
 * A TEXT_POKE is for the first event that asks for those of a whole CPU.
 *
 * With MODEL, as in "neoverse 7.2", it has that model's PMUs on two CPUs, and writes their sysfs to
 * SYSFS_PATH if that is missing. COMMAND may be "mem" or "c2c", for their `record`.
 */
#include "base/file.h"
#include "cli/command.h"
#include "kernel/sysfs.h"

#include <perk/perk.h>

#include <err.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PT_TYPE = 8,
    STEP_TRACE = 1000, /* lower ones are the types of records */
    STEP_WAIT,         /* for the recorder's next poll */
    STEP_SIGUSR2,
    STEP_COUNTER, /* later steps are for the counter that was the `misc`th to open, from 0 */
};

extern const struct command mem_record_command, c2c_record_command;

struct step {
    uint32_t type;
    uint32_t misc;
    uint64_t size;
};

static struct text feed;
static size_t position;
static int first_fd = -1;
static int opened_fds[64];
static size_t opened_count;
static int poke_fd = -1;

static int open_event(void *simulator, struct perf_event_attr *attr, pid_t pid, int cpu,
                      int group_fd, unsigned long flags)
{
    int fd = perk_simulator_hooks(simulator)->perf_event_open(simulator, attr, pid, cpu, group_fd,
                                                              flags);
    if (first_fd < 0)
        first_fd = fd;
    if (fd >= 0 && attr->read_format && opened_count < COUNT_OF(opened_fds))
        opened_fds[opened_count++] = fd;
    if (poke_fd < 0 && attr->text_poke && pid == -1 && !attr->disabled)
        poke_fd = fd;
    return fd;
}

static int set_filter(void *simulator, int fd, const char *filter)
{
    (void)simulator;
    if (fd == first_fd)
        fprintf(stderr, "filter: %s\n", filter);
    return 0;
}

/* The clock of the traces that tests/pt makes: two ticks a nanosecond, counted from 0. */
static int map_with_clock(void *simulator, int fd, size_t size, int protection, uint64_t offset,
                          void **address)
{
    TRY(perk_simulator_hooks(simulator)->mmap(simulator, fd, size, protection, offset, address));
    if (!offset) {
        struct perf_event_mmap_page *control = *address;
        control->cap_user_time_zero = 1;
        control->time_shift = 31;
        control->time_mult = 1 << 30;
    }
    return 0;
}

/* Returns false at a step that waits. */
static bool take_step(struct perk_simulator *simulator)
{
    struct step step;
    memcpy(&step, feed.bytes + position, sizeof(step));
    const char *body = feed.bytes + position + sizeof(step);
    position += sizeof(step) + step.size;

    if (step.type == STEP_WAIT)
        return false;
    if (step.type == STEP_COUNTER) {
        first_fd = opened_fds[step.misc];
        return true;
    }
    int fd = step.type == PERF_RECORD_TEXT_POKE ? poke_fd : first_fd;
    int result =
        step.type == STEP_SIGUSR2 ? kill(getpid(), SIGUSR2)
        : step.type == STEP_TRACE
            ? perk_simulator_write_aux(simulator, first_fd, body, step.size)
            : perk_simulator_write_record(simulator, fd, step.type, step.misc, body, step.size);
    if (result < 0)
        errx(2, "%s", perk_last_error());
    return true;
}

static int feed_then_poll(void *simulator, struct pollfd *fds, nfds_t count, int timeout_ms)
{
    (void)timeout_ms;
    if (position == feed.size)
        perk_simulator_hang_up(simulator);
    while (position < feed.size && take_step(simulator))
        continue;
    return perk_simulator_hooks(simulator)->poll(simulator, fds, count, 0);
}

static int add_pmus(struct perk_simulator *simulator)
{
    struct perk_simulated_pmu core = {sizeof(core), PERF_TYPE_RAW}, pt = {sizeof(pt), PT_TYPE};
    const char *model = getenv("MODEL");

    if (!model)
        return perk_simulator_add_pmu(simulator, &core) ?: perk_simulator_add_pmu(simulator, &pt);

    AUTO_FREE char *name = TRY_MEMORY(mem_strndup(model, strcspn(model, " ")));
    char *rest;
    unsigned major = strtoul(model + strlen(name), &rest, 10);
    TRY(perk_simulator_add_model(simulator, name, 2));
    perk_simulator_set_kernel(simulator, major, strtoul(rest + 1, NULL, 10));
    return access(sysfs_root(), F_OK) == 0 ? 0
                                           : perk_simulator_write_sysfs(simulator, sysfs_root());
}

static int record_on(struct perk_simulator *simulator, const struct command *command,
                     char **arguments, void *options)
{
    struct perk_hooks hooks = *perk_simulator_hooks(simulator);

    hooks.perf_event_open = open_event;
    hooks.set_filter = set_filter;
    hooks.mmap = map_with_clock;
    hooks.poll = feed_then_poll;
    TRY(add_pmus(simulator));
    TRY(perk_set_thread_hooks(&hooks));
    TRY(file_read(arguments[1], SIZE_MAX / 2, &feed));
    TRY(flags_parse(&command->syntax, arguments + 2, options));
    return command->run(
        &(struct invocation){options, arguments + 2, arguments, &(struct config){.settings = {0}}});
}

int main(int count, char **arguments)
{
    struct perk_simulator *simulator;
    const char *name = getenv("COMMAND");
    const struct command *command = !name                      ? &record_command
                                    : strcmp(name, "mem") == 0 ? &mem_record_command
                                                               : &c2c_record_command;
    AUTO_FREE void *options = mem_zeroed(1, command->options_size);

    if (count < 2 || !options || perk_simulator_new(&simulator) < 0)
        errx(2, "usage: simulated_record FEED FLAGS...");
    int result = record_on(simulator, command, arguments, options);
    if (result < 0)
        warnx("%s", perk_last_error());
    command->release(options);
    perk_simulator_free(simulator);
    return result < 0 ? 1 : result;
}
