/*
 * For each line of its input, generates a function of that name, adds it to its perf map, and
 * faults on PAGES pages in it.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGES = 50,
    CODE_SIZE = 16,
};

int main(void)
{
    /* x86-64: movb $1,(%rdi); ret */
    static const uint8_t store[] = {0xc6, 0x07, 0x01, 0xc3};
    size_t page = (size_t)getpagesize();
    char *code =
        mmap(NULL, page, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[32];
    char name[64];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (code == MAP_FAILED || !map)
        return 1;
    for (; fgets(name, sizeof(name), stdin); code += CODE_SIZE) {
        char *pages =
            mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        memcpy(code, store, sizeof(store));
        fprintf(map, "%jx %x %s", (uintmax_t)(uintptr_t)code, CODE_SIZE, name);
        fflush(map);
        for (int i = 0; i < PAGES; i++)
            ((void (*)(char *))(uintptr_t)code)(pages + i * page);
        munmap(pages, PAGES * page);
    }
    fclose(map);
    return unlink(path);
}
