/*
 * The event that reports mappings, names and forks. A ring belongs to events, so these records can
 * be kept apart from samples only if a dummy event reports them. A flood of samples then cannot
 * crowd them out, nor the switches of --off-cpu. With a trace, too little memory to lock or too
 * many descriptors, they share the samples' ring.
 */
#include "record/sampling.h"

#include <unistd.h>

/* For a stand-in. More would slow attaching, and bring the limit on open files twice as near. */
enum {
    MOST_DESCRIPTORS = 2000
};

struct event_spec *side_band_event_find(const struct event_specs *specs)
{
    struct event_spec *spec = specs->list.items;
    while (!spec->attr.task)
        spec++;
    return spec;
}

void side_band_event_move(struct perf_event_attr *from, struct perf_event_attr *to)
{
#define MOVE(bit) (to->bit = from->bit, from->bit = 0)
    MOVE(task), MOVE(comm), MOVE(comm_exec), MOVE(namespaces), MOVE(cgroup);
    MOVE(mmap), MOVE(mmap2), MOVE(mmap_data), MOVE(build_id), MOVE(ksymbol);
#undef MOVE
}

static int add_stand_in(struct event_specs *specs, size_t index)
{
    TRY(event_specs_parse(specs, "dummy:u"));

    const struct event_spec *principal = &specs->list.items[index];
    struct event_spec *spec = vec_last(&specs->list);
    struct perf_event_attr *attr = &spec->attr;

    spec->is_stand_in = true;
    attr->disabled = principal->attr.disabled;
    attr->enable_on_exec = principal->attr.enable_on_exec;
    /* A group that is read follows no thread, but any thread can change its mappings. */
    attr->inherit = principal->attr.inherit || principal->samples_group;
    attr->use_clockid = principal->attr.use_clockid;
    attr->clockid = principal->attr.clockid;
    attr->sample_id_all = 1;
    attr->sample_type = principal->attr.sample_type & TRAILER_FIELDS;
    attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
    return 0;
}

static size_t off_cpu_index(const struct event_specs *specs)
{
    size_t index = 0;
    while (index < specs->list.count && !specs->list.items[index].is_off_cpu)
        index++;
    return index;
}

int side_band_event_add_stand_ins(struct event_specs *specs, size_t thread_count)
{
    size_t off_cpu = off_cpu_index(specs);

    if (thread_count * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > MOST_DESCRIPTORS)
        return 0;
    if (off_cpu < specs->list.count) {
        TRY(add_stand_in(specs, off_cpu));
        specs->list.items[off_cpu].attr.context_switch = 0;
        vec_last(&specs->list)->attr.context_switch = 1;
    }
    if (attr_is_dummy(&side_band_event_find(specs)->attr))
        return 0;
    TRY(add_stand_in(specs, 0));
    side_band_event_move(&specs->list.items[0].attr, &vec_last(&specs->list)->attr);
    return 0;
}

size_t side_band_event_principal(const struct event_specs *specs, const struct event_spec *stand_in)
{
    return stand_in->attr.task ? 0 : off_cpu_index(specs);
}

void side_band_event_reunite(const struct event_specs *specs, struct event_spec *copy, size_t index)
{
    struct event_spec last = *vec_last(&specs->list);

    if (index == 0 && last.is_stand_in && last.attr.task)
        side_band_event_move(&last.attr, &copy->attr);
    copy->attr.context_switch |= copy->is_off_cpu;
}
