/* x86-64 assembly whose rules do not lead to its caller, each called by name after other calls. */
#include <string.h>

#define FRAME __attribute__((noinline, used))
#define FUNCTION(name, code)                                                     \
    __asm__(".text\n.type " #name ", @function\n" #name ": .cfi_startproc;" code \
            "; .cfi_endproc\n.size " #name ", . - " #name);                      \
    void name(void)

#define SPIN "mov $100000000, %ecx; 1: dec %ecx; jnz 1b;"
#define BLIND_JUMP "lea 2f(%rip), %rax; jmp *%rax; 2:"

/* As in OpenSSL's hashes, the CFA is *(rsp - 8) + 8, and sp moves by what no code shows. */
#define RED_ZONE(keep)                                                              \
    "mov %rsp, %rax; .cfi_def_cfa_register %rax; push %rbp; .cfi_offset %rbp, -16;" \
    "mov $128, %edx; sub %rdx, %rsp;" keep "mov %rax, -8(%rsp); mov $4096, %ebp;"   \
    ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8;" SPIN                          \
    "mov -8(%rsp), %rax; .cfi_def_cfa %rax, 8; mov -8(%rax), %rbp; mov %rax, %rsp; ret"

FUNCTION(unruled, BLIND_JUMP "sub $16, %rsp;" SPIN BLIND_JUMP "add $16, %rsp; ret");
FUNCTION(kept_twice, RED_ZONE("mov %rax, 8(%rsp);"));
FUNCTION(dispatch, "xor %eax, %eax; jz kept_twice; ret");
FUNCTION(kept_once, RED_ZONE(""));

static volatile int sink;

/* Leaves return addresses behind, and pointers to them. */
FRAME static void decoy(int depth)
{
    void *volatile slot = (char *)__builtin_frame_address(0) + sizeof(void *);

    if (depth)
        decoy(depth - 1);
    sink += !slot;
}

FRAME static void inner(const char *name)
{
    void (*volatile by_pointer)(void) = kept_once;

    if (strcmp(name, "unruled") == 0)
        decoy(9), unruled();
    else if (strcmp(name, "kept_twice") == 0)
        decoy(9), dispatch();
    else
        decoy(9), by_pointer();
    sink++;
}

FRAME static void outer(const char *name)
{
    inner(name);
    sink++;
}

int main(int count, char **words)
{
    outer(words[count - 1]);
    return 0;
}
