#include "kernel/policy.h"

#include "base/file.h"
#include "base/path.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    PARANOID_ALLOWS_FIELDS = -1,
    PARANOID_ALLOWS_CPUS = 0,
    PARANOID_ALLOWS_KERNEL = 1,
    PARANOID_ALLOWS_USER = 2,
};

static int64_t read_setting(const char *name, int64_t otherwise)
{
    char line[32];

    return file_read_line(
               format_path("%s/sys/kernel/%s", secure_getenv("PROC_PATH") ?: "/proc", name).text,
               line, sizeof(line)) < 0
               ? otherwise
               : strtoll(line, NULL, 10);
}

static uint64_t read_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) < 0 ? RLIM_INFINITY : limit.rlim_cur;
}

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* Root in a user namespace has every capability there, and none that perf events ask for. */
static bool is_in_user_namespace(void)
{
    char line[64];
    return file_read_line("/proc/self/uid_map", line, sizeof(line)) == 0 &&
           !ends_with(line, " 4294967295");
}

void policy_read(struct policy *policy)
{
    bool is_nested = is_in_user_namespace();

    *policy = (struct policy){
        .paranoid = read_setting("perf_event_paranoid", PARANOID_ALLOWS_USER),
        .max_sample_rate = read_setting("perf_event_max_sample_rate", 100000),
        .max_stack = read_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH),
        .ring_allowance_kb = read_setting("perf_event_mlock_kb", 516),
        .locked_memory_limit = read_limit(RLIMIT_MEMLOCK),
        .open_file_limit = read_limit(RLIMIT_NOFILE),
        .has_perfmon = !is_nested && (has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN)),
        .has_sys_admin = !is_nested && has_capability(CAP_SYS_ADMIN),
        .has_ipc_lock = !is_nested && has_capability(CAP_IPC_LOCK),
        .has_seccomp_filter = prctl(PR_GET_SECCOMP) > 0,
    };
}

bool policy_has_nmi_watchdog(void)
{
    return read_setting("nmi_watchdog", 0) > 0;
}

/* Returns false unless the level is in the way. Those above 2 are Debian's and Ubuntu's own. */
static bool explain_level(const struct policy *policy, const char *subject, int needed)
{
    bool is_closed = policy->paranoid > PARANOID_ALLOWS_USER;

    needed = policy->has_perfmon ? PARANOID_ALLOWS_USER : needed;
    if (policy->has_sys_admin || policy->paranoid <= needed)
        return false;
    failure_set_message("permission denied\nkernel.perf_event_paranoid is %" PRId64
                        ", and measuring %s needs %d or less, or %s.\n"
                        "Run 'sudo sysctl kernel.perf_event_paranoid=%d', or run as root.",
                        policy->paranoid, subject, needed,
                        is_closed ? "at this level CAP_SYS_ADMIN" : "CAP_PERFMON", needed);
    return true;
}

int policy_check_whole_cpus(const struct policy *policy)
{
    return explain_level(policy, "whole CPUs", PARANOID_ALLOWS_CPUS)
               ? failure_context(-EACCES, "cannot measure whole CPUs")
               : 0;
}

static void explain_denial(const struct policy *policy, const struct perf_event_attr *attr)
{
    int needed = attr->exclude_kernel ? PARANOID_ALLOWS_USER : PARANOID_ALLOWS_KERNEL;
    const char *subject = attr->exclude_kernel ? "your own programs" : "the kernel";
    if (attr->type == PERF_TYPE_TRACEPOINT && attr->sample_type & PERF_SAMPLE_RAW) {
        needed = PARANOID_ALLOWS_FIELDS;
        subject = "a tracepoint's fields";
    }
    const char *seccomp_advice =
        "A seccomp filter is active, as in most containers, and may block perf_event_open: start "
        "the container with --cap-add PERFMON, or with a seccomp profile that allows the call.";

    if (!explain_level(policy, subject, needed))
        failure_set_message(
            "permission denied\nkernel.perf_event_paranoid is %" PRId64 " and this process %s "
            "CAP_PERFMON, which should be enough.\n%s",
            policy->paranoid, policy->has_perfmon ? "has" : "lacks",
            policy->has_seccomp_filter
                ? seccomp_advice
                : "Look in the audit log for a refusal by SELinux, AppArmor or kernel lockdown.");
    else if (policy->has_seccomp_filter)
        failure_set_message("%s\n%s", failure_message(), seccomp_advice);
}

static void explain_invalid(const struct policy *policy, int code, const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;

    if (attr->freq && attr->sample_freq > (uint64_t)policy->max_sample_rate)
        failure_set_message("%" PRIu64 " Hz is above kernel.perf_event_max_sample_rate, which is "
                            "%" PRId64 "; lower -F, or raise that with sysctl",
                            (uint64_t)attr->sample_freq, policy->max_sample_rate);
    else if (attr->type == PERF_TYPE_BREAKPOINT)
        failure_set_message(
            "this CPU cannot set that breakpoint; use a length of 1, 2, 4 or 8 that "
            "divides the address, and on x86 rw in place of r");
    else if (attr->branch_sample_type)
        failure_set_message("this event or CPU has no branch stack of that kind; it takes a "
                            "hardware event, and LBR, BRS or BRBE. Leave out -b, -j and lbr");
    else if (code == EINVAL && event_spec_needs_ibs(spec) &&
             (attr->exclude_kernel || attr->exclude_user))
        failure_set_message("AMD's IBS samples the kernel and user space alike; leave out u and k, "
                            "which needs kernel.perf_event_paranoid=1, or leave out p");
    else if (code == EINVAL && event_spec_needs_ibs(spec) && !spec->is_member)
        failure_set_message("before Linux 6.2, AMD's IBS samples only whole CPUs; use -a, or leave "
                            "out p. It also wants a period of 144 or more");
    else if (code == EINVAL && spec->is_member)
        failure_set_message("it does not fit in its group; use fewer events of one PMU, or :W");
    else if (attr->precise_ip)
        failure_set_message("this CPU cannot sample it so precisely; use fewer p modifiers, or P");
    else if (attr->type >= PERF_TYPE_MAX && attr->sample_period)
        failure_set_message("its PMU rejects a term or an offset, or can only count; check those, "
                            "or try 'perk stat'");
    else if (code == EOPNOTSUPP)
        failure_set_message("this machine's PMU cannot sample it; try -e cpu-clock");
    else
        failure_set_message("the kernel rejects the event or one of its settings; try it without "
                            "modifiers, or try -e cpu-clock");
}

int policy_explain_open(const struct policy *policy, int result, const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;

    switch (-result) {
    case EACCES:
    case EPERM:
        explain_denial(policy, attr);
        break;
    case EINVAL:
    case EOPNOTSUPP:
        explain_invalid(policy, -result, spec);
        break;
    case ENOENT:
    case ENODEV:
    case ENXIO:
        failure_set_message(attr->type == PERF_TYPE_SOFTWARE
                                ? "this kernel is too old to have it; try -e cpu-clock"
                            : event_spec_needs_ibs(spec)
                                ? "AMD's IBS samples only cycles and rc1 precisely; leave out p"
                                : "this machine has no counter for it (many virtual machines have "
                                  "none at all); try -e cpu-clock");
        break;
    case ENODATA:
        failure_set_message("this CPU needs mem-loads-aux before it, in one group");
        break;
    case ENOSYS:
        failure_set_message("perf_event_open does not exist here; it needs a kernel built with "
                            "CONFIG_PERF_EVENTS, and no sandbox or emulator that hides it");
        break;
    case EMFILE:
        failure_set_message("each event takes a descriptor for each CPU, and the limit on open "
                            "files is %" PRIu64 "; raise it with 'ulimit -n', or use fewer events",
                            policy->open_file_limit);
        break;
    case EOVERFLOW:
        failure_set_message("a depth of %u frames is above kernel.perf_event_max_stack, which is "
                            "%" PRId64 "; ask for fewer, or raise that with sysctl",
                            attr->sample_max_stack, policy->max_stack);
        break;
    case ENOSPC:
        failure_set_message("the CPU has no register left for it; most have 4 for breakpoints");
        break;
    case EBUSY:
        failure_set_message("another program has the PMU to itself; stop it, or try -e cpu-clock");
        break;
    default:
        errno = -result;
        failure_set_errno_message("perf_event_open failed");
    }
    return failure_context(result, "cannot open event '%s'", spec->name);
}

int policy_explain_mmap(const struct policy *policy, int result, size_t ring_size,
                        size_t ring_count)
{
    if (result == -EPERM) {
        failure_set_message(
            "that is more than this user may lock\nkernel.perf_event_mlock_kb allows %" PRId64
            " KiB for each CPU, shared by all of your recordings, and 'ulimit -l' %" PRIu64
            " KiB more.\nUse a smaller -m, or raise either limit.",
            policy->ring_allowance_kb, policy->locked_memory_limit / 1024);
    } else if (result == -ENOMEM) {
        failure_set_message("the kernel has no memory for that; use a smaller -m");
    } else {
        errno = -result;
        failure_set_errno_message("mmap failed");
    }
    return failure_context(result, "cannot map %zu buffers of %zu KiB", ring_count,
                           ring_size / 1024);
}

bool policy_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur == limit.rlim_max)
        return false;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}
