#include "symbols/cache_folder.h"

#include "base/memory.h"

#include <stdio.h>
#include <sys/stat.h>

bool cache_path(const char *name, char path[PATH_MAX])
{
    const char *cache = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");

    if (cache && cache[0] == '/')
        return snprintf(path, PATH_MAX, "%s/perk/%s", cache, name) < PATH_MAX;
    return home && home[0] == '/' &&
           snprintf(path, PATH_MAX, "%s/.cache/perk/%s", home, name) < PATH_MAX;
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
