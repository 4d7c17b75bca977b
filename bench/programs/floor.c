/*
 * The least that a reader of perf.data must do, on one thread: it visits each record's header, and
 * copies and writes as many bytes as a real command prints.
 *
 * usage: floor FILE BYTES
 */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DATA_SECTION_AT = 40,
    BLOCK_SIZE = 1 << 16
};

static uint64_t count_records(const char *next, const char *end)
{
    uint64_t count = 0;

    for (struct perf_event_header header; end - next >= (long)sizeof(header); count++) {
        memcpy(&header, next, sizeof(header));
        if (!header.size)
            errx(1, "a record is empty");
        next += header.size;
        __builtin_prefetch(next + 16 * (size_t)header.size);
    }
    return count;
}

static void write_bytes(uint64_t left)
{
    static char text[BLOCK_SIZE];
    static char block[BLOCK_SIZE];

    memset(text, 'x', sizeof(text));
    while (left) {
        size_t size = left < BLOCK_SIZE ? left : BLOCK_SIZE;
        ssize_t written = write(STDOUT_FILENO, memcpy(block, text, size), size);
        if (written < 0)
            err(1, "cannot write");
        left -= (uint64_t)written;
    }
}

int main(int count, char **words)
{
    uint64_t section[2]; /* offset and size */

    if (count != 3)
        errx(2, "usage: floor FILE BYTES");
    int fd = open(words[1], O_RDONLY);
    if (fd < 0 || pread(fd, section, sizeof(section), DATA_SECTION_AT) != sizeof(section))
        err(1, "%s", words[1]);
    const char *file = mmap(NULL, section[0] + section[1], PROT_READ, MAP_SHARED, fd, 0);
    if (file == MAP_FAILED)
        err(1, "%s", words[1]);

    uint64_t records = count_records(file + section[0], file + section[0] + section[1]);
    write_bytes(strtoull(words[2], NULL, 10));
    return records == 0;
}
