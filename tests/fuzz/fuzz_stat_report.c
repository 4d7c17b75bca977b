/* Reads the input as what `stat record` wrote, and prints it to nowhere in each split. */
#include "stat/stat.h"
#include "support/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char path[32];
    AUTO_CLOSE int fd = file_in_memory(bytes, size, path);

    for (enum split split = SPLIT_NONE; split <= SPLIT_THREAD; split++) {
        struct stat_options options = {.style = {.split = split,
                                                 .json = split % 2,
                                                 .groups_digits = true,
                                                 .metric_only = split % 3 == 2},
                                       .sink = &(struct sink){discard}};
        if (stat_report(path, false, &options) < 0 && !*failure_message())
            abort();
    }
    return 0;
}
