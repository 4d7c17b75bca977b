#include "symbols/debuginfod.h"

#include "build_options.h"

#if HAVE_LIBDEBUGINFOD
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <pthread.h>
#include <unistd.h>

#define CLIENT_CALLS(X)           \
    X(debuginfod_begin)           \
    X(debuginfod_find_debuginfo)  \
    X(debuginfod_find_executable) \
    X(debuginfod_end)

/* Written once. The library brings curl and its thirty libraries, so it is loaded on demand. */
static struct {
#define DECLARE(name) __typeof__(name) *(name);
    CLIENT_CALLS(DECLARE)
    bool is_ready;
} library;

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return;
#define RESOLVE(name)                                               \
    if (!(library.name = (__typeof__(name) *)dlsym(handle, #name))) \
        return;
    CLIENT_CALLS(RESOLVE)
    library.is_ready = true;
}

char *debuginfod_fetch(const struct build_id *build_id, enum image_role role,
                       const struct notifier *notifier)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *servers = secure_getenv("DEBUGINFOD_URLS");
    char *path = NULL;

    if (!servers || !servers[0] || !build_id->size)
        return NULL;
    pthread_once(&once, load_library);
    debuginfod_client *client = library.is_ready ? library.debuginfod_begin() : NULL;
    if (!client)
        return NULL;

    notify_progress(notifier, "asking debuginfod", 0, 0);
    int fd =
        role == IMAGE_DEBUG
            ? library.debuginfod_find_debuginfo(client, build_id->bytes, build_id->size, &path)
            : library.debuginfod_find_executable(client, build_id->bytes, build_id->size, &path);
    notify_progress(notifier, NULL, 0, 0);
    library.debuginfod_end(client);
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}
#else
char *debuginfod_fetch(const struct build_id *build_id, enum image_role role,
                       const struct notifier *notifier)
{
    (void)build_id, (void)role, (void)notifier;
    return NULL;
}
#endif
