/* Generates run > ARGUMENT > spin, with the kinds of frame that .NET makes on x86-64. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each function has 32 bytes. */
__asm__(".pushsection .rodata\n"
        ".balign 32\n"
        "code: push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret\n"
        ".balign 32\n"
        "push %rbp; mov %rsp, %rbp; call 1f; pop %rbp; ret\n"
        ".balign 32\n"
        "push $0; call 1f; pop %rax; ret\n"
        /* The replacement of a loop links its frame to that of the method's caller. */
        ".balign 32\n"
        "push %rbp; sub $256, %rsp; call 1f; add $256, %rsp; pop %rbp; ret\n"
        ".balign 32\n"
        "1: push %rbp; mov %rsp, %rbp; 2: dec %rdi; jnz 2b; pop %rbp; ret\n"
        ".balign 32\n"
        ".popsection");

extern const char code[];

int main(int count, char **words)
{
    static const char *const names[] = {"run", "framed", "small", "replaced", "spin"};
    const size_t size = 32, functions = sizeof(names) / sizeof(*names);
    char *copy =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *caller = NULL;
    char path[64];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (count != 2 || copy == MAP_FAILED || !map)
        return 1;
    memcpy(copy, code, functions * size);
    for (size_t i = 0; i < functions; i++) {
        fprintf(map, "%lx %zx %s\n", (unsigned long)(copy + i * size), size, names[i]);
        if (strcmp(names[i], words[1]) == 0)
            caller = copy + i * size;
    }
    fclose(map);
    printf("%d\n", getpid());
    ((void (*)(long, char *))copy)(300000000, caller);
    return 0;
}
