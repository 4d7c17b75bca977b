#include "kernel/pt_defaults.h"

#include "kernel/pmu.h"

enum {
    USUAL_PERIOD = 3
};

uint64_t pt_capability(const char *name)
{
    char line[PMU_LINE_SIZE];
    return pmu_read("intel_pt", line, "caps/%s", name) ? strtoull(line, NULL, 16) : 0;
}

static int store_if_known(struct event_spec *spec, const char *term, uint64_t value)
{
    char format[PMU_LINE_SIZE];
    return pmu_read("intel_pt", format, "format/%s", term) ? pmu_format_store(format, value, spec)
                                                           : 0;
}

uint64_t pt_term_bits(const char *term)
{
    return pmu_term_bits("intel_pt", term);
}

/* Of the periods whose bits are set, the longest up to the usual one, or else the shortest. */
static uint64_t choose_period(uint64_t allowed)
{
    uint64_t short_ones = allowed & ((2 << USUAL_PERIOD) - 1);
    return short_ones ? 63 - __builtin_clzll(short_ones) : __builtin_ctzll(allowed);
}

int pt_defaults_apply(struct event_spec *spec)
{
    uint64_t mtc_periods = pt_capability("mtc") ? pt_capability("mtc_periods") : 0;
    uint64_t psb_periods = pt_capability("psb_cyc") ? pt_capability("psb_periods") : 0;

    TRY(store_if_known(spec, "tsc", 1));
    TRY(store_if_known(spec, "pt", 1));
    TRY(store_if_known(spec, "branch", 1));
    if (!mtc_periods)
        return 0;
    TRY(store_if_known(spec, "mtc", 1));
    TRY(store_if_known(spec, "mtc_period", choose_period(mtc_periods)));
    return psb_periods ? store_if_known(spec, "psb_period", choose_period(psb_periods)) : 0;
}
