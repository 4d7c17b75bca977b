/* A program that probes itself through the library. */
#include "base/memory.h"
#include "support/meters.h"

#include <perk/hooks.h>

#include <pthread.h>
#include <sys/wait.h>

#define CALLED "uprobe:/proc/self/exe:called_by_all/inherit/"

static __attribute__((noinline)) void *called_by_all(void *unused)
{
    __asm__ volatile("" : "+r"(unused));
    return unused;
}

static void *(*volatile call)(void *) = called_by_all;

static void need_uprobes(void)
{
    if (geteuid() != 0 || access("/sys/bus/event_source/devices/uprobe", F_OK) < 0) {
        print_message("skipped: uprobes need root, and a kernel that has them\n");
        skip();
    }
}

TEST(inherit_counts_threads_and_children)
{
    need_uprobes();
    struct perk_meter *meter = open_meter(CALLED, NULL);

    assert_ok(perk_meter_enable(meter));
    for (int i = 0; i < 10; i++) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, call, NULL) == 0);
        require(pthread_join(thread, NULL) == 0);

        pid_t child = fork();
        call(NULL);
        if (child == 0)
            _exit(0);
        assert_int_equal(wait(NULL), child);
    }
    assert_int_equal(count_of(meter, 0).value, 30);

    /* The process that would remove the probe is not for the program to wait for. */
    assert_int_equal(wait(NULL), -1);
    perk_meter_free(meter);
    assert_int_equal(waitpid(-1, NULL, __WALL), -1);
}

/* As before Linux 6.12. What is asked for whole CPUs is opened for this thread. */
static int open_as_old_kernel(void *whole_cpu_events, struct perf_event_attr *attr, pid_t pid,
                              int cpu, int group_fd, unsigned long flags)
{
    if (attr->inherit && attr->sample_type & PERF_SAMPLE_READ)
        return -EINVAL;
    *(int *)whole_cpu_events += pid == -1 && attr->type == PERF_TYPE_TRACEPOINT && attr->disabled;
    return perk_real_hooks()->perf_event_open(NULL, attr, MAX(pid, 0), cpu, group_fd, flags);
}

TEST(an_old_kernel_gets_an_idle_event_for_all_tasks)
{
    struct perk_hooks hooks = *perk_real_hooks();
    int whole_cpu_events = 0;

    need_uprobes();
    hooks.user = &whole_cpu_events;
    hooks.perf_event_open = open_as_old_kernel;
    assert_ok(perk_set_thread_hooks(&hooks));
    perk_meter_free(open_meter(CALLED, NULL));
    perk_clear_thread_hooks();
    assert_int_equal(whole_cpu_events, 1);
}

RUN_TESTS(cmocka_unit_test(inherit_counts_threads_and_children),
          cmocka_unit_test(an_old_kernel_gets_an_idle_event_for_all_tasks))
