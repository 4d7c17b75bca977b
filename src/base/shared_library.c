#include "base/shared_library.h"

#include <dlfcn.h>
#include <string.h>

bool shared_library_load(const char *file, const char *const *names, void *calls)
{
    void *handle = dlopen(file, RTLD_LAZY | RTLD_LOCAL);

    for (size_t i = 0; handle && names[i]; i++) {
        void *call = dlsym(handle, names[i]);
        if (!call)
            return false;
        memcpy((char *)calls + i * sizeof(call), (const void *)&call, sizeof(call));
    }
    return handle;
}
