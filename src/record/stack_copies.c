/*
 * The defaults of --call-graph auto. A sample takes the whole size of its stack copy in a ring, so
 * that size, the rate and the rings that the user may lock have to suit each other.
 */
#include "record/sampling.h"

#include "record/rewrite/rewriter.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    MOST_FILLS_PER_SECOND = 64, /* leaves the pump 12 ms, which is a few turns on a busy CPU */
    WAKEUPS_PER_FILL = 4,
    LOWEST_FREQUENCY = 200,
};

static bool can_take(uint64_t ring_size, const struct perf_event_attr *attr)
{
    return sampling_rate(attr) * sampling_sample_size(attr) <= MOST_FILLS_PER_SECOND * ring_size;
}

static bool has_default_size(const struct event_spec *spec, const struct record_options *options)
{
    return spec->is_unwound_live && spec->attr.sample_stack_user && !options->stack_copy_size &&
           !spec->terms.stack_size;
}

static bool has_default_frequency(const struct event_spec *spec,
                                  const struct record_options *options)
{
    return spec->attr.freq && !spec->terms.frequency && !options->strict_frequency &&
           (!options->frequency || options->may_lower_frequency);
}

/* Events that are sampled at every hit come in bursts, and keep the small copy. */
static void fit_event(struct event_spec *spec, const struct record_options *options,
                      uint64_t ring_size)
{
    struct perf_event_attr fitted = spec->attr;

    /* The kernel shortens a copy to fit the record, but overlooks the registers that follow it. */
    if (has_default_size(spec, options) && !fitted.sample_regs_intr)
        fitted.sample_stack_user = MAX_STACK_COPY_SIZE;
    if (has_default_frequency(spec, options) && !options->ring_size) {
        while (!can_take(ring_size, &fitted) && fitted.sample_freq / 2 >= LOWEST_FREQUENCY)
            fitted.sample_freq /= 2;
    }
    if (fitted.sample_period != spec->attr.sample_period)
        notify(options->notifier,
               "sampling at %" PRIu64 " Hz, not %" PRIu64
               ": 'ulimit -l' leaves room for no more whole stacks",
               (uint64_t)fitted.sample_freq, (uint64_t)spec->attr.sample_freq);
    spec->attr.sample_period = fitted.sample_period;
    if (can_take(ring_size, &fitted) && ring_size > 2 * sampling_sample_size(&fitted))
        spec->attr.sample_stack_user = fitted.sample_stack_user;
}

int stack_copies_fit(struct event_specs *specs, const struct record_options *options,
                     const struct policy *policy)
{
    struct ring_sizes sizes;

    if (!rewriter_is_needed(specs))
        return 0;
    TRY(ring_sizes_choose(&sizes, specs, (size_t)sysconf(_SC_NPROCESSORS_ONLN), options->ring_size,
                          0, policy));
    vec_each(spec, &specs->list) {
        if (!spec->is_unwound_live)
            continue;
        fit_event(spec, options, sizes.forward.size);
        spec->attr.watermark = 1;
        spec->attr.wakeup_watermark =
            MAX(sizes.forward.size / WAKEUPS_PER_FILL, sizes.forward.largest_sample);
    }
    return 0;
}
