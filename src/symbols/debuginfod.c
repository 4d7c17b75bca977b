/* Fetches files from the servers in DEBUGINFOD_URLS. */
#include "symbols/search.h"

#include "build_options.h"

#include <stdatomic.h>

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

static bool has_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    return library.is_ready;
}

static char *fetch(const struct build_id *build_id, enum image_role role,
                   const struct notifier *notifier)
{
    char *path = NULL;
    debuginfod_client *client = library.debuginfod_begin();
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
#endif

char *debuginfod_fetch(const struct build_id *build_id, enum image_role role,
                       const struct notifier *notifier)
{
    static atomic_flag was_told = ATOMIC_FLAG_INIT;
    const char *servers = secure_getenv("DEBUGINFOD_URLS");

    if (!servers || !servers[0] || !build_id->size)
        return NULL;
#if HAVE_LIBDEBUGINFOD
    if (has_library())
        return fetch(build_id, role, notifier);
    const char *cause = "libdebuginfod.so.1 cannot be loaded";
#else
    const char *cause = "perk was built without libdebuginfod";
    (void)role;
#endif
    if (notifier && !atomic_flag_test_and_set(&was_told))
        notify(notifier, "the servers in DEBUGINFOD_URLS are not asked: %s", cause);
    return NULL;
}
