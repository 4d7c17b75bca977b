/* Fetches files from the servers in DEBUGINFOD_URLS. */
#include "symbols/search.h"

#include "build_options.h"

#include <stdatomic.h>

#if HAVE_LIBDEBUGINFOD
#include "base/shared_library.h"
#include <dlfcn.h>

#include <elfutils/debuginfod.h>
#include <unistd.h>

#define CLIENT_CALLS(X)           \
    X(debuginfod_begin)           \
    X(debuginfod_find_debuginfo)  \
    X(debuginfod_find_executable) \
    X(debuginfod_end)

SHARED_LIBRARY(libdebuginfod, "libdebuginfod.so.1", CLIENT_CALLS)

static char *fetch(const struct build_id *build_id, enum image_role role,
                   const struct notifier *notifier)
{
    char *path = NULL;
    debuginfod_client *client = libdebuginfod.debuginfod_begin();
    if (!client)
        return NULL;

    notify_progress(notifier, "asking debuginfod", 0, 0);
    int fd = role == IMAGE_DEBUG ? libdebuginfod.debuginfod_find_debuginfo(client, build_id->bytes,
                                                                           build_id->size, &path)
                                 : libdebuginfod.debuginfod_find_executable(client, build_id->bytes,
                                                                            build_id->size, &path);
    notify_progress(notifier, NULL, 0, 0);
    libdebuginfod.debuginfod_end(client);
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
    if (libdebuginfod_load())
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
