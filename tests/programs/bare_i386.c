/* A 32-bit x86 program that needs no 32-bit C library. */
static volatile unsigned sink;

__attribute__((noinline)) static void leaf(void)
{
    sink++;
}

__attribute__((noinline)) static void variable_frame(void)
{
    char *volatile bytes = __builtin_alloca(16 + sink % 64);
    bytes[0] = 0;
    leaf();
    sink++;
}

__attribute__((noinline, used)) static void work(void)
{
    for (int i = 0; i < 10000000; i++)
        variable_frame();
}

__asm__(".text; .globl _start; .type _start, @function\n"
        "_start: .cfi_startproc; .cfi_undefined 8\n"
        "call work; mov $1, %eax; xor %ebx, %ebx; int $0x80\n"
        ".cfi_endproc; .size _start, . - _start\n");
