#include "kernel/intel_groups.h"

#include "kernel/pmu.h"

/* The umask and the event, in a raw config. */
enum {
    CODE_MASK = 0xffff,
    SLOTS = 0x0400,
    FIRST_TOPDOWN = 0x8000,
    TOPDOWN_NUMBERS = 0x0700,
    MEM_LOADS = 0x01cd,
    MEM_LOADS_AUX = 0x8203,
};

/* Only cores that have the rule list `alias`. The large ones of a hybrid CPU have the raw type. */
static bool is_ruled(const struct event_spec *spec, uint64_t code, uint64_t mask, const char *alias)
{
    char line[PMU_LINE_SIZE];

    return spec->attr.type == PERF_TYPE_RAW && (spec->attr.config & mask) == code &&
           pmu_read(spec->pmu ?: "cpu", line, "events/%s", alias);
}

static bool is_slots(const struct event_spec *spec)
{
    return is_ruled(spec, SLOTS, UINT64_MAX, "slots");
}

static bool is_topdown(const struct event_spec *spec)
{
    return is_ruled(spec, FIRST_TOPDOWN, ~(uint64_t)TOPDOWN_NUMBERS, "slots");
}

static bool is_loads_aux(const struct event_spec *spec)
{
    return is_ruled(spec, MEM_LOADS_AUX, CODE_MASK, "mem-loads-aux");
}

/* Returns `end` if there is none. */
static size_t find(const struct event_specs *specs, size_t start, size_t end,
                   bool (*is_wanted)(const struct event_spec *spec))
{
    while (start < end && !is_wanted(&specs->list.items[start]))
        start++;
    return start;
}

/* Moves an event to just before the one at `to`, and returns where it then is. */
static size_t move(struct event_specs *specs, size_t from, size_t to)
{
    struct event_spec *events = specs->list.items, moved = events[from];

    to -= from < to;
    if (from < to)
        memmove(&events[from], &events[from + 1], (to - from) * sizeof(moved));
    else
        memmove(&events[to + 1], &events[to], (from - to) * sizeof(moved));
    events[to] = moved;
    return to;
}

/* The event at `from`, a member or the last of all, takes over the group of `leader`. */
static void make_leader(struct event_specs *specs, size_t from, size_t leader)
{
    struct event_spec *heir = &specs->list.items[move(specs, from, leader)], *former = heir + 1;

    heir->is_member = false;
    heir->attr.pinned = former->attr.pinned;
    heir->attr.exclusive = former->attr.exclusive;
    heir->samples_group |= former->samples_group;
    heir->group_name = TAKE(former->group_name);
    former->is_member = true;
    former->attr.pinned = former->attr.exclusive = 0;
}

/* Puts an event that counts where event `index` does at the head of its group. */
static int add_leader(struct event_specs *specs, size_t index, const char *alias, uint64_t code)
{
    const char *pmu = specs->list.items[index].pmu ?: "cpu";
    AUTO_FREE char *name =
        specs->list.items[index].core_type ? mem_printf("%s/%s/", pmu, alias) : mem_strdup(alias);
    struct event_spec *added;

    TRY(name ? event_specs_add(specs, name, &added) : -ENOMEM);
    TRY(pmu_claim(pmu, added));

    const struct event_spec *served = &specs->list.items[index];
    added->attr.config = code;
    added->attr.exclude_user = served->attr.exclude_user;
    added->attr.exclude_kernel = served->attr.exclude_kernel;
    added->attr.exclude_hv = served->attr.exclude_hv;
    added->has_chosen_levels = served->has_chosen_levels;
    added->terms.inherit = served->terms.inherit;
    added->position = served->position;
    added->only_counts = true;
    make_leader(specs, specs->list.count - 1, event_specs_leader(specs, index));
    return 0;
}

/* There is one counter for slots, so two groups would have to take turns. */
static bool can_join(const struct event_specs *specs, size_t leader, const struct event_spec *part)
{
    const struct event_spec *slots = &specs->list.items[leader];

    if (slots->is_member || !is_slots(slots) ||
        slots->attr.exclude_user != part->attr.exclude_user ||
        slots->attr.exclude_kernel != part->attr.exclude_kernel)
        return false;
    for (size_t i = 1; i < event_specs_group_size(specs, leader); i++) {
        if (slots[i].attr.type == part->attr.type && slots[i].attr.config == part->attr.config)
            return false;
    }
    return true;
}

static int give_slots(struct event_specs *specs, size_t first, size_t index)
{
    size_t leader = event_specs_leader(specs, index);
    size_t end = leader + event_specs_group_size(specs, leader);
    size_t slots = find(specs, leader, end, is_slots);

    if (slots < end) {
        make_leader(specs, slots, leader);
        return 0;
    }
    for (size_t other = first; end == leader + 1 && other < specs->list.count; other++) {
        if (can_join(specs, other, &specs->list.items[index])) {
            index = move(specs, index, other + event_specs_group_size(specs, other));
            specs->list.items[index].is_member = true;
            return 0;
        }
    }
    return add_leader(specs, index, "slots", SLOTS);
}

int intel_groups_add_slots(struct event_specs *specs, size_t first)
{
    for (size_t i = first;
         (i = find(specs, i, specs->list.count, is_topdown)) < specs->list.count;) {
        if (is_slots(&specs->list.items[event_specs_leader(specs, i)]))
            i++;
        else
            TRY(give_slots(specs, first, i));
    }
    return 0;
}

int intel_groups_add_loads_aux(struct event_specs *specs)
{
    for (size_t i = 0; i < specs->list.count; i++) {
        if (is_ruled(&specs->list.items[i], MEM_LOADS, CODE_MASK, "mem-loads-aux") &&
            find(specs, event_specs_leader(specs, i), i, is_loads_aux) == i)
            TRY(add_leader(specs, i, "mem-loads-aux", MEM_LOADS_AUX));
    }
    return 0;
}

bool intel_groups_forbid_sampling(const struct event_specs *specs, size_t index)
{
    const struct event_spec *spec = &specs->list.items[index];

    if (spec->only_counts || is_topdown(spec))
        return true;
    if (spec->is_member || !is_slots(spec))
        return false;

    size_t end = index + event_specs_group_size(specs, index);
    return find(specs, index, end, is_topdown) < end;
}
