#include "kernel/uprobe_pins.h"

#include "kernel/counters.h"
#include "kernel/hooks.h"

#include <sched.h>

#define TRACEPOINT_KEY ((uint64_t)1 << 32)

/* Sets no message for what the kernel refuses. */
static int add_pin(struct uprobe_pins *pins, uint64_t key, struct perf_event_attr attr,
                   struct counter_place place)
{
    if (map_get(&pins->fds, key))
        return 0;

    attr.disabled = attr.exclude_kernel = 1;
    int fd = counter_open(&(struct event_spec){.attr = attr}, place);
    TRY(fd);

    int result = map_put(&pins->fds, key, (uint64_t)fd + 1);
    if (result < 0)
        KERNEL_CALL(close, fd);
    return result;
}

/* From Linux 6.12, samples can hold each task's own count, and events like that are not swapped. */
static int pin_thread(struct uprobe_pins *pins, pid_t tid)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID,
                                   .inherit = 1};
    return add_pin(pins, (uint32_t)tid, attr, (struct counter_place){tid, -1, -1});
}

/* While a probe has an event for any CPU, every task runs into it, though only ours are counted. */
static int pin_everywhere(struct uprobe_pins *pins, const struct event_spec *spec)
{
    vec_each(id, &spec->probe_ids) {
        struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = *id};
        TRY(add_pin(pins, TRACEPOINT_KEY | *id, attr,
                    (struct counter_place){-1, MAX(sched_getcpu(), 0), -1}));
    }
    return 0;
}

int uprobe_pins_add(struct uprobe_pins *pins, const struct event_spec *spec, pid_t tid)
{
    if (!spec->probe_ids.count || spec->is_kprobe || !spec->attr.inherit || tid == -1)
        return 0;

    int result = pin_thread(pins, tid);
    if (result == -EINVAL)
        result = pin_everywhere(pins, spec);
    if (result == 0 || result == -ESRCH) /* as the event itself will find */
        return 0;

    struct policy policy;
    policy_read(&policy);
    return policy_explain_open(&policy, result, spec);
}

void uprobe_pins_release(struct uprobe_pins *pins)
{
    map_each(slot, &pins->fds)
        KERNEL_CALL(close, (int)slot->value - 1);
    map_release(&pins->fds);
}
