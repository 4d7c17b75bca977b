/* Reads the input as what `stat record` wrote, and prints it to nowhere in each split. */
#include "stat/stat.h"

#include <stdio.h>
#include <sys/mman.h>

static int discard(void *context, const void *bytes, size_t size)
{
    (void)context;
    (void)bytes;
    (void)size;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", 0);
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (file_write_all(fd, bytes, size, path) < 0)
        abort();

    for (enum split split = SPLIT_NONE; split <= SPLIT_THREAD; split++) {
        struct stat_style style = {.split = split, .json = split % 2, .groups_digits = true};
        if (stat_report(path, false, &style, &(struct sink){discard}, NULL) < 0 &&
            !*failure_message())
            abort();
    }
    return 0;
}
