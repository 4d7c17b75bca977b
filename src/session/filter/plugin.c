#include "session/filter/plugin.h"

#include "build_options.h"
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/uio.h>

/* Leaves the pages as they are where the system does not allow it. */
static void replace_with_copy(uintptr_t start, size_t size, int protection)
{
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const struct iovec to = {copy, size}, from = {(void *)start, size};

    if (copy != MAP_FAILED &&
        (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != (ssize_t)size ||
         mprotect(copy, size, protection) < 0 ||
         mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, from.iov_base) == MAP_FAILED))
        munmap(copy, size);
}

/*
 * `cp` takes even the pages that were written to from those who have its target mapped. The plugin
 * is still loaded by its path, which $ORIGIN, dladdr(), debuggers and profilers need. So are the
 * libraries that it brings, which follow it in the list. The system's are never written to.
 */
static int detach_from_file(struct dl_phdr_info *object, size_t size, void *next)
{
    const struct link_map **wanted = next;
    const uintptr_t page = (uintptr_t)getpagesize();

    (void)size;
    if (object->dlpi_name != (*wanted)->l_name)
        return 0;
    bool is_system =
        starts_with(object->dlpi_name, "/usr/lib") || starts_with(object->dlpi_name, "/lib");
    for (size_t i = 0; !is_system && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) segment = object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment.p_vaddr;
        uintptr_t end = start + segment.p_filesz;

        start &= -page;
        if (segment.p_type == PT_LOAD)
            replace_with_copy(start, align_up(end, page) - start,
                              PROT_READ | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
                                  (segment.p_flags & PF_X ? PROT_EXEC : 0));
        if (segment.p_type == PT_GNU_RELRO)
            mprotect((void *)start, (end & -page) - start, PROT_READ);
    }
    return !(*wanted = (*wanted)->l_next);
}

int plugin_open(struct plugin *plugin, const char *path)
{
    if (PERK_STATIC)
        return failure(ENOTSUP, "cannot load the plugin %s: this perk is a static build", path);

    struct link_map *loaded;
    void *known = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    void *library = known ?: dlopen(path, RTLD_NOW);
    if (!library)
        return failure(ENOEXEC, "cannot load the plugin %s: %s", path, dlerror());
    if (!known && dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0)
        dl_iterate_phdr(detach_from_file, &loaded);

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

    struct perk_dlfilter_fns *own_calls = dlsym(library, "perk_dlfilter_fns");
    if (own_calls)
        *own_calls = plugin_own_calls;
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
