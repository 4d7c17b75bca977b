/* What this machine and this user can measure, and the fix for what they cannot. */
#include "build_options.h"
#include "kernel/pmu.h"
#include "kernel/trial.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>

#define NO_COUNTERS                                                                            \
    "The kernel sees no performance counters. In a virtual machine, turn on its virtual PMU\n" \
    "(QEMU: -cpu host,pmu=on) or choose an instance type that has one. cpu-clock works without."

enum {
    KALLSYMS_LINES = 1024, /* the first can be per-CPU variables, at address 0 */
    USUAL_RING_SIZE = 512 << 10,
    STACK_RING_SIZE = 8 << 20,
};

struct ability {
    const char *name;
    struct trial trial;
    const char *if_absent;                     /* replaces the message if the machine lacks it */
    int (*check)(const struct policy *policy); /* in place of the trial */
    bool is_essential;
};

static int check_counters(const struct policy *policy)
{
    int result = trial_run(&(struct trial){"cycles:u"}, policy);
    return result == -ENOENT ? trial_run(&(struct trial){"instructions:u"}, policy) : result;
}

/* IBS cannot leave out the kernel. Arm's cores, whose PMUs have other names, ignore the request. */
static int check_precision(const struct policy *policy)
{
    int result = trial_run(&(struct trial){"cycles:upp", PERF_SAMPLE_IP}, policy);

    if (result == -EINVAL)
        return trial_run(&(struct trial){"cycles:pp", PERF_SAMPLE_IP}, policy);
    TRY(result);
    return pmu_exists("cpu") || pmu_exists("cpu_core") ? 0 : -ENOTSUP;
}

static int check_breakpoints(const struct policy *policy)
{
    uint64_t watched = 0;
    AUTO_FREE char *event = mem_printf("mem:%p/8:w:u", (void *)&watched);
    return event ? trial_run(&(struct trial){.event = event}, policy) : -ENOMEM;
}

extern const char __executable_start[]; /* NOLINT: the linker defines it */

static int check_uprobes(const struct policy *policy)
{
    AUTO_FREE char *event = NULL;
    Dl_info library;

    if (PERK_STATIC) /* at its entry, as it may be stripped */
        event = mem_printf("uprobe:/proc/%d/exe:%#lx:u", getpid(),
                           getauxval(AT_ENTRY) - (uintptr_t)__executable_start);
    else if (dladdr(dlsym(RTLD_DEFAULT, "getsid"), &library))
        event = mem_printf("uprobe:%s:getsid:u", library.dli_fname);
    else
        return failure(ENOENT, "This program has no shared C library to try one on.");

    int result = event ? trial_run(&(struct trial){.event = event}, policy) : -ENOMEM;
    if (result == -ENODEV)
        return failure(ENODEV, "Use Linux 5.0 or later, built with CONFIG_UPROBE_EVENTS.");
    return result;
}

static int check_kernel_names(const struct policy *policy)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return failure_errno("Use a kernel built with CONFIG_KALLSYMS; /proc/kallsyms");

    char line[1024];
    bool has_address = false;
    for (int i = 0; i < KALLSYMS_LINES && !has_address && fgets(line, sizeof(line), symbols); i++)
        has_address = line[strspn(line, "0")] != ' ';
    fclose(symbols);
    if (has_address)
        return 0;
    return failure(EACCES,
                   "/proc/kallsyms hides addresses from this user.\n"
                   "Run 'sudo sysctl kernel.kptr_restrict=0%s'.",
                   policy->paranoid > 1 ? " kernel.perf_event_paranoid=1" : "");
}

static const struct ability abilities[] = {
    {"count your own programs", {"task-clock:u"}, .is_essential = true},
    {"sample your own programs",
     {"cpu-clock:u", PERF_SAMPLE_IP, USUAL_RING_SIZE},
     .is_essential = true},
    {"map buffers large enough for DWARF stacks", {"cpu-clock:u", PERF_SAMPLE_IP, STACK_RING_SIZE}},
    {"measure kernel code and context switches", {"cpu-clock:k"}},
    {"name kernel functions", .check = check_kernel_names},
    {"measure whole CPUs (-a, -C)", {"cpu-clock", .whole_cpu = true}},
    {"count hardware events", .if_absent = NO_COUNTERS, .check = check_counters},
    {"sample hardware events",
     {"cycles:u", PERF_SAMPLE_IP},
     "That needs hardware counters that can interrupt. Use -e cpu-clock."},
    {"sample precisely (:pp)",
     .if_absent =
         "That needs Intel's PEBS, or AMD's IBS and Linux 6.2. Few virtual machines have them.",
     .check = check_precision},
    {"count tracepoints", {"sched:sched_switch:k"}},
    {"record tracepoints with their fields", {"sched:sched_switch:k", PERF_SAMPLE_RAW}},
    {"set breakpoints (mem:)", .check = check_breakpoints},
    {"set uprobes", .check = check_uprobes},
    {"set kprobes", {"kprobe:ksys_sync:k"}},
    {"trace with Intel PT",
     {"intel_pt//u"},
     "That needs an Intel CPU from Broadwell on, and few virtual machines pass it on."},
};

static bool means_absence(int result)
{
    return result == -ENOENT || result == -ENODEV || result == -ENXIO || result == -EINVAL ||
           result == -EOPNOTSUPP;
}

static void add_indented(struct text *report, const char *message)
{
    while (*message) {
        int length = (int)strcspn(message, "\n");
        text_printf(report, "         %.*s\n", length, message);
        message += length + (message[length] == '\n');
    }
}

int checkup_run(const struct policy *policy, struct text *report)
{
    bool can_profile = true;

    text_printf(report,
                "kernel.perf_event_paranoid is %" PRId64 ", and this process %s CAP_PERFMON.\n\n",
                policy->paranoid, policy->has_perfmon ? "has" : "lacks");
    for (const struct ability *ability = abilities; ability < abilities + COUNT_OF(abilities);
         ability++) {
        int result = ability->check ? ability->check(policy) : trial_run(&ability->trial, policy);

        text_printf(report, "  %s  %s\n", result < 0 ? "[no] " : "[yes]", ability->name);
        if (result < 0)
            add_indented(report, ability->if_absent && means_absence(result) ? ability->if_absent
                                                                             : failure_message());
        can_profile &= result == 0 || !ability->is_essential;
    }
    TRY(text_status(report));
    return can_profile;
}
