/* perk's folder under the user's cache. */
#include "symbols/store.h"

#include "base/parse.h"

#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

static bool is_of_another_user(const char *folder)
{
    struct stat status;
    return stat(folder, &status) == 0 && status.st_uid != geteuid() && !(status.st_mode & S_ISVTX);
}

bool cache_path(const char *name, char path[PATH_MAX])
{
    const char *cache = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    char strings[1024];
    struct passwd entry;
    struct passwd *user = NULL;

    if (cache && cache[0] == '/')
        return snprintf(path, PATH_MAX, "%s/perk/%s", cache, name) < PATH_MAX;
    /* A service has no HOME, and `sudo -E` keeps that of the user who called it. */
    if (!home || home[0] != '/' || is_of_another_user(home)) {
        getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &user);
        home = user ? user->pw_dir : "";
    }
    return home[0] == '/' && snprintf(path, PATH_MAX, "%s/.cache/perk/%s", home, name) < PATH_MAX;
}

bool make_own_folder(char *path)
{
    char *slash = strrchr(path, '/');
    struct stat status;
    if (!slash)
        return false;

    *slash = '\0';
    bool is_usable = stat(path, &status) == 0
                         ? status.st_uid == geteuid() || status.st_mode & S_ISVTX
                         : make_own_folder(path) && (mkdir(path, 0700) == 0 || errno == EEXIST);
    *slash = '/';
    return is_usable;
}

int cache_read_cap(const char *variable, uint64_t usual, uint64_t *cap)
{
    const char *chosen = secure_getenv(variable);

    *cap = usual;
    int result = chosen && chosen[0] ? parse_size(chosen, cap) : 0;
    return result < 0 ? failure_context(result, "%s", variable) : 0;
}
