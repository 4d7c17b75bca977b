/*
 * Generates a loop at a fixed address, in a memfd if the first argument is "memfd", and prints its
 * pid. Then it does as its arguments say:
 *
 *   write=NAME, append=NAME  name the loop in its map
 *   hold=NAME                appends too, but leaves the line in a buffer until the exit
 *   age                      dates the map a year back
 *   spin, blink              run the loop for 50 ms, or for 2 ms
 *   as=NAME                  names the thread
 *   wait                     prints a line and waits for one
 *   rest                     sleeps through some of a recorder's rounds
 *   exec, fork               leave the other steps to a new program, or to a child
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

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

static const char *map_path(void)
{
    static char path[32];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    return path;
}

static FILE *name_loop(const char *mode, const char *name)
{
    FILE *map = fopen(map_path(), mode);
    if (!map)
        _exit(1);
    fprintf(map, "%jx %zx %s\n", (uintmax_t)(uintptr_t)ADDRESS, sizeof(loop), name);
    return map;
}

static void spin(int ms)
{
    for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
        ((void (*)(void))(uintptr_t)ADDRESS)();
}

int main(int argc, char **argv)
{
    char line[16];

    if (generate(argc > 1 && strcmp(argv[1], "memfd") == 0) < 0)
        return 1;
    fprintf(stderr, "pid %d\n", getpid());
    for (int i = 1; i < argc; i++) {
        if (strncmp(argv[i], "write=", 6) == 0)
            fclose(name_loop("w", argv[i] + 6));
        if (strncmp(argv[i], "append=", 7) == 0)
            fclose(name_loop("a", argv[i] + 7));
        if (strncmp(argv[i], "hold=", 5) == 0)
            name_loop("a", argv[i] + 5);
        if (strcmp(argv[i], "age") == 0)
            utime(map_path(), &(struct utimbuf){.modtime = time(NULL) - 365 * 86400});
        if (strcmp(argv[i], "spin") == 0 || strcmp(argv[i], "blink") == 0)
            spin(argv[i][0] == 's' ? 50 : 2);
        if (strncmp(argv[i], "as=", 3) == 0)
            prctl(PR_SET_NAME, argv[i] + 3);
        if (strcmp(argv[i], "rest") == 0)
            usleep(400000);
        if (strcmp(argv[i], "exec") == 0)
            return execv("/proc/self/exe", argv + i);
        if (strcmp(argv[i], "fork") == 0 && fork())
            return wait(NULL) < 0;
        if (strcmp(argv[i], "fork") == 0)
            fprintf(stderr, "pid %d\n", getpid());
        if (strcmp(argv[i], "wait") == 0 &&
            (fputs("waiting\n", stderr) < 0 || !fgets(line, sizeof(line), stdin)))
            return 0;
    }
    return 0;
}
