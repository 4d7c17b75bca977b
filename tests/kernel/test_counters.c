/* Opening events on kernels and machines that exist only as hooks. */
#include "base/text.h"
#include "kernel/counters.h"
#include "support/check.h"

#include <perk/hooks.h>

enum {
    CPU_COUNT = 3
};

struct machine {
    int refusal; /* an errno for every open */
    int cpus_with_pmu;
    unsigned precision;
    bool is_old;
    struct policy policy;

    int open_count;
    struct event_specs specs;
    struct text notes;
};

static int fake_open(void *user, struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
                     unsigned long flags)
{
    struct machine *machine = user;

    assert_true(pid == 77 && group_fd == -1 && flags == PERF_FLAG_FD_CLOEXEC);
    if (machine->refusal)
        return -machine->refusal;
    if (machine->is_old && (attr->build_id || attr->read_format & PERF_FORMAT_LOST))
        return -EINVAL;
    if (machine->policy.paranoid > (attr->exclude_kernel ? 2 : 1))
        return -EACCES;
    if (attr->type != PERF_TYPE_SOFTWARE && cpu >= machine->cpus_with_pmu)
        return -ENOENT;
    if (attr->precise_ip > machine->precision)
        return -EOPNOTSUPP;
    return machine->open_count++;
}

static int fake_id(void *user, int fd, uint64_t *id)
{
    (void)user;
    *id = 1000 + fd;
    return 0;
}

static int fake_close(void *user, int fd)
{
    assert_int_equal(fd, --((struct machine *)user)->open_count);
    return 0;
}

static void keep_note(void *context, const char *message)
{
    text_add(context, message);
}

static void release_machine(struct machine *machine)
{
    event_specs_release(&machine->specs);
    text_release(&machine->notes);
}

#define MACHINE(...) CLEANUP(release_machine) struct machine machine = {__VA_ARGS__}

/* Opens one event and closes it again. */
static int try_event(struct machine *machine, const char *event)
{
    struct perk_hooks hooks = {sizeof(hooks), machine, fake_open, .id = fake_id,
                               .close = fake_close};
    struct notifier notifier = {.note = keep_note, .context = &machine->notes};
    AUTO_CPU_LIST struct cpu_list cpus = {0};
    struct counters counters = {0};

    release_machine(machine);
    assert_ok(cpu_list_parse(&cpus, "0-2"));
    assert_ok(event_specs_parse(&machine->specs, event));
    machine->specs.list.items[0].attr.build_id = machine->specs.list.items[0].attr.ksymbol = 1;
    machine->specs.list.items[0].attr.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;

    assert_ok(perk_set_thread_hooks(&hooks));
    int result = counters_open(&counters, &machine->specs, (struct counter_target){77, &cpus},
                               &machine->policy, &notifier);
    if (result == 0) {
        assert_int_equal(machine->open_count, CPU_COUNT);
        assert_int_equal(counters_at(&counters, 0, 2)->id, 1002);
    }
    counters_release(&counters);
    perk_clear_thread_hooks();
    assert_int_equal(machine->open_count, 0);
    return result;
}

static const struct event_spec *open_event(struct machine *machine, const char *event)
{
    assert_ok(try_event(machine, event));
    return &machine->specs.list.items[0];
}

TEST(a_pmu_gives_cycles_at_its_best_precision)
{
    MACHINE(.cpus_with_pmu = CPU_COUNT, .precision = 2);
    const struct event_spec *spec = open_event(&machine, "cycles:P");

    assert_int_equal(spec->attr.type, PERF_TYPE_HARDWARE);
    assert_int_equal(spec->attr.precise_ip, 2);
    assert_int_equal(machine.notes.size, 0);
    assert_fails(try_event(&machine, "cycles:ppp"), EOPNOTSUPP, "fewer p modifiers");
}

TEST(cycles_become_a_clock_unless_every_cpu_has_them)
{
    for (int cpus = 0; cpus < CPU_COUNT; cpus++) {
        MACHINE(.cpus_with_pmu = cpus);
        const struct event_spec *spec = open_event(&machine, "cycles:uP");

        assert_string_equal(spec->name, "cpu-clock:uP");
        assert_int_equal(spec->attr.type, PERF_TYPE_SOFTWARE);
        assert_int_equal(spec->attr.config, PERF_COUNT_SW_CPU_CLOCK);
        assert_non_null(strstr(text_string(&machine.notes), "using cpu-clock"));
        assert_fails(try_event(&machine, "instructions"), ENOENT, "no counter for it");
    }
}

TEST(privileges_narrow_an_event_that_names_no_level)
{
    MACHINE(.policy.paranoid = 2);
    const struct event_spec *spec = open_event(&machine, "cycles");

    assert_string_equal(spec->name, "cpu-clock:u");
    assert_true(spec->attr.exclude_kernel && !spec->attr.exclude_user);
    assert_non_null(strstr(text_string(&machine.notes), "user space only"));
    assert_fails(try_event(&machine, "faults:uk"), EACCES, "kernel.perf_event_paranoid=1");
}

TEST(a_denial_names_its_cause)
{
    MACHINE(.policy.paranoid = 3);
    assert_fails(try_event(&machine, "cycles"), EACCES, "kernel.perf_event_paranoid is 3");
    assert_non_null(strstr(failure_message(), "kernel.perf_event_paranoid=2"));
    assert_null(strstr(failure_message(), "seccomp"));
    assert_int_equal(machine.notes.size, 0);

    machine.refusal = EPERM;
    machine.policy = (struct policy){.paranoid = 2, .has_seccomp_filter = true};
    assert_fails(try_event(&machine, "cycles"), EPERM, "--cap-add PERFMON");
    machine.policy = (struct policy){.paranoid = 3, .has_perfmon = true};
    assert_fails(try_event(&machine, "cycles"), EPERM, "CAP_SYS_ADMIN");
    machine.policy.has_sys_admin = true;
    assert_fails(try_event(&machine, "cycles"), EPERM, "SELinux");
    machine.refusal = ENOSYS;
    assert_fails(try_event(&machine, "cycles"), ENOSYS, "CONFIG_PERF_EVENTS");
    machine.refusal = EINVAL;
    assert_fails(try_event(&machine, "cycles"), EINVAL, "rejects");
}

TEST(an_old_kernel_gets_only_the_bits_that_it_knows)
{
    MACHINE(.is_old = true);
    const struct event_spec *spec = open_event(&machine, "faults");

    assert_int_equal(spec->attr.read_format, PERF_FORMAT_ID);
    assert_true(!spec->attr.build_id && spec->attr.ksymbol);
    assert_int_equal(spec->attr.size, PERF_ATTR_SIZE_VER0);
}

RUN_TESTS(cmocka_unit_test(a_pmu_gives_cycles_at_its_best_precision),
          cmocka_unit_test(cycles_become_a_clock_unless_every_cpu_has_them),
          cmocka_unit_test(privileges_narrow_an_event_that_names_no_level),
          cmocka_unit_test(a_denial_names_its_cause),
          cmocka_unit_test(an_old_kernel_gets_only_the_bits_that_it_knows))
