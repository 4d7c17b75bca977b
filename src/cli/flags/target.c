/* The flags that say what to measure: -p, -t, -u, -a, -C and -G. */
#include "cli/recording.h"

#include "cli/console.h"

static int store_cgroups(void *field, struct flag_use use)
{
    return names_split(field, use.value, ",");
}

#define FIELD(name) offsetof(struct target_options, name)

const struct flag target_flags[] = {
    {'p', "pid", VALUE_REQUIRED, "PIDS", store_string, FIELD(pids), "measure running processes"},
    {'t', "tid", VALUE_REQUIRED, "TIDS", store_string, FIELD(tids), "measure running threads"},
    {'u', "uid", VALUE_REQUIRED, "USER", store_string, FIELD(user), "measure a user's processes"},
    {'a', "all-cpus", VALUE_NONE, NULL, store_bool, FIELD(all_cpus), "measure the whole machine"},
    {'C', "cpu", VALUE_REQUIRED, "CPUS", store_string, FIELD(cpus),
     "measure all that runs on these CPUs, as in 0-3,8"},
    {'G', "cgroup", VALUE_REQUIRED, "NAMES", store_cgroups, FIELD(cgroups),
     "measure one cgroup with all events, or one with each"},
    {0},
};

void target_flags_note_overrides(const struct target_options *options)
{
    if (target_names_threads(options) && (options->all_cpus || options->cpus))
        notify(&console_notifier, "-p, -t and -u override -a and -C");
}
