/* Where a command writes its recording, and how it compresses it. */
#include "cli/recording.h"

#include "base/parse.h"
#include "cli/console.h"
#include "format/compressor.h"

#include <sys/stat.h>

int store_compression_level(void *field, struct flag_use use)
{
    uint64_t level = !use.negated;

    if (use.value)
        TRY(parse_unsigned(use.value, &level));
    if (level > COMPRESSION_MAX_LEVEL)
        return failure(ERANGE, "the level must be from 0 to %d", COMPRESSION_MAX_LEVEL);
    *(unsigned *)field = (unsigned)level;
    return 0;
}

const char *output_default(const char *path)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) < 0 || !S_ISFIFO(status.st_mode))
        return path;

    notify(&console_notifier, "standard output is a pipe, so the recording goes there; "
                              "-o FILE writes a file");
    return "-";
}
