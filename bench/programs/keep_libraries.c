/* A plugin that keeps the samples in the system's libraries. */
#include <perf/perf_dlfilter.h>
#include <string.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
    const struct perf_dlfilter_al *ip = perf_dlfilter_fns.resolve_ip(ctx);

    (void)data;
    (void)sample;
    return !ip || !ip->dso || strncmp(ip->dso, "/usr/lib", strlen("/usr/lib")) != 0;
}
