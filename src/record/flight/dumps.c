/* The files of one recording that carry a timestamp, as perf names them. */
#include "record/flight/series.h"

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
    TRY(names_add(&dumps->paths, mem_strdup(path)));
    if (dumps->paths.list.count <= limit)
        return 0;

    char **paths = dumps->paths.list.items;
    unlink(paths[0]); /* it may have been moved away, to be kept */
    free(paths[0]);
    memmove(paths, paths + 1, --dumps->paths.list.count * sizeof(*paths));
    return 0;
}
