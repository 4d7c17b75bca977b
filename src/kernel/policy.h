/* What the kernel lets this process measure, and why it refused something. */
#pragma once

#include "kernel/event_syntax.h"

/* A setting that cannot be read has the kernel's default. $PROC_PATH stands for /proc. */
struct policy {
    int64_t paranoid;
    int64_t max_sample_rate;
    int64_t max_stack;
    int64_t ring_allowance_kb; /* for each CPU, shared by all of a user's processes */
    uint64_t locked_memory_limit;
    uint64_t open_file_limit;
    bool has_perfmon; /* CAP_PERFMON, or CAP_SYS_ADMIN, which includes it */
    bool has_sys_admin;
    bool has_ipc_lock; /* CAP_IPC_LOCK, which lifts the limits on rings */
    bool has_seccomp_filter;
};

void policy_read(struct policy *policy);

static inline bool policy_is_denial(int result)
{
    return result == -EACCES || result == -EPERM;
}

/* Whether the kernel keeps a hardware counter for itself. */
bool policy_has_nmi_watchdog(void);

/* Events times threads soon pass the usual soft limit. Returns false if it can go no higher. */
bool policy_raise_file_limit(void);

/* Fails, with the fix, if the settings forbid measuring whole CPUs and cgroups. */
MUST_CHECK int policy_check_whole_cpus(const struct policy *policy);

/* Each sets a message with the cause and the fix, and returns `result`, a negative errno. */
int policy_explain_open(const struct policy *policy, int result, const struct event_spec *spec);
int policy_explain_mmap(const struct policy *policy, int result, size_t ring_size,
                        size_t ring_count);
