#include "session/filter/plugin.h"

#include <dlfcn.h>

int plugin_open(struct plugin *plugin, const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        return failure(ENOEXEC, "cannot load the plugin %s: %s", path, dlerror());

    const int *wants_stacks = dlsym(library, "perk_dlfilter_wants_stacks");
    *plugin = (struct plugin){
        .path = path,
        .library = library,
        .start = dlsym(library, "start"),
        .stop = dlsym(library, "stop"),
        .filter_early = dlsym(library, "filter_event_early"),
        .filter = dlsym(library, "filter_event"),
        .describe = dlsym(library, "filter_description"),
        .wants_stacks = wants_stacks && *wants_stacks,
    };
    if (!plugin->start && !plugin->stop && !plugin->filter_early && !plugin->filter)
        return failure(ENOEXEC,
                       "%s is no plugin: it exports none of filter_event, filter_event_early, "
                       "start and stop",
                       path);

    struct perf_dlfilter_fns *calls = dlsym(library, "perf_dlfilter_fns");
    if (calls)
        *calls = plugin_calls;
    return 0;
}

void plugin_close(struct plugin *plugin)
{
    if (plugin->library)
        dlclose(plugin->library);
    vec_each(argument, &plugin->arguments)
        free(*argument);
    vec_release(&plugin->arguments);
}
