#include "record/runtimes/cpython/stubs.h"

#include "base/map.h"
#include "kernel/hooks.h"

static int give_stub(const struct stubs *stubs, int fd)
{
    int result = KERNEL_CALL(set_bpf, fd, stubs->program);

    return result < 0 ? kernel_failure(result, "attach a BPF program") : 0;
}

/* Of software events, only the clocks interrupt what runs. */
static bool can_interrupt_bpf(const struct perf_event_attr *attr)
{
    return !attr->exclude_kernel &&
           (attr->type != PERF_TYPE_SOFTWARE || attr->config <= PERF_COUNT_SW_TASK_CLOCK);
}

/* A twin would be outside the group, or tell of mappings and forks twice. */
static bool can_have_twin(const struct event_specs *specs, const struct event_spec *spec)
{
    bool is_grouped = spec->is_member || (spec != vec_last(&specs->list) && spec[1].is_member);

    return !is_grouped && !spec->attr.task && !spec->attr.mmap && !spec->attr.context_switch;
}

/* Returns 1, or 0 if the kernel has no room for it. */
static int open_twin(const struct stubs *stubs, struct counter *twin, struct event_spec spec)
{
    bool is_on = twin->is_on;

    spec.attr.disabled = true;
    spec.attr.enable_on_exec = false;
    int fd = counter_open(&spec, (struct counter_place){twin->tid, twin->cpu, -1});
    if (fd < 0)
        return false;
    twin->fd = fd;
    twin->is_spare = true;
    TRY(counter_set_up(twin, &spec));
    twin->is_on = is_on;
    TRY(give_stub(stubs, fd));
    return true;
}

/* Returns 1 if a thread has started since the counters were opened. It may lack a twin. */
static int has_new_threads(const struct counters *counters, const struct target_options *options)
{
    CLEANUP(target_release) struct target now = {0};
    CLEANUP(map_release) struct map known = {0};

    int result = target_names_any(options) ? target_resolve(&now, options) : 0;
    if (result < 0)
        return result == -ENOMEM ? result : true;
    vec_each(counter, &counters->list)
        TRY(map_put(&known, (uint64_t)counter->tid, true));
    vec_each(thread, &now.threads) {
        if (!map_get(&known, (uint64_t)thread->tid))
            return true;
    }
    return false;
}

/* The twins are laid out as the counters are. Returns 1, or 0 if some thread lacks one. */
static int open_twins(struct stubs *stubs, const struct event_specs *specs,
                      const struct target_options *target)
{
    struct counters *counters = stubs->counters;

    TRY(vec_reserve(&counters->list, stubs->first_twin));
    for (size_t i = 0; i < stubs->first_twin; i++) {
        struct counter *twin = &counters->list.items[counters->list.count++];

        *twin = counters->list.items[i];
        twin->fd = -1;
    }
    vec_each(index, &stubs->late) {
        struct counter *twin = &counters->list.items[stubs->first_twin + *index];
        const struct event_spec *spec = &specs->list.items[twin->event];

        int is_open = can_have_twin(specs, spec) ? open_twin(stubs, twin, *spec) : false;
        if (is_open <= 0)
            return is_open;
    }
    int has_new = has_new_threads(counters, target);
    return has_new < 0 ? has_new : !has_new;
}

int stubs_prepare(struct stubs *stubs, const struct event_specs *specs, struct counters *counters,
                  const struct target_options *target, int program)
{
    bool is_inherited = false;

    *stubs = (struct stubs){counters, program, counters->list.count};
    vec_each(counter, &counters->list) {
        const struct event_spec *spec = &specs->list.items[counter->event];

        if (counter->fd < 0 || !takes_stub(spec) || trigger_of(spec) != WALK_AT_SAMPLE)
            continue;
        if (can_interrupt_bpf(&spec->attr)) {
            TRY(vec_push(&stubs->late, (size_t)(counter - counters->list.items)));
            is_inherited |= spec->attr.inherit;
        } else {
            TRY(give_stub(stubs, counter->fd));
        }
    }
    if (!is_inherited || target_is_whole_cpus(target))
        return 0;

    int has_twins = open_twins(stubs, specs, target);
    if (has_twins > 0) {
        stubs->late.count = 0;
        return 0;
    }
    counters_close_from(counters, stubs->first_twin);
    stubs->misses_children = true;
    return has_twins;
}

void stubs_release(struct stubs *stubs)
{
    vec_release(&stubs->late);
}

int stubs_give_late(struct stubs *stubs)
{
    vec_each(index, &stubs->late)
        TRY(give_stub(stubs, stubs->counters->list.items[*index].fd));
    return 0;
}

bool stubs_miss(const struct stubs *stubs, pid_t pid)
{
    vec_each(counter, &stubs->counters->list) {
        if (counter->tid == pid)
            return false;
    }
    return stubs->misses_children;
}

/* One starts before the other stops, so that no time is left out. */
static int turn_twins(const struct stubs *stubs)
{
    struct counters *counters = stubs->counters;

    for (size_t i = stubs->first_twin; i < counters->list.count; i++) {
        struct counter *twin = &counters->list.items[i], *plain = twin - stubs->first_twin;
        struct counter *used = stubs->are_used ? twin : plain;
        struct counter *spare = stubs->are_used ? plain : twin;

        if (twin->fd < 0)
            continue;
        used->is_spare = false;
        spare->is_spare = true;
        TRY(counter_turn(used, used->is_on));
        TRY(counter_turn(spare, spare->is_on));
    }
    return 0;
}

int stubs_use(struct stubs *stubs, bool are_used)
{
    if (stubs->are_used == are_used)
        return 0;
    stubs->are_used = are_used;
    stubs->rounds_to_repeat = 2; /* this one and the next */
    return turn_twins(stubs);
}

/* A fork copies a counter's state before it joins the list of children, so it can miss a change. */
int stubs_end_round(struct stubs *stubs)
{
    if (!stubs->rounds_to_repeat)
        return 0;
    stubs->rounds_to_repeat--;
    return turn_twins(stubs);
}
