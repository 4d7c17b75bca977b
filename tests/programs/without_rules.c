/*
 * Spends a little time in each kind of code that has no unwind rules. Before each call, decoy()
 * leaves frames behind that unwind all the way to main().
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#ifndef SAMPLER_CLOCK
#define SAMPLER_CLOCK CLOCK_THREAD_CPUTIME_ID
#endif

#define FRAME __attribute__((noinline, used))
#define CALL(call) ((call), sink++)
#define FUNCTION(name, code) \
    __asm__(".text\n.type " #name ", %function\n" #name ": " code "\n.size " #name ", . - " #name)

/* Each spins `count` times, or calls `callee`. */
typedef void shape(long count, void (*callee)(void));
shape asm_leaf, asm_saves, asm_aligns, asm_calls, asm_jumps_back, asm_wrong_rules, asm_chained;
shape asm_stale, asm_stale_late, asm_stale_calls, asm_stale_blind;
void switch_to(void *top, void (*first)(void));

#ifdef __x86_64__
#define SPIN "1: dec %rdi; jnz 1b;"
FUNCTION(asm_leaf, SPIN "ret");
FUNCTION(asm_saves, "push %rbp; push %rbx; sub $200, %rsp; mov $7, %ebp;" SPIN
                    "add $200, %rsp; pop %rbx; pop %rbp; ret");
FUNCTION(asm_aligns, "push %rbp; mov %rsp, %rax; and $-64, %rsp; sub $192, %rsp;"
                     "mov %rax, 8(%rsp); xor %eax, %eax; xor %ebp, %ebp;" SPIN
                     "mov 8(%rsp), %rsp; pop %rbp; ret");
FUNCTION(asm_calls, "sub $104, %rsp; call *%rsi; add $104, %rsp; ret");
FUNCTION(asm_jumps_back, "sub $96, %rsp;" SPIN "add $96, %rsp; mov (%rsp), %rax;"
                         "add $8, %rsp; jmp *%rax");
FUNCTION(asm_wrong_rules, ".cfi_startproc; push %rdi;" SPIN "pop %rdi; ret; .cfi_endproc");
/* Rules that point at what decoy() left, whatever the size of its frames. */
#define IN_FRAMES(code) \
    "sub $16, %rsp;" code "sub $16, %rsp;" code "sub $16, %rsp;" code "add $48, %rsp;"
#define BLIND_JUMP "lea 2f(%rip), %rax; jmp *%rax; 2:"
#define SHORT_SPIN "mov $5000, %edi;" SPIN
FUNCTION(asm_stale, ".cfi_startproc;" IN_FRAMES(SHORT_SPIN) "ret; .cfi_endproc");
FUNCTION(asm_stale_late,
         ".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .fill 99, 1, 0x90;" IN_FRAMES(
             SHORT_SPIN) "pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_endproc");
FUNCTION(asm_stale_calls,
         ".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; mov %rsi, %rbx;" IN_FRAMES(
             "call *%rbx;") "pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_endproc");
FUNCTION(asm_stale_blind,
         ".cfi_startproc;" BLIND_JUMP IN_FRAMES(SHORT_SPIN BLIND_JUMP) "ret; .cfi_endproc");
FUNCTION(asm_chained, "push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret");
FUNCTION(switch_to,
         "mov %rdi, %rsp; xor %ebp, %ebp; lea fiber_end(%rip), %rax; push %rax; jmp *%rsi");
FUNCTION(bystander, ".cfi_startproc; ret; .cfi_endproc");
FUNCTION(fiber_end, ".cfi_startproc; and $-16, %rsp; call finish; .cfi_endproc");
#else
#define SPIN "1: subs x0, x0, 1; b.ne 1b;"
FUNCTION(asm_leaf, SPIN "ret");
FUNCTION(asm_saves, "stp x29, x30, [sp, -16]!; stp d8, d9, [sp, -16]!; sub sp, sp, 192;"
                    "mov x29, 7; mov x30, 7;" SPIN
                    "add sp, sp, 192; ldp d8, d9, [sp], 16; ldp x29, x30, [sp], 16; ret");
FUNCTION(asm_aligns, "mov x9, sp; sub x10, sp, 192; and sp, x10, -64; str x9, [sp, 8];"
                     "mov x9, 0;" SPIN "ldr x9, [sp, 8]; mov sp, x9; ret");
FUNCTION(asm_calls, "sub sp, sp, 112; str x30, [sp, 48]; blr x1;"
                    "ldr x30, [sp, 48]; add sp, sp, 112; ret");
FUNCTION(asm_jumps_back, "sub sp, sp, 96;" SPIN "add sp, sp, 96; br x30");
FUNCTION(asm_wrong_rules, ".cfi_startproc; mov x9, x30; mov x30, 7;" SPIN "ret x9; .cfi_endproc");
FUNCTION(asm_stale, ".cfi_startproc; sub sp, sp, 32;" SPIN "add sp, sp, 32; ret; .cfi_endproc");
FUNCTION(asm_chained, "stp x29, x30, [sp, -16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], 16; ret");
FUNCTION(switch_to, "mov sp, x0; mov x29, 0; adr x30, fiber_end; br x1");
FUNCTION(bystander, ".cfi_startproc; ret; .cfi_endproc");
FUNCTION(fiber_end, ".cfi_startproc; bl finish; .cfi_endproc");
#endif

enum {
    JIT_CODE = 0x10000000,
    JIT_FUNCTION_SIZE = 0x100,
    SPINS = 20000,
};

static volatile long sink;
static long duration;

FRAME static void decoy(int depth)
{
    void (*volatile self)(int) = decoy;

    if (depth)
        CALL(self(depth - 1));
}

FRAME static void spin(void)
{
    for (int i = 0; i < SPINS / 4; i++)
        sink++;
}

FRAME static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(SAMPLER_CLOCK, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define REPEAT(call)                                                  \
    for (long end = milliseconds() + duration; milliseconds() < end;) \
        for (int round = 0; round < 20; round++)                      \
    CALL(call)

FRAME static void enter(shape *function)
{
    REPEAT((decoy(30), function(SPINS, spin)));
}

FRAME static void run(shape *function)
{
    CALL(enter(function));
}

FRAME static void in_context(void)
{
    REPEAT(spin());
}

FRAME static void in_fiber(void)
{
    REPEAT(spin());
}

FRAME static void finish(void)
{
    _Exit(0);
}

/* Their stack lies below true frames, to which a stray frame pointer leads. */
FRAME static void run_fibers(void)
{
    _Alignas(16) char stack[1 << 16];
    ucontext_t context, back;

    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    context.uc_link = &back;
    makecontext(&context, in_context, 0);
    swapcontext(&back, &context);
    switch_to(stack + sizeof(stack) - 64, in_fiber);
}

int main(int count, char **words)
{
    shape *const compiled[] = {asm_leaf, asm_saves, asm_calls, asm_chained};
    shape *const linked[] = {
        asm_leaf,       asm_saves,       asm_aligns,      asm_calls,
        asm_jumps_back, asm_wrong_rules, asm_stale,
#ifdef __x86_64__
        asm_stale_late, asm_stale_calls, asm_stale_blind,
#endif
    };

    duration = count > 1 ? strtol(words[1], NULL, 10) : 20;
    for (size_t i = 0; i < sizeof(linked) / sizeof(*linked); i++)
        run(linked[i]);

    char *code = mmap((void *)JIT_CODE, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    for (size_t i = 0; i < sizeof(compiled) / sizeof(*compiled); i++, code += JIT_FUNCTION_SIZE) {
        memcpy(code, (const void *)compiled[i], JIT_FUNCTION_SIZE);
        __builtin___clear_cache(code, code + JIT_FUNCTION_SIZE);
        run((shape *)code);
    }
    run_fibers();
}
