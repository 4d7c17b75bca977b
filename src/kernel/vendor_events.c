/* The names that a CPU's vendor gives to its events, from libpfm4. Without it there are none. */
#include "kernel/event_catalog.h"

#include "build_options.h"

#if HAVE_LIBPFM4
#include "base/shared_library.h"

#include <ctype.h>

/* Or libpfm4 declares the kernel's structs a second time. */
#define __PERFMON_PERF_EVENT_H__ /* NOLINT */
#include <perfmon/pfmlib_perf_event.h>

/* The library that is loaded may know more than its header's PFM_PMU_MAX. */
enum {
    MOST_PMUS = 2048
};

#define PFM_CALLS(X)             \
    X(pfm_initialize)            \
    X(pfm_strerror)              \
    X(pfm_get_os_event_encoding) \
    X(pfm_get_pmu_info)          \
    X(pfm_get_event_next)        \
    X(pfm_get_event_info)        \
    X(pfm_get_event_attr_info)

SHARED_LIBRARY(libpfm, "libpfm.so.4", PFM_CALLS)

static bool is_ready; /* written once */

static void start_library(void)
{
    is_ready = libpfm_load() && libpfm.pfm_initialize() == PFM_SUCCESS;
}

static bool has_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    return is_ready;
}

const char *vendor_events_lack(void)
{
    return has_library() ? NULL : "vendors' events need libpfm4, and libpfm.so.4 cannot be loaded";
}

static int add_code(const char *name, struct vendor_codes *codes)
{
    /* The library's attr may be newer, and so larger, than ours. */
    union {
        struct perf_event_attr attr;
        char room[256];
    } encoded = {.room = {0}};
    pfm_perf_encode_arg_t request = {.attr = &encoded.attr, .size = sizeof(request)};

    int result = libpfm.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
                                                  PFM_OS_PERF_EVENT, &request);
    if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_INVAL)
        return 0;
    if (result != PFM_SUCCESS)
        return failure(EINVAL, "libpfm4 says: %s; see 'perk list vendor'",
                       libpfm.pfm_strerror(result));

    vec_each(code, &codes->list) {
        if (code->type == encoded.attr.type)
            return 0;
    }
    return vec_push(&codes->list,
                    (struct perf_event_attr){.type = encoded.attr.type,
                                             .config = encoded.attr.config,
                                             .config1 = encoded.attr.config1,
                                             .exclude_user = encoded.attr.exclude_user,
                                             .exclude_kernel = encoded.attr.exclude_kernel,
                                             .exclude_guest = 1});
}

static bool find_present_pmu(int id, pfm_pmu_info_t *pmu)
{
    *pmu = (pfm_pmu_info_t){.size = sizeof(*pmu)};
    return libpfm.pfm_get_pmu_info(id, pmu) == PFM_SUCCESS && pmu->is_present;
}

/* Left to itself, the library takes the first PMU that knows a name. */
int vendor_event_find(const char *name, struct vendor_codes *codes)
{
    pfm_pmu_info_t pmu;

    if (!has_library())
        return 0;
    for (int id = PFM_PMU_NONE; id < MOST_PMUS && !strstr(name, "::"); id++) {
        if (!find_present_pmu(id, &pmu) || pmu.type != PFM_PMU_TYPE_CORE)
            continue;

        /* Another kind of core may still have the unit mask that this one lacks. */
        AUTO_FREE char *own = mem_printf("%s::%s", pmu.name, name);
        if (!own || add_code(own, codes) == -ENOMEM)
            return -ENOMEM;
    }
    return codes->list.count ? 0 : add_code(name, codes);
}

static int add_event(struct names *names, struct names *descriptions, char *name,
                     const char *description)
{
    for (char *letter = name; letter && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    TRY(names_add(names, name));
    return names_add(descriptions, mem_strdup(description ? description : ""));
}

static int list_event(const pfm_pmu_info_t *pmu, int index, struct names *names,
                      struct names *descriptions)
{
    pfm_event_info_t event = {.size = sizeof(event)};
    if (libpfm.pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
        return 0;

    AUTO_FREE char *name =
        TRY_MEMORY(pmu->type == PFM_PMU_TYPE_CORE ? mem_strdup(event.name)
                                                  : mem_printf("%s::%s", pmu->name, event.name));

    size_t count = names->list.count;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof(mask)};
        if (libpfm.pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) == PFM_SUCCESS &&
            mask.type == PFM_ATTR_UMASK)
            TRY(add_event(names, descriptions, mem_printf("%s.%s", name, mask.name), mask.desc));
    }
    return names->list.count > count ? 0 : add_event(names, descriptions, TAKE(name), event.desc);
}

int vendor_events_list(struct names *names, struct names *descriptions)
{
    for (int id = PFM_PMU_NONE; has_library() && id < MOST_PMUS; id++) {
        pfm_pmu_info_t pmu;
        if (!find_present_pmu(id, &pmu) || pmu.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        for (int index = pmu.first_event; index >= 0; index = libpfm.pfm_get_event_next(index))
            TRY(list_event(&pmu, index, names, descriptions));
    }
    return 0;
}
#else
const char *vendor_events_lack(void)
{
    return "vendors' events need a perk built with libpfm4";
}

int vendor_event_find(const char *name, struct vendor_codes *codes)
{
    (void)name;
    (void)codes;
    return 0;
}

int vendor_events_list(struct names *names, struct names *descriptions)
{
    (void)names;
    (void)descriptions;
    return 0;
}
#endif
