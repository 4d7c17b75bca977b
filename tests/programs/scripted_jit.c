/*
 * Generates a loop at a fixed address, in a memfd if the first argument is "memfd", and prints its
 * pid. Then it does as its arguments say: write=NAME and append=NAME name the loop in its map, spin
 * runs it for 50 ms, and wait prints a line and waits for one.
 */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define ADDRESS ((void *)0x30000000)

/* x86-64: mov $0x100000,%ecx; 1: dec %ecx; jnz 1b; ret */
static const uint8_t loop[] = {0xb9, 0, 0, 0x10, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};

static int generate(int in_memfd)
{
    int fd = in_memfd ? memfd_create("code", 0) : -1;
    int flags = MAP_FIXED | (in_memfd ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS);

    if ((in_memfd && ftruncate(fd, 4096) < 0) ||
        mmap(ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, flags, fd, 0) != ADDRESS)
        return -1;
    memcpy(ADDRESS, loop, sizeof(loop));
    return 0;
}

static void name_loop(const char *mode, const char *name)
{
    char path[32];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, mode);
    if (!map)
        _exit(1);
    fprintf(map, "%jx %zx %s\n", (uintmax_t)(uintptr_t)ADDRESS, sizeof(loop), name);
    fclose(map);
}

int main(int argc, char **argv)
{
    char line[16];

    if (generate(argc > 1 && strcmp(argv[1], "memfd") == 0) < 0)
        return 1;
    fprintf(stderr, "pid %d\n", getpid());
    for (int i = 1; i < argc; i++) {
        if (strncmp(argv[i], "write=", 6) == 0)
            name_loop("w", argv[i] + 6);
        if (strncmp(argv[i], "append=", 7) == 0)
            name_loop("a", argv[i] + 7);
        for (clock_t end = clock() + CLOCKS_PER_SEC / 20;
             !strcmp(argv[i], "spin") && clock() < end;)
            ((void (*)(void))(uintptr_t)ADDRESS)();
        if (strcmp(argv[i], "wait") == 0 &&
            (fputs("waiting\n", stderr) < 0 || !fgets(line, sizeof(line), stdin)))
            return 0;
    }
    return 0;
}
