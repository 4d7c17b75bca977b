/* Stands in for libpfm.so.4 on a machine with two kinds of core and a memory controller. */
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>

static const char *const cores[] = {"large", "small"};

static const struct {
    const char *name;
    unsigned type;
    unsigned config;
} events[] = {
    {"large::both", 4, 0x11},  {"small::both", 10, 0x22}, {"small::atomic", 10, 0x33},
    {"imc0::reads", 13, 0x44}, {"large::odd", 4, 0x155},
};

int pfm_initialize(void)
{
    return PFM_SUCCESS;
}

int pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t *output)
{
    if (pmu != 1 && pmu != 2)
        return PFM_ERR_INVAL;
    *output =
        (pfm_pmu_info_t){.name = cores[pmu - 1], .type = PFM_PMU_TYPE_CORE, .first_event = -1};
    output->is_present = 1;
    return PFM_SUCCESS;
}

int pfm_get_os_event_encoding(const char *str, int dfl_plm, pfm_os_t os, void *args)
{
    struct perf_event_attr *attr = ((pfm_perf_encode_arg_t *)args)->attr;

    (void)dfl_plm, (void)os;
    for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++) {
        if (!strcmp(str, events[i].name)) {
            attr->type = events[i].type;
            attr->config = events[i].config;
            return PFM_SUCCESS;
        }
    }
    return PFM_ERR_NOTFOUND;
}
