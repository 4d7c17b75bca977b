#include "record/flight/dumps.h"

#include "base/clock.h"

#include <sys/stat.h>

enum {
    STAMPS_PER_SECOND = 100
};

static char *stamped_path(const char *base, uint64_t stamp)
{
    time_t seconds = (time_t)(stamp / STAMPS_PER_SECOND);
    struct tm local = {0};
    char digits[32] = "";

    localtime_r(&seconds, &local);
    strftime(digits, sizeof(digits), "%Y%m%d%H%M%S", &local);
    return mem_printf("%s.%s%02u", base, digits, (unsigned)(stamp % STAMPS_PER_SECOND));
}

char *dumps_next_path(struct dumps *dumps, const char *base)
{
    uint64_t now = clock_now(CLOCK_REALTIME) / (NS_PER_SECOND / STAMPS_PER_SECOND);

    for (;;) {
        dumps->latest_stamp = MAX(now, dumps->latest_stamp + 1);
        char *path = stamped_path(base, dumps->latest_stamp);
        if (!path || lstat(path, &(struct stat){0}) < 0)
            return path;
        free(path);
    }
}

int dumps_add(struct dumps *dumps, const char *path, uint64_t limit)
{
    if (!limit)
        return 0;
    TRY(vec_reserve(&dumps->paths, 1));

    char **paths = dumps->paths.items;
    if (!(paths[dumps->paths.count] = mem_strdup(path)))
        return -ENOMEM;
    if (++dumps->paths.count <= limit)
        return 0;

    unlink(paths[0]); /* it may have been moved away, to be kept */
    free(paths[0]);
    memmove(paths, paths + 1, --dumps->paths.count * sizeof(*paths));
    return 0;
}

void dumps_release(struct dumps *dumps)
{
    vec_each(path, &dumps->paths)
        free(*path);
    vec_release(&dumps->paths);
}
