/*
 * Spends a tenth of a second in the function HOT. With the argument "jit" it runs generated code,
 * and names that in a perf map. With "clock" it is in the vdso.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef HOT
#define HOT hot
#endif

__attribute__((noinline)) static void HOT(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}

static void read_clock(void)
{
    struct timespec now;

    for (int i = 0; i < 10000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static void (*generate(void))(void)
{
    /* x86-64: mov $0x100000,%ecx; 1: dec %ecx; jnz 1b; ret */
    static const uint8_t loop[] = {0xb9, 0, 0, 0x10, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
    void *code = mmap(NULL, sizeof(loop), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[32];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (code == MAP_FAILED || !map)
        _exit(1);
    memcpy(code, loop, sizeof(loop));
    fprintf(map, "%jx %zx generated loop\n", (uintmax_t)(uintptr_t)code, sizeof(loop));
    fclose(map);
    fprintf(stderr, "map: %s\n", path);
    return (void (*)(void))(uintptr_t)code;
}

int main(int argc, char **argv)
{
    void (*work)(void) = argc < 2 ? HOT : strcmp(argv[1], "jit") == 0 ? generate() : read_clock;

    /* Long enough for a recorder on a busy machine to see it alive. */
    while (clock() < CLOCKS_PER_SEC / 10)
        work();
    usleep(150000);
    return 0;
}
