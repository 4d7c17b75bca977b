/* Any bytes as a tar file. No member that is yielded leads out of the folder. */
#include "base/cursor.h"
#include "views/archive/tar.h"

#include <fcntl.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
    BLOCK_SIZE = 512,
    CHECKSUM_AT = 148,
    CHECKSUM_SIZE = 8,
};

/* A fuzzer cannot guess a header's checksum, so a star there asks for the right one. */
static void fill_in_checksum(uint8_t *block)
{
    unsigned sum = 0;

    memset(block + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
    for (size_t i = 0; i < BLOCK_SIZE; i++)
        sum += block[i];
    snprintf((char *)block + CHECKSUM_AT, CHECKSUM_SIZE, "%o", sum);
}

static int read_bytes(void *input, void *bytes, size_t size)
{
    if (cursor_left(input) < size)
        return failure(EBADMSG, "cut short");
    memcpy(bytes, cursor_take(input, size), size);
    if (size == BLOCK_SIZE && ((char *)bytes)[CHECKSUM_AT] == '*')
        fill_in_checksum(bytes);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size, false);
    struct tar_reader tar = {read_bytes, &input};
    AUTO_CLOSE int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);

    while (tar_next(&tar) > 0 && (tar.kind != TAR_FILE || tar_take_contents(&tar, sink) == 0)) {
        if (tar.path[0] == '/' || tar.target[0] == '/' || starts_with(tar.path, "../") ||
            strstr(tar.path, "/../"))
            abort();
    }
    return 0;
}
